"""The models that the report tests share, and how they are converted."""

import json
from pathlib import Path

import numpy as np
import onnx
from harness import build, noise, tool
from onnx import TensorProto, helper, numpy_helper


def run(model, *args, status=0):
    """Convert a model, and return what was said."""
    if isinstance(model, onnx.ModelProto):
        model = model.SerializeToString()
    Path("m.onnx").write_bytes(model)
    return tool("amp-opt", "m.onnx", "-o", "out.onnx", *args, status=status).stderr


def report(model, *args, status=0):
    """The JSON report, read strictly."""

    def refuse(word):
        raise ValueError(f"{word} is not JSON")

    run(model, "--report", "r.json", *args, status=status)
    return json.loads(Path("r.json").read_text(), parse_constant=refuse)


def get_op(data, name):
    return next(op for op in data["ops"] if op["name"] == name)


def square(body, **options):
    """A graph from x to y, both 8x8."""
    return build(f"g (float[8,8] x) => (float[8,8] y) {{ {body} }}", **options)


def mixed():
    """A low matmul and activation, then an exp and what it feeds in f32."""
    return square(
        """a = MatMul(x, W0)  t = Tanh(a)  b = MatMul(t, W1)
        e = Exp(b)  s = Add(e, b)  y = Mul(s, s)"""
    )


def rotary():
    """The matmul `a` makes angles from positions."""
    text = """g (int64[8,8] p) => (float[8,8] y)
    { f = Cast<to=1>(p)  a = MatMul(f, W0)  y = Sin(a) }"""
    return build(text)


def overflowing():
    """Only samples show that `big` overflows f16. They are in s.npz."""
    np.savez("s.npz", x=np.full((8, 8), 300, np.float32))
    return square(
        "big = MatMul(x, K)  y = MatMul(big, W0)", K=np.full((8, 8), 100, np.float32)
    )


def network(names, reads=lambda i: i // 4 * 4 - 1):
    """Residual blocks of four ops, with the given names."""
    kinds = ["MatMul", "Relu", "MatMul", "Add"]
    nodes, value = [], lambda i: f"v{i}" if i >= 0 else "x"
    for i, name in enumerate(names):
        extra = [value(reads(i))] if i % 4 == 3 else [] if i % 2 else ["W"]
        nodes.append(
            helper.make_node(kinds[i % 4], [value(i - 1), *extra], [value(i)], name)
        )
    x, y = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [8, 8])
        for name in ("x", value(len(names) - 1))
    )
    weight = numpy_helper.from_array(noise(8, 8), "W")
    graph = helper.make_graph(nodes, "g", [x], [y], [weight])
    return helper.make_model(
        graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]
    )


HOSTILE = {
    b"</script><script>window.hacked=1</script>": None,
    b"<!--<script>": None,
    b"<img src=x onerror=window.hacked=1>": None,
    b"\"DATA\" 'a' `b` ${c} \\ &amp;": None,
    b"__proto__": None,
    b"__proto__/constructor/toString": None,
    b"__proto__/constructor/valueOf": None,
    b"/" * 5000: None,
    b"a/" * 5000: None,
    "größe/层/😀".encode(): None,
    b"bell\x07\x00\x1b[2J\nline": "bell\\x07\\x00\\x1b[2J\\x0aline",
    b"bad\xff\xfe": "bad\\xff\\xfe",
}


def hostile():
    """A model whose nodes have those names, and the names as they are shown."""
    # Protobuf refuses invalid UTF-8, so that goes in afterwards.
    names = [name.replace(b"\xff\xfe", b"@@").decode() for name in HOSTILE]
    data = network(names).SerializeToString().replace(b"bad@@", b"bad\xff\xfe")
    return data, [shown or name.decode() for name, shown in HOSTILE.items()]
