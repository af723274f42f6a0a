"""Writes TensorFlow graphs as text, so that these tests need no TensorFlow."""

import json
from pathlib import Path

import numpy as np
from harness import tool

TYPES = {"float16": "DT_HALF", "float32": "DT_FLOAT", "int32": "DT_INT32"}
HALF, FLOAT, INT = TYPES.values()


def spell_shape(sizes):
    return " ".join(f"dim {{ size: {size} }}" for size in sizes)


def spell(value):
    if isinstance(value, np.ndarray):
        data = "".join(f"\\{byte:03o}" for byte in value.tobytes())
        return f"""tensor {{ dtype: {TYPES[value.dtype.name]}
            tensor_shape {{ {spell_shape(value.shape)} }} tensor_content: "{data}" }}"""
    if isinstance(value, tuple):
        return f"shape {{ {spell_shape(value)} }}"
    if isinstance(value, list):
        return f"list {{ i: {value} }}"
    if isinstance(value, bool):
        return f"b: {str(value).lower()}"
    if isinstance(value, int):
        return f"i: {value}"
    if "{" in value:
        return value
    return f"type: {value}" if value.startswith("DT_") else f's: "{value}"'


def node(name, op, *inputs, kind="node", **attributes):
    """T is f32 unless it is given, or is None."""
    attributes = {k: v for k, v in ({"T": FLOAT} | attributes).items() if v is not None}
    fields = [f'name: "{name}" op: "{op}"', *(f'input: "{each}"' for each in inputs)]
    for key, value in attributes.items():
        fields.append(f'attr {{ key: "{key}" value {{ {spell(value)} }} }}')
    return f"{kind} {{ {' '.join(fields)} }}\n"


def placeholder(name, *shape, dtype=FLOAT):
    return node(name, "Placeholder", T=None, dtype=dtype, shape=shape)


def constant(name, value):
    array = np.asarray(value, np.int32 if isinstance(value, int | list) else None)
    return node(name, "Const", T=None, dtype=TYPES[array.dtype.name], value=array)


def cast(name, source, to, has=FLOAT):
    return node(name, "Cast", source, T=None, SrcT=has, DstT=to)


def conv(name, source, kernel, stride=1):
    window = {"strides": [1, stride, stride, 1], "padding": "SAME"}
    return constant(f"{name}/kernel", kernel) + node(
        name, "Conv2D", source, f"{name}/kernel", **window
    )


def save(*nodes):
    Path("in.pbtxt").write_text("".join(nodes))


def convert(*flags, output="out.pbtxt"):
    """Return the JSON report, with stderr as `said`."""
    done = tool("amp-opt", "in.pbtxt", "-o", output, "--report=-", *flags)
    return json.loads(done.stdout) | {"said": done.stderr}


def refuse(*flags, model="in.pbtxt", status=1):
    said = tool("amp-opt", model, "-o", "out.pb", *flags, status=status).stderr
    assert not Path("out.pb").exists()
    return said


def run(model, *flags, **feeds):
    np.savez("in.npz", **feeds)
    tool("amp-run", model, "--inputs", "in.npz", "--output", "out.npz", *flags)
    return dict(np.load("out.npz"))


def get_types(report):
    return {op["name"]: op["type"] for op in report["ops"]}
