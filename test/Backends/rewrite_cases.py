"""Cases for what a fast plan rewrites, each with the steps that should be left."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from builder import Graph


@dataclass(frozen=True)
class Rewrite:
    build: Callable[[Graph], None]
    dtypes: tuple[str, ...]
    # The kinds of the steps, for the last of those types.
    cpu: str
    cuda: str


REWRITES: dict[str, Rewrite] = {}


def leaves(
    cpu: str, cuda: str = "", dtypes: tuple[str, ...] = ("f32", "f16")
) -> Callable[[Any], Any]:
    def register(build: Any) -> Any:
        REWRITES[build.__name__] = Rewrite(build, dtypes, cpu, cuda or cpu)
        return build

    return register


def heads(g: Graph, x: str, *, bias: bool = True, perm: Any = (0, 2, 1, 3)) -> str:
    y = g("MatMul", x, g.weight(16, 16, scale=0.15))
    y = g("Add", g.weight(16), y) if bias else y
    return g("Transpose", g("Reshape", y, [2, 5, 2, 8]), perm=perm)


def swapped(g: Graph, x: str) -> str:
    return g("Transpose", x, perm=(0, 1, 3, 2))


def padding(g: Graph, *shape: int) -> str:
    """A mask that hides some keys, and all of them from its last row."""
    mask = g.random.random(shape) < 0.7
    mask[..., 0] = True
    mask.reshape(-1, shape[-1])[-1] = False
    return g.feed(mask)


@leaves("matmul kernel attention matmul", dtypes=("f32", "bf16", "f16"))
def attention_as_pytorch_exports_it(g: Graph) -> None:
    x = g.x(2, 5, 16)
    query, key = heads(g, x), heads(g, x, bias=False, perm=(0, 2, 3, 1))
    value = heads(g, x)
    scores = g("MatMul", g("Mul", query, 0.5), g("Mul", key, 0.5))
    mask = g("Where", padding(g, 2, 1, 5, 5), 0.0, -math.inf)
    weights = g("Softmax", g("Add", scores, mask))
    y = g("MatMul", g("Where", g("IsNaN", weights), 0.0, weights), value)
    y = g("Reshape", g("Transpose", y, perm=(0, 2, 1, 3)), [2, 5, 16])
    g("MatMul", y, g.weight(16, 8))


def zero_hidden_rows(g: Graph, mask: str, tested: str) -> None:
    """As scaled_dot_product_attention is read from a .pt2."""
    scores = g("MatMul", g.x(2, 1, 4, 8, scale=0.3), swapped(g, g.x(2, 1, 6, 8)))
    weights = g("Softmax", g("Add", scores, g("Where", mask, 0.0, -math.inf)))
    greatest = g("ReduceMax", g.cast(tested, np.int32), [-1])
    y = g("MatMul", weights, g.x(2, 1, 6, 8))
    y = g("Where", g("Equal", greatest, np.int32(0)), 0.0, y)
    g("MatMul", y, g.weight(8, 8))


@leaves("kernel attention matmul")
def attention_whose_hidden_rows_are_zeroed(g: Graph) -> None:
    mask = padding(g, 2, 1, 4, 6)
    zero_hidden_rows(g, mask, mask)


@leaves("kernel kernel attention kernel matmul")
def attention_whose_other_rows_are_zeroed(g: Graph) -> None:
    mask = g.feed(np.tril(np.ones((4, 6), bool)))
    zero_hidden_rows(g, mask, padding(g, 2, 1, 4, 6))


@leaves("matmul attention kernel")
def attention_with_the_batch_behind_the_sequence(g: Graph) -> None:
    """As nn.MultiheadAttention is exported."""
    packed = g("MatMul", g.x(5, 3, 16), g.weight(16, 48, scale=0.15))
    query, key, value = (
        g(
            "Reshape",
            g("Transpose", g("Reshape", part, [5, 6, 8]), perm=(1, 0, 2)),
            [3, 2, 5, 8],
        )
        for part in g("Split", packed, axis=2, num_outputs=3, count=3)
    )
    g("MatMul", g("Softmax", g("MatMul", query, swapped(g, key))), value)


@leaves("kernel attention kernel")
def attention_with_a_filled_mask(g: Graph) -> None:
    scores = g("MatMul", g.x(2, 3, 4, 8), swapped(g, g.x(2, 3, 6, 8)))
    scores = g("Where", padding(g, 2, 1, 1, 6), g("Div", scores, 4.0), -1e4)
    g("MatMul", g("Softmax", scores), g.x(2, 3, 6, 16))


@leaves("kernel attention kernel", "matmul kernel matmul", dtypes=("f32",))
def attention_with_two_masks(g: Graph) -> None:
    lowest = float(np.finfo(np.float32).min)
    scores = g("MatMul", g.x(2, 3, 6, 8), swapped(g, g.x(2, 3, 6, 8)))
    scores = g("Where", np.triu(np.ones((6, 6), bool), 1), lowest, scores)
    scores = g("Add", g("Where", padding(g, 2, 1, 1, 6), 0.0, lowest), scores)
    g("MatMul", g("Softmax", scores), g.x(2, 3, 6, 8))


@leaves("kernel attention kernel")
def attention_with_heads_in_the_batch(g: Graph) -> None:
    key = g("Transpose", g.x(6, 7, 8), perm=(0, 2, 1))
    scores = g("Reshape", g("MatMul", g.x(6, 4, 8, scale=0.3), key), [2, 3, 4, 7])
    scores = g("Mul", g("Sub", g("Add", scores, g.x(3, 4, 7)), g.x(2, 1, 1, 7)), 0.5)
    g("MatMul", g("Softmax", g("Reshape", scores, [6, 4, 7])), g.x(6, 7, 8))


@leaves("attention kernel")
def attention_with_softmax_written_out(g: Graph) -> None:
    scores = g("MatMul", g.x(2, 3, 4, 8, scale=0.3), swapped(g, g.x(2, 1, 6, 8)))
    powers = g("Exp", g("Sub", scores, g("ReduceMax", scores, [-1])))
    g("MatMul", g("Div", powers, g("ReduceSum", powers, [-1])), g.x(2, 1, 6, 8))


@leaves("attention kernel")
def attention_as_one_op(g: Graph) -> None:
    g("Attention", g.x(2, 2, 6, 8), g.x(2, 2, 6, 8), g.x(2, 2, 6, 8), is_causal=1)


@leaves("attention kernel", "matmul kernel matmul")
def attention_with_odd_heads(g: Graph) -> None:
    scores = g("MatMul", g.x(1, 2, 70, 5, scale=0.3), swapped(g, g.x(1, 2, 1100, 5)))
    g("MatMul", g("Softmax", scores), g.x(1, 2, 1100, 3, shift=1))


@leaves("matmul kernel matmul")
def attention_whose_weights_are_wanted(g: Graph) -> None:
    scores = g("MatMul", g.x(2, 3, 4, 8, scale=0.3), swapped(g, g.x(2, 3, 6, 8)))
    g("MatMul", g.keep(g("Softmax", scores)), g.x(2, 3, 6, 8))


@leaves("matmul kernel matmul")
def softmax_across_the_queries(g: Graph) -> None:
    scores = g("MatMul", g.x(2, 3, 6, 8, scale=0.3), swapped(g, g.x(2, 3, 6, 8)))
    g("MatMul", g("Softmax", scores, axis=2), g.x(2, 3, 6, 8))


def batch_norm(g: Graph, x: str, channels: int) -> str:
    variance = g.reals(g.random.uniform(0.5, 2, channels))
    scale, bias, mean = (g.weight(channels, scale=1) for _ in range(3))
    return g("BatchNormalization", x, scale, bias, mean, variance)


@leaves("kernel conv conv kernel")
def batch_norms(g: Graph) -> None:
    x = g("Pad", g.x(2, 8, 6, 6), [0, 0, 1, 0, 0, 0, 1, 2])
    x = g("Relu", batch_norm(g, g("Conv", x, g.weight(8, 8, 3, 3)), 8))
    y = g("Conv", x, g.weight(8, 1, 3, 3), g.weight(8), group=8, pads=[1] * 4)
    y = g("Sub", g("Div", batch_norm(g, y, 8), 2.0), g.weight(8, 1, 1))
    g("Relu", g("Add", y, x))


@leaves("matmul")
def scales_after_a_product(g: Graph) -> None:
    y = g("Gemm", g.x(3, 16), g.weight(8, 16), g.weight(8), transB=1)
    g("Mul", g.weight(8, scale=1), batch_norm(g, y, 8))


@leaves("matmul kernel matmul kernel")
def scales_that_weights_cannot_take(g: Graph) -> None:
    small, large = g.x(3, 16, scale=1e-3), g.x(3, 16, scale=100)
    g("Mul", g("MatMul", small, g.weight(16, 8, scale=200)), 1000.0)
    g("Mul", g("MatMul", large, g.weight(16, 8, scale=1e-2)), 2.0**-14)


@leaves("conv conv")
def convolutions_in_nhwc(g: Graph) -> None:
    def convolve(x: str) -> str:
        filters = g("Transpose", g.weight(3, 3, 8, 8, scale=0.1), perm=(3, 2, 0, 1))
        x = g("Pad", x, [0, 1, 0, 0, 0, 1, 2, 0])
        y = g("Conv", g("Transpose", x, perm=(0, 3, 1, 2)), filters)
        y = g("Transpose", y, perm=(0, 2, 3, 1))
        return g("Add", g("Mul", y, g.weight(8, scale=1)), g.weight(8))

    filters = g.weight(8, 8, 1, 1)
    x = g("Conv", g("Transpose", g.x(2, 5, 6, 8), perm=(0, 3, 1, 2)), filters)
    x = g("Relu", g("Transpose", x, perm=(0, 2, 3, 1)))
    g("Relu", g("Add", convolve(x), x))


def linear(g: Graph) -> str:
    """As GPT-2 writes it."""
    rows = g("Reshape", g.x(2, 3, 16), [6, 16])
    return g("Reshape", g("Gemm", rows, g.weight(16, 8), g.weight(8)), [2, 3, 8])


@leaves("matmul matmul", "matmul kernel matmul")
def gelus_written_out(g: Graph) -> None:
    x = linear(g)
    g("Mul", g("Mul", x, g("Add", g("Erf", g("Div", x, 2**0.5)), 1.0)), 0.5)
    x = linear(g)
    inner = g("Add", x, g("Mul", g("Pow", x, 3.0), 0.044715))
    gate = g("Add", 1.0, g("Tanh", g("Mul", inner, (2 / math.pi) ** 0.5)))
    g("Mul", g("Mul", x, 0.5), gate)


@leaves("matmul kernel matmul kernel")
def functions_that_are_nearly_gelu(g: Graph) -> None:
    x = linear(g)
    g("Mul", g("Mul", x, g("Add", g("Erf", g("Div", x, 1.42)), 1.0)), 0.5)
    x = linear(g)
    g("Mul", g("Mul", x, g("Sub", 1.0, g("Erf", g("Div", x, 2**0.5)))), 0.5)


@leaves("kernel", dtypes=("f32",))
def powers_of_powers_under_a_tanh(g: Graph) -> None:
    x = g("Sub", g.x(8, scale=0.1), 0.5)
    for _ in range(14):
        x = g("Pow", x, 3.0)
    g("Tanh", g("Add", x, 0.5))


@leaves("kernel kernel", dtypes=("f16",))
def softmax_of_scores_too_fine_for_the_low_type(g: Graph) -> None:
    x = g.feed(g.random.integers(0, 4, (3, 8)).astype(np.float32) + 1e4)
    powers = g("Exp", g.cast(g("Sub", x, g("ReduceMax", x, [-1]))))
    g("Div", powers, g("ReduceSum", powers, [-1]))
    g.cast(x)


@leaves(" ".join(["matmul"] * 4), " ".join(["matmul kernel"] * 4))
def activations_of_mobile_networks(g: Graph) -> None:
    g("Clip", g("Mul", linear(g), 8.0), 0.0, 6.0)
    x = linear(g)
    g("Mul", g("Sigmoid", x), x)
    x = linear(g)
    g("Mul", x, g("HardSigmoid", x, alpha=1 / 6))
    x = linear(g)
    g("Div", g("Mul", x, g("Clip", g("Add", x, 3.0), 0.0, 6.0)), 6.0)


@leaves("kernel kernel")
def norms_written_out(g: Graph) -> None:
    x = g.x(3, 40)
    centred = g("Sub", x, g("ReduceMean", x, [-1]))
    for y in [centred, g.x(3, 40)]:
        variance = g("ReduceMean", g("Pow", y, 2.0), [-1])
        g("Mul", g("Div", y, g("Sqrt", g("Add", variance, 1e-3))), g.weight(40))


@leaves("matmul matmul matmul matmul")
def weights_read_in_several_ways(g: Graph) -> None:
    weights = g.operand(g.weight(16, 16))
    x = g("MatMul", g("MatMul", g.x(3, 16), weights), weights)
    x = g("Gemm", x, weights, transB=1)
    g("MatMul", x, g("Slice", weights, [0], [8], [1]))


@leaves("matmul")
def computed_weights(g: Graph) -> None:
    packed = g.random.integers(-100, 100, (8, 16)).astype(np.int8)
    weights = g("Mul", g.cast(packed), 2.0**-6)
    bias = g("MatMul", g.weight(4), g.weight(4, 8))
    g("Add", g("MatMul", g.x(3, 16), g("Transpose", weights)), bias)


@leaves("matmul matmul kernel", dtypes=("bf16", "f16"))
def casts_with_a_neighbour(g: Graph) -> None:
    wide = g.cast(linear(g), np.float32)
    g("Add", wide, g.feed(g.reals(g.random.normal(size=(2, 3, 8))).astype("f4")))
    g.cast(linear(g), np.float32)
    g.cast(g.keep(g("Softmax", g.x(3, 16))), np.float32)


@leaves("matmul kernel kernel conv kernel")
def outputs_that_are_no_multiple_of_eight(g: Graph) -> None:
    g("Tanh", g("Gemm", g.x(3, 16), g.weight(13, 16), g.weight(13), transB=1))
    g("Tanh", g("Conv", g.x(2, 8, 4, 4), g.weight(5, 8, 1, 1), g.weight(5)))


@leaves("conv conv conv", "conv kernel conv conv")
def odd_channels_between_convolutions(g: Graph) -> None:
    x = g("Conv", g.x(2, 8, 1, 1), g.weight(5, 8, 1, 1), g.weight(5))
    x = g("Conv", g("Mul", x, g("Sigmoid", x)), g.weight(10, 5, 1, 1), g.weight(10))
    g("Conv", g("Relu", x), g.weight(8, 10, 1, 1))


@leaves("kernel kernel")
def concats_and_gathers_of_stored_values(g: Graph) -> None:
    rows = g("Gather", g.x(2, 9, 16), [[-5, 5, 6]], axis=1)
    g("Neg", g("Concat", g.x(2, 1, 1, 16), rows, g.weight(2, 1, 2, 16), axis=2))
    g("Concat", g.x(3, 4), g("Gather", g.x(3, 9), [1, 2, 4, 5], axis=1), axis=1)


@leaves("matmul matmul kernel")
def products_written_into_a_concat(g: Graph) -> None:
    first, last = (g("MatMul", g.x(rows, 16), g.weight(16, 8)) for rows in (3, 2))
    g("Concat", first, g("Neg", g.x(4, 8)), last, axis=0)


@leaves("kernel kernel kernel", dtypes=("f32", "bf16", "f16"))
def large_transposes(g: Graph) -> None:
    g("Transpose", g("Neg", g.x(72, 136)))
    g("Add", g("Transpose", g.x(2, 33, 3, 67), perm=(0, 3, 2, 1)), g.x(33))
    g("Transpose", g("Less", g.x(40, 70), 0.0))


@leaves("kernel conv kernel kernel kernel")
def pooled_channels(g: Graph) -> None:
    x = g("Conv", g.x(3, 8, 5, 7), g.weight(24, 8, 1, 1), g.weight(24))
    g("Sigmoid", g("GlobalAveragePool", x))
    g("ReduceMax", x, [2, 3], keepdims=0)
    g("ReduceSum", g("Abs", x), [2])
