"""The models that every back end must run, with independent expected values.

A case is a function that adds nodes to a Graph. Each node whose result nothing
uses is an output. ONNX Runtime gives the expected values, from the same graph in
f32; ONNX's reference stands in where it has no kernel.
"""

from __future__ import annotations

import json
import math
import sys
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
from builder import Graph
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from rewrite_cases import REWRITES

TYPES = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f64": np.float64,
}
# A few roundings of each type. Whole models have the product's targets instead.
TOLERANCES = {"f16": 2e-3, "bf16": 1.6e-2, "f32": 1e-5, "f64": 1e-12}
INF, NAN = math.inf, math.nan


@dataclass(frozen=True)
class Case:
    build: Callable[[Graph], None]
    dtype: str
    tolerance: float
    args: tuple[str, ...] = ()
    each: bool = False
    reference: bool = False


CASES: dict[str, Case] = {}


def case(*dtypes: str, **options: Any) -> Callable[[Any], Any]:
    def register(build: Any) -> Any:
        for dtype in dtypes:
            settings = {"tolerance": TOLERANCES[dtype], **options}
            CASES[f"{build.__name__}_{dtype}"] = Case(build, dtype, **settings)
        return build

    return register


@case("f32", "f16", "bf16")
def pointwise(g: Graph) -> None:
    x, y = g.x(3, 5, 7, scale=2), g.x(5, 1, scale=2)
    for op in [
        "Abs",
        "Neg",
        "Sign",
        "Floor",
        "Ceil",
        "Round",
        "Reciprocal",
        "Exp",
        "Sin",
        "Cos",
        "Tanh",
        "Erf",
        "Relu",
        "Sigmoid",
        "Softplus",
        "Softsign",
        "HardSwish",
        "LeakyRelu",
        "Elu",
        "HardSigmoid",
        "Gelu",
        "Identity",
    ]:
        g(op, x)
    for op in ("Sqrt", "Log"):
        g(op, g("Abs", x))
    for op in [
        "Add",
        "Sub",
        "Mul",
        "Div",
        "PRelu",
        "Less",
        "LessOrEqual",
        "Greater",
        "GreaterOrEqual",
    ]:
        g(op, x, y)
    for op in ("Max", "Min", "Sum", "Mean"):
        g(op, x, g.x(3, 5, 7), x)
    g("Gelu", x, approximate="tanh")
    g("Mod", x, y, fmod=1)
    g("Pow", g("Abs", x), g.x(7))
    g("Pow", x, 3.0)
    g("Clip", x, -0.5, g.feed(g.reals(1.5)))
    g("Clip", x, None, 0.25)
    g("Where", g("Equal", g("Floor", x), g("Floor", y)), x, y)
    statistics = [g.weight(5), g.weight(5), g.weight(5), np.abs(g.weight(5))]
    g("BatchNormalization", x, *statistics, epsilon=0.01)


@case("f32", "f16", reference=True)
def not_finite(g: Graph) -> None:
    x = g.feed(g.reals([NAN, -INF, INF, -1.5, 0, 2, NAN, 3] * 5))
    for op in [
        "Relu",
        "Abs",
        "Exp",
        "Tanh",
        "Erf",
        "Sigmoid",
        "LeakyRelu",
        "IsNaN",
        "IsInf",
        "ArgMax",
    ]:
        g(op, x)
    g("IsInf", x, detect_negative=0)
    g("Clip", x, 0.0, 6.0)
    for op in ("Max", "Min"):
        g(op, x, 1.0)
        g(op, 1.0, x)
        g("Reduce" + op, x)
    masked = g.feed(g.reals([[0, -INF, 1, 2], [-INF, -INF, 5, -INF], [-INF] * 4]))
    g("Softmax", masked)


@case("f32", each=True)
def tails(g: Graph) -> None:
    """Where the textbook formulas overflow or cancel."""

    def expect(value: str, exact: Any) -> None:
        g.expect(value, np.asarray(exact, np.float32))

    v = np.array([-200, -80, -20, -6, -(2.0**-12), 0, 6, 20, 80, 200])
    x = g.feed(g.reals(v))
    expect(g("Softplus", x), np.logaddexp(v, 0))
    expect(g("Sigmoid", x), 1 / (1 + np.exp(-v)))
    expect(g("Elu", x), np.where(v < 0, np.expm1(v), v))
    expect(g("Gelu", x), [t * math.erfc(-t / math.sqrt(2)) / 2 for t in v])
    rows = np.array([[1000, 999, -INF], [-1000, -1001, -1200], [-INF] * 3])
    total = np.logaddexp.reduce(rows, axis=1, keepdims=True)
    expect(g("ReduceLogSumExp", g.feed(g.reals(rows)), [1]), total)
    expect(g("LogSoftmax", g.feed(g.reals(rows[:2]))), rows[:2] - total[:2])
    far = 4096 + np.array([[-3.0, -1, 1, 3]])
    normal = g("LayerNormalization", g.feed(g.reals(far)), g.reals([1] * 4))
    expect(normal, (far - 4096) / math.sqrt(5 + 1e-5))


@case("f16", "bf16", tolerance=0)
def low_rounding(g: Graph) -> None:
    """Sums accumulate in f32, and stores round to nearest even."""
    ones = g.feed(g.reals(np.ones((1, 8192))))
    g.expect(g("ReduceSum", ones), [[8192]])
    g.expect(g("MatMul", ones, g.reals(np.ones((8192, 8)))), [[8192] * 8])
    step = float(ml_dtypes.finfo(g.rounding).eps)
    ties = g.feed(np.float32([1 + step / 2, 1 + 3 * step / 2, 3.4e38, NAN, -0.0]))
    g.expect(g.cast(ties), [1, 1 + 2 * step, INF, NAN, 0])


@case("f32", reference=True)
def integers(g: Graph) -> None:
    for dtype in (np.int8, np.uint8, np.uint16, np.int32, np.int64, np.uint64):
        limits = np.iinfo(dtype)
        x = g.feed(g.random.integers(limits.min, limits.max, (3, 41), dtype))
        y = g.ints(1, 100, 41, dtype=dtype)
        mixed = g("Max", g("Mul", g("Add", x, y), y), g("Sub", g("Mod", x, y), x))
        g("Where", g("Less", x, y), mixed, g("Abs", x))
        g("ArgMin", x, axis=1)
        g.cast(g("Min", x, y), np.float64)
        g.cast(x, np.int16)
    x, y = g.ints(-50, 50, 4, 40), g.feed(np.int64([-7, 3, -1, 9] * 10))
    for op in ("Div", "Mod", "Equal"):
        g(op, x, y)
    g("Mod", x, y, fmod=1)
    g("Pow", y, g.ints(0, 20, 4, 40))
    g("Clip", g("Mul", g("Sign", x), g("Neg", y)), -3, 5)
    for op in ("ReduceSum", "ReduceMax", "ReduceL1"):
        g(op, g("Mul", x, 2**33), [1])
    g("ReduceMin", g.ints(0, 256, 3, 50, dtype=np.uint8), [1])
    g("MatMul", g.ints(-9, 9, 2, 1, 3, 4), g.ints(-9, 9, 5, 4, 6))
    g("MatMul", y, g("Transpose", x))
    g("MatMul", x, y)
    a, b = g.ints(0, 2, 5, 33, dtype=bool), g.ints(0, 2, 33, dtype=bool)
    g("Xor", g("And", a, g("Not", b)), g("Or", a, np.arange(33) % 3 == 0))
    g("ReduceMin", g("Or", a, g("Not", b)), [1])
    g.cast(a)
    for dtype in (bool, np.int32):
        g.cast(g("Round", g.x(9, scale=2)), dtype)
    g.cast(g.x(9, scale=20), np.int64)


@case("f32")
def undefined_in_onnx(g: Graph) -> None:
    """What ONNX leaves open must not fault, and docs/codegen.md defines it."""
    low = np.iinfo(np.int32).min
    x, y = g.feed(np.int32([7, low, low])), g.feed(np.int32([0, -1, 0]))
    g.expect(g("Div", x, y), np.int32([0, low, 0]))
    g.expect(g("Mod", x, y), np.int32([0, 0, 0]))
    table = g.feed(g.reals([1, 2, 3]))
    # amp-run refuses such indices where they come straight from an input.
    wild = g("Add", g.feed(np.int64([3, -4, 2**62, -(2**63), -1])), [0])
    for op in ("Gather", "GatherElements"):
        g.expect(g(op, table, wild), [3, 1, 3, 1, 3])
    huge = g.feed(g.reals([1e20, -1e20, NAN, INF]))
    g.expect(g.cast(huge, np.int32), np.int32([~low, low, 0, ~low]))
    g.expect(g.cast(huge, np.uint8), np.uint8([255, 0, 0, 255]))


@case("f32", "f16", tolerance=0)
def movement(g: Graph) -> None:
    x = g.x(2, 3, 4, 5)
    turned = g("Transpose", x, perm=[2, 0, 3, 1])
    g("Reshape", g("Neg", g("Reshape", turned, [6, -1])), [5, 2, 12])
    g("Flatten", g("Transpose", x), axis=2)
    g("Squeeze", g("Unsqueeze", g("Neg", x), [0, 3]), [0])
    g("Expand", g.x(3, 1), [2, 3, 7])
    g("Tile", x, [2, 1, 3, 2])
    g("Slice", x, [1, -1], [3, -99], [1, 3], [1, -2])
    g("Slice", x, [1], [2], [0])
    g("Slice", g("Reshape", turned, [120]), [113], [2], [0], [-7])
    left, right = g("Split", x, [2, 3], axis=-1, count=2)
    joined = g("Concat", g("Neg", right), left, g.weight(2, 3, 4, 1), axis=3)
    g("Reshape", g("Transpose", joined), [-1, 8])
    g("Concat", *[g("Abs", g.x(2, n, 3)) for n in (1, 4, 2, 1, 3, 5)], axis=1)
    g("Split", x, axis=3, num_outputs=3, count=3)
    g("Gather", x, g.ints(-4, 4, 2, 3), axis=2)
    g("Gather", g.weight(11, 8), g.ints(0, 11, 5))
    g("Gather", x, -1, axis=1)
    g("GatherElements", x, g.ints(-3, 3, 2, 6, 2, 5, dtype=np.int32), axis=1)
    g("Pad", x, [0, 1, -1, 2, 1, 0, 2, -2], 1.5)
    for mode in ("edge", "reflect", "wrap"):
        g("Pad", x, [2, 3, 1, 4], None, [2, -1], mode=mode)
    g.cast(g("Range", 9, -4, -3))
    fill = numpy_helper.from_array(g.reals([2.5]))
    g("ConstantOfShape", g("Shape", x, start=1), value=fill)


@case("f32", "f16")
def resize(g: Graph) -> None:
    x = g.x(1, 2, 5, 6)
    scales = np.float32([1, 1, 2, 1.5])
    for rounding in ("floor", "ceil", "round_prefer_floor", "round_prefer_ceil"):
        options = {"coordinate_transformation_mode": "asymmetric"}
        g("Resize", x, None, scales, nearest_mode=rounding, **options)
    for mapping in ("half_pixel", "align_corners", "pytorch_half_pixel"):
        options = {"coordinate_transformation_mode": mapping}
        g("Resize", x, None, None, [1, 2, 9, 1], mode="linear", **options)
    options = {"coordinate_transformation_mode": "half_pixel_symmetric"}
    g("Resize", x, None, np.float32([1, 1, 0.7, 1.3]), mode="linear", **options)
    g("Resize", x, None, scales, mode="cubic")
    g("Resize", x, None, scales, mode="cubic", exclude_outside=1, cubic_coeff_a=-0.5)


@case("f32", "f16", "bf16")
def reductions(g: Graph) -> None:
    x = g.x(3, 37, 5)
    for op in ["Sum", "Mean", "Max", "Min", "L1", "L2", "SumSquare", "LogSumExp"]:
        g("Reduce" + op, x, [1])
    g("ReduceProd", x, [-1], keepdims=0)
    g("ReduceSum", x, [2, 0], keepdims=0)
    g("ReduceSum", x, noop_with_empty_axes=1)
    g("ReduceMax", x, keepdims=0)
    g("Sqrt", g("ReduceMean", g("Abs", g("Transpose", x)), [0, 1], keepdims=0))
    g("ReduceL1", g.x(2, 4099), [1])
    g("ReduceL1", g.x(17, 1030), [0])
    square = g.x(6, 6)
    g("Sub", square, g("ReduceMax", square, [1], keepdims=0))
    for shape in ((4, 9), (3, 70), (1, 2500)):
        ties = g("Round", g.x(*shape))
        g("ArgMax", ties, axis=1, keepdims=0)
        g("ArgMin", ties, axis=-1, select_last_index=1)


@case("f32", "f16", "bf16")
def normalisations(g: Graph) -> None:
    x = g.x(2, 5, 33, scale=2)
    for axis in (0, 1, -1):
        g("Softmax", x, axis=axis)
    g("LogSoftmax", x)
    g("Softmax", g.x(2, 2304))
    g("Neg", g("Softmax", g("Add", g("Mul", x, 0.5), g.x(2, 1, 33))))
    wide = g("Add", g.x(9, 256), g.x(9, 256))
    g("Relu", g("LayerNormalization", wide, g.weight(256), g.weight(256)))
    g("LayerNormalization", x, g.weight(5, 33), axis=1, epsilon=0.1)
    g("RMSNormalization", x, g.weight(33))
    g("InstanceNormalization", g.x(2, 3, 5, 7), g.weight(3), g.weight(3))
    written_out_layer_norm(g, g("Neg", x), 33)
    g("Softmax", g("Softmax", x, axis=1), axis=2)


@case("f32")
def old_softmax(g: Graph) -> None:
    """Before opset 13, it spans `axis` and all the later axes."""
    g.opset = 11
    g("Softmax", g.x(2, 5, 7))
    g("LogSoftmax", g.x(2, 3, 4, 5), axis=2)


def written_out_layer_norm(g: Graph, x: str, width: int) -> str:
    centred = g("Sub", x, g("ReduceMean", x, [-1]))
    variance = g("ReduceMean", g("Pow", centred, 2.0), [-1])
    normal = g("Div", centred, g("Sqrt", g("Add", variance, 1e-3)))
    return g("Add", g("Mul", normal, g.weight(width)), g.weight(width))


@case("f32", "f16")
def pools(g: Graph) -> None:
    x = g.x(2, 3, 9, 10)
    window = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]}
    g("MaxPool", x, **window)
    g("MaxPool", x, kernel_shape=[2, 3], dilations=[2, 1], strides=[2, 2], ceil_mode=1)
    g("MaxPool", g.x(1, 2, 11), kernel_shape=[4], strides=[3], auto_pad="SAME_LOWER")
    g("AveragePool", x, **window)
    g("AveragePool", x, count_include_pad=1, ceil_mode=1, **window)
    g("AveragePool", g.x(1, 2, 4, 5, 6), kernel_shape=[3, 3, 3], auto_pad="SAME_UPPER")
    g("GlobalAveragePool", x)
    g("GlobalMaxPool", x)


@case("f32", "f16", "bf16", "f64", reference=True)
def matmuls(g: Graph) -> None:
    for left, right in [
        ((5, 7), (7, 3)),
        ((7,), (7,)),
        ((7,), (2, 7, 3)),
        ((2, 5, 7), (7,)),
        ((5, 1), (1, 3)),
        ((2, 3, 8, 16), (16, 8)),
        ((5, 7), (3, 7, 1)),
        ((2, 1, 5, 7), (3, 7, 4)),
    ]:
        g("MatMul", g.x(*left), g.x(*right))
    g("MatMul", g("Transpose", g.x(2, 7, 5), perm=[0, 2, 1]), g("Transpose", g.x(3, 7)))
    g("MatMul", g("Slice", g.x(6, 9), [1, 1], [6, 8]), g.weight(7, 3))
    g("MatMul", g("Slice", g.x(5, 14), [0], [14], [1], [2]), g.weight(7, 3))
    x = g.x(2, 6, 16)
    biased = g("Add", g.weight(16), g("MatMul", x, g.weight(16, 16)))
    g("Relu", g("Add", biased, x))
    biased = g("Add", g("MatMul", x, g.weight(16, 8)), g.weight(1, 8))
    if g.real != np.float64:  # The reference's GELU has f32 constants.
        g("Gelu", biased, approximate="tanh")
    g("Add", g("MatMul", x, g.weight(16, 6)), g.weight(6, 1))
    g("Add", g("MatMul", x, g.weight(16)), g.weight(6))
    g("Gemm", g.x(7, 5), g.weight(3, 7), g.weight(3), transA=1, transB=1)
    g("Relu", g("Gemm", g.x(5, 7), g.x(7, 3), g.x(5, 1), alpha=0.5, beta=-2.0))
    g("Gemm", g.x(5, 7), g.x(7, 3), 1.5)


@case("f32", "f16", "bf16")
def convolutions(g: Graph) -> None:
    x = g.x(2, 6, 9, 8)
    g("Conv", g.x(1, 3, 9, 9), g.weight(8, 3, 3, 3), g.weight(8), strides=[2, 1])
    g("Conv", x, g.weight(4, 3, 3, 2), group=2, dilations=[2, 1], pads=[0, 1, 2, 0])
    g("Conv", x, g.weight(6, 1, 3, 3), group=6, auto_pad="SAME_LOWER", strides=[2, 2])
    g("Conv", x, g.x(5, 6, 2, 2), g.x(5), auto_pad="SAME_UPPER")
    g("Conv", g.x(2, 4, 13), g.weight(3, 4, 3), pads=[2, 1], strides=[2])
    g("Conv", g.x(1, 2, 4, 5, 6), g.weight(3, 2, 2, 3, 1), g.weight(3))
    biased = g("Add", g("Conv", x, g.weight(6, 6, 1, 1)), g.weight(6, 1, 1))
    g("Relu", g("Add", biased, x))
    last = g("Transpose", g.x(1, 5, 5, 8), perm=[0, 3, 1, 2])
    y = g.keep(g("Conv", last, g.weight(8, 8, 3, 3)))
    g("Transpose", y, perm=[0, 2, 3, 1])
    g("MatMul", g("Reshape", y, [1, 8, 9]), g.weight(9, 4))


@case("f64", reference=True)
def doubles(g: Graph) -> None:
    x = g.x(2, 4, 5, 40)
    for op in ["Exp", "Tanh", "Sigmoid", "Sin", "Round", "Softplus", "Softmax"]:
        g(op, x)
    g("Pow", g("Sqrt", g("Abs", x)), g.x(40))
    g("ReduceSum", x)
    g("ReduceLogSumExp", g.x(3000))
    g("Conv", x, g.weight(6, 2, 3, 2), g.weight(6), group=2, pads=[1, 0, 1, 2])


@case("f32", "f16", reference=True)
def edges(g: Graph) -> None:
    x, scalar, empty = g.keep(g.x(2, 3)), g.x(), g.x(2, 0)
    g.x(4)  # Nothing uses it.
    g("Exp", g("Add", scalar, 1.0))
    g("ReduceSum", scalar)
    g("Identity", x)
    g("Identity", g.weight(3, 2))
    twice = g("Neg", x)
    g("Identity", twice)
    g("Reshape", twice, [6])
    g("Relu", empty)
    g("Concat", empty, x, empty, axis=1)
    g("Slice", x, [2], [1], [1])
    g("Gather", g.x(3), g.ints(0, 1, 0))
    g("Pad", empty, [0, 1, 0, 2], 3.0)
    for op in ("ReduceSum", "ReduceProd", "ReduceMax"):
        g(op, empty, [1])
    g("ReduceSum", empty, [0])
    g("MatMul", g.x(0, 2), x)
    g("Relu", g("Gemm", empty, g.x(0, 3), g.weight(3)))
    g("Mean", *[g.x(3, shift=1) for _ in range(70)])


@case("f32")
def long_chains(g: Graph) -> None:
    x = g.x(4, 4)
    for _ in range(400):
        x = g("Add", g("Neg", x), 0.25)
    # Each level doubles the elements that the one before it is asked for.
    y = g.x(5, 5)
    for _ in range(24):
        y = g("Mul", g("Add", y, g("Transpose", y)), 0.5)
    g("Mul", g("Sigmoid", g.x(3, 70, 67)), g.x(70, 1))
    g("Abs", g.x(10007))


def cnn(g: Graph) -> None:
    def conv(x: str, inputs: int, outputs: int, size: int, **options: Any) -> str:
        filters = g.weight(outputs, inputs, size, size, scale=inputs**-0.5 / size)
        pads = [size // 2] * 4
        return g("Conv", x, filters, g.weight(outputs), pads=pads, **options)

    x = g("Relu", conv(g.x(2, 3, 20, 20), 3, 16, 5, strides=[2, 2]))
    x = g("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    branch = conv(g("Relu", conv(x, 16, 8, 3)), 8, 24, 1)
    x = g("Relu", g("Add", branch, conv(x, 16, 24, 1)))
    x = g("Clip", conv(x, 1, 24, 3, group=24), 0.0, 6.0)
    x = g("Mul", x, g("Sigmoid", conv(g("GlobalAveragePool", x), 24, 24, 1)))
    x = g("Resize", x, None, np.float32([1, 1, 2, 2]), mode="linear")
    x = g("HardSwish", conv(g("Concat", x, g("Neg", x), axis=1), 48, 16, 3))
    x = g("Flatten", g("GlobalAveragePool", x))
    g("Gemm", x, g.weight(10, 16), g.weight(10), transB=1)


def transformer(g: Graph) -> None:
    batch, length, heads, width = 2, 9, 4, 32

    def dense(x: str, inputs: int, outputs: int) -> str:
        product = g("MatMul", x, g.weight(inputs, outputs, scale=inputs**-0.5))
        return g("Add", product, g.weight(outputs))

    def project(x: str, order: list[int]) -> str:
        split = g("Reshape", dense(x, width, width), [batch, length, heads, -1])
        return g("Transpose", split, perm=order)

    x = g("Gather", g.weight(50, width, scale=1), g.ints(0, 50, batch, length))
    x = written_out_layer_norm(g, g("Add", x, g.weight(length, width)), width)
    mask = g.cast(g.feed(np.int64([[1] * length, [1] * 6 + [0] * (length - 6)])))
    mask = g("Mul", g("Sub", 1.0, g("Unsqueeze", mask, [1, 2])), -10000.0)
    scores = g("MatMul", project(x, [0, 2, 1, 3]), project(x, [0, 2, 3, 1]))
    weights = g("Softmax", g("Add", g("Div", scores, math.sqrt(8)), mask))
    mixed = g("MatMul", weights, project(x, [0, 2, 1, 3]))
    mixed = g("Reshape", g("Transpose", mixed, perm=[0, 2, 1, 3]), [batch, length, -1])
    x = g("Add", dense(mixed, width, width), x)
    x = g("LayerNormalization", x, g.weight(width), g.weight(width))
    g("Add", dense(g("Gelu", dense(x, width, 64)), 64, width), x)


for network in (cnn, transformer):
    title = network.__name__
    CASES[f"{title}_f32"] = Case(network, "f32", 1e-4)
    CASES[f"{title}_amp_f16"] = Case(network, "f32", 1e-2, ("--amp",))
    # bf16 has three bits fewer than f16.
    CASES[f"{title}_amp_bf16"] = Case(
        network, "f32", 8e-2, ("--amp", "--dtype", "bf16")
    )


for rewrite in REWRITES.values():
    case(*rewrite.dtypes)(rewrite.build)


def evaluate(graph: Graph, reference: bool) -> dict[str, np.ndarray]:
    if graph.known:
        return graph.known
    model = graph.model()
    if reference:
        with np.errstate(all="ignore"):
            results = ReferenceEvaluator(model).run(None, graph.inputs)
    else:
        options = onnxruntime.SessionOptions()
        levels = onnxruntime.GraphOptimizationLevel
        options.graph_optimization_level = levels.ORT_DISABLE_ALL
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        results = session.run(None, graph.inputs)
    pairs = zip(model.graph.output, results, strict=True)
    return {output.name: np.asarray(result) for output, result in pairs}


def as_saved(array: np.ndarray) -> np.ndarray:
    """NumPy's files have no bf16, so amp-run takes and gives f32 for it."""
    return array.astype(np.float32) if array.dtype == ml_dtypes.bfloat16 else array


def write_case(name: str, spec: Case, folder: Path) -> None:
    real = TYPES[spec.dtype]
    graph, wide = (
        Graph(zlib.crc32(name.encode()), each, real)
        for each in (real, np.float64 if spec.dtype == "f64" else np.float32)
    )
    spec.build(graph)
    spec.build(wide)
    model, results = graph.model(), evaluate(wide, spec.reference)
    expected = {}
    for output in model.graph.output:
        dtype = helper.tensor_dtype_to_np_dtype(output.type.tensor_type.elem_type)
        expected[output.name] = as_saved(results[output.name].astype(dtype))

    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / "model.onnx")
    np.savez(folder / "inputs.npz", **{k: as_saved(v) for k, v in graph.inputs.items()})
    np.savez(folder / "expected.npz", **expected)
    settings = {"args": spec.args, "tolerance": spec.tolerance, "each": spec.each}
    (folder / "case.json").write_text(json.dumps(settings) + "\n")


def write_cases(folder: str | Path) -> None:
    """Writes NAME/{model.onnx,inputs.npz,expected.npz,case.json} for each case."""
    for name, spec in CASES.items():
        write_case(name, spec, Path(folder, name))


if __name__ == "__main__":
    write_cases(sys.argv[1])
