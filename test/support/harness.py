"""Builds small models, runs the tools on them, and judges what comes out."""

import subprocess
from collections import Counter

import numpy as np
import onnx
import onnx.parser
from evaluator import LOW_TYPES, Evaluator, open_session, walk
from onnx import helper, numpy_helper


def tool(*command, status=0, **options):
    """Run a program, demand an exit status, and return the finished process."""
    done = subprocess.run(
        command,
        capture_output=True,
        text=True,
        errors="replace",
        **{"timeout": 900} | options,
    )
    assert done.returncode == status, done.stderr
    return done


def noise(*shape, dtype=np.float32, seed=0):
    scale = shape[0] ** -0.5 if shape else 1
    return np.random.default_rng(seed).normal(0, scale, shape).astype(dtype)


def build(text, opset=17, ir=8, imports="", **weights):
    """Parse ONNX's text form. Any name from W0 to W9 is an 8x8 weight."""
    header = f'<ir_version: {ir}, opset_import: ["" : {opset}{imports}]>\n'
    model = onnx.parser.parse_model(header + text)
    weights = {
        f"W{i}": noise(8, 8, seed=i) for i in range(10) if f"W{i}" in text
    } | weights
    for name, array in weights.items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
    return model


def make_feeds(model):
    """Seeded inputs; integers are 3, booleans true, and dynamic sizes 8."""
    weights = {tensor.name for tensor in model.graph.initializer}
    feeds = {}
    for seed, value in enumerate(model.graph.input):
        tensor = value.type.tensor_type
        shape = [dim.dim_value or 8 for dim in tensor.shape.dim]
        dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        normal = np.random.default_rng(seed).normal(0, 1, shape)
        array = np.full(shape, 3) if dtype.kind in "biu" else normal
        if value.name not in weights:
            feeds[value.name] = array.astype(dtype)
    return feeds


def relative_l2(got, want):
    got, want = np.asarray(got, np.float64), np.asarray(want, np.float64)
    assert got.shape == want.shape
    assert np.isfinite(got).all()
    return np.linalg.norm(got - want) / (np.linalg.norm(want) or 1)


def convert(folder, model, *args):
    """Convert a model; return the result and what the tool said."""
    onnx.save(model, folder / "in.onnx")
    done = tool("amp-opt", folder / "in.onnx", "-o", folder / "out.onnx", *args)
    return onnx.load(folder / "out.onnx"), done.stderr


def list_casts(model):
    return [node for node in walk(model.graph) if node.op_type == "Cast"]


def convert_and_check(folder, model, *args, loads=True):
    """Convert, and check all that must hold of every result."""
    result, said = convert(folder, model, *args)
    onnx.checker.check_model(result, full_check=True)
    if loads and "bf16" not in args:  # ONNX Runtime has few bf16 kernels on a CPU.
        open_session(result, optimize=True)
    assert result.graph.output == model.graph.output
    if model.ir_version >= 4:
        assert result.graph.input == model.graph.input

    casts = list_casts(result)
    assert not {c.input[0] for c in casts} & {c.output[0] for c in casts}, "a cast pair"
    # Each output of a graph needs a node of its own.
    bodies = [a.g for node in walk(result.graph) for a in node.attribute]
    outputs = {
        value.name for graph in [result.graph, *bodies] for value in graph.output
    }
    inner = [c for c in casts if c.output[0] not in outputs]
    assert (
        max(Counter((c.input[0], c.attribute[0].i) for c in inner).values(), default=1)
        == 1
    )

    tool("amp-opt", folder / "out.onnx", "-o", folder / "again.onnx", *args)
    assert onnx.load(folder / "again.onnx") == result, "a second run changed the model"
    return result, said


def check_values(result, want, feeds, dtype="f16"):
    """Compare with true low rounding; return the contractions that were not low."""
    evaluator = Evaluator(result)
    got = evaluator.run(feeds)
    for name, array in want.items():
        assert relative_l2(got[name], array) < {"f16": 1e-2, "bf16": 8e-2}[dtype], name
    return {
        node.output[0]
        for node, operands, _ in evaluator.trace
        if node.op_type in {"MatMul", "Gemm", "Conv"}
        and operands[0].dtype != LOW_TYPES[dtype]
    }
