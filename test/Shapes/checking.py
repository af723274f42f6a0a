"""Runs the shape check, and asks ONNX Runtime whether it is right."""

import json

import numpy as np
import onnx
from evaluator import open_session
from harness import build, tool
from onnx import helper


def net(inputs, body, outputs="float[] y", opset=17, imports="", **constants):
    """A tuple stands for a weight of that shape, and a list for its elements."""

    def make(value):
        if isinstance(value, tuple):
            return np.zeros(value, np.float32)
        array = np.asarray(value)
        return array.astype(np.float32) if array.dtype.kind == "f" else array

    return build(
        f"g ({inputs}) => ({outputs}) {{ {body} }}",
        opset=opset,
        imports=imports,
        **{name: make(value) for name, value in constants.items()},
    )


def give(shapes):
    return [
        f"--input-shape={name}={'x'.join(map(str, shape))}"
        for name, shape in shapes.items()
    ]


def check(model, status, **shapes):
    """Return the JSON report, with stderr as `said`."""
    onnx.save(model, "m.onnx")
    flags = ["--check-only", "--report", "-", *give(shapes)]
    done = tool("amp-opt", "m.onnx", *flags, status=status)
    return json.loads(done.stdout) | {"said": done.stderr}


def list_errors(model, **shapes):
    diagnostics = check(model, 1, **shapes)["diagnostics"]
    return [each for each in diagnostics if each["severity"] == "error"]


def diagnose(model, **shapes):
    """The text of the one error of a model that ONNX Runtime refuses too."""
    assert not runs(model, **shapes)
    (error,) = list_errors(model, **shapes)
    return "\n".join([error["message"], *error["notes"]])


def list_requirements(model):
    report = check(model, 0)
    assert not report["diagnostics"], report["said"]
    return [each["text"] for each in report["shapes"]["requirements"]]


def make_runner(model):
    """Return a function that says whether ONNX Runtime runs inputs of some shapes."""
    try:
        session = open_session(model, optimize=False)
    except Exception as error:
        assert "INVALID_GRAPH" not in str(error), error
        return lambda **shapes: False

    def run(**shapes):
        feeds = {}
        for value in model.graph.input:
            tensor = value.type.tensor_type
            shape = shapes.get(value.name, [dim.dim_value for dim in tensor.shape.dim])
            dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
            feeds[value.name] = np.ones(shape, dtype)
        try:
            session.run(None, feeds)
        except Exception:
            return False
        return True

    return run


def runs(model, **shapes):
    return make_runner(model)(**shapes)


def unet(levels=2, down="MaxPool <kernel_shape = [2, 2], strides = [2, 2]> ({})"):
    """Halves `levels` times, and doubles again to join each skip connection."""
    lines = ["d0 = Relu (x)", f"u{levels} = Identity (d{levels})"]
    for i in range(levels):
        lines.insert(-1, f"[down{i}] d{i + 1} = " + down.format(f"d{i}"))
    for i in reversed(range(levels)):
        lines.append(f'[up{i}] r{i} = Resize (u{i + 1}, "", twice)')
        lines.append(f"[join{i}] u{i} = Concat <axis = 1> (r{i}, d{i})")
    body = "\n".join([*lines, "y = Relu (u0)"])
    twice = [1.0, 1.0, 2.0, 2.0]
    return net("float[N, 1, height, width] x", body, twice=twice, K=(1, 1, 3, 3))
