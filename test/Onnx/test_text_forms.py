"""ONNX's text forms, judged by the onnx package's own readers."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import build, noise, tool
from onnx import helper, numpy_helper
from scratch import in_a_folder_of_its_own  # noqa: F401

pytestmark = pytest.mark.filterwarnings("ignore:The onnxtxt format is experimental")
FORMS = ["onnxtxt", "txtpb", "textproto", "pbtxt", "json"]
TEXT = """g (float[8,8] x) => (float[8,8] y) <int64[2] s = {-1, 8}> {
    a = MatMul(x, W0)  b = LeakyRelu<alpha = 0.123456789>(a)
    k = Constant<value = float[1] {0.7}>()  c = Mul(b, k)  y = Reshape(c, s) }"""


def meaning(path):
    """The model, with all its tensors stored in one way."""
    model = onnx.load(path)
    values = [
        a.t for node in model.graph.node for a in node.attribute if a.HasField("t")
    ]
    for tensor in [*model.graph.initializer, *values]:
        tensor.CopyFrom(
            numpy_helper.from_array(numpy_helper.to_array(tensor), tensor.name)
        )
    nodes = [
        (n.name, n.op_type, list(n.input), list(n.output), list(n.attribute))
        for n in model.graph.node
    ]
    return nodes, list(model.graph.initializer), list(model.graph.output)


@pytest.mark.parametrize("dtype", ["f16", "bf16"])
@pytest.mark.parametrize("form", FORMS)
def test_text_converts_as_the_binary_does(form, dtype):
    onnx.save(build(TEXT), f"in.{form}")
    onnx.save(onnx.load(f"in.{form}"), "in.onnx")
    tool("amp-opt", "in.onnx", "-o", "want.onnx", "--dtype", dtype)
    for output in (f"out.{form}", "out.onnx"):
        tool("amp-opt", f"in.{form}", "-o", output, "--dtype", dtype)
        assert meaning(output) == meaning("want.onnx")
    tool("amp-opt", f"in.{form}", "-o", "plain", "--dtype", dtype)
    assert Path("plain").read_bytes() == Path(f"out.{form}").read_bytes()


@pytest.mark.parametrize("form", ["onnxtxt", "txtpb", "json"])
def test_text_keeps_every_digit_of_every_type(form):
    kinds = [np.float64, np.float32, np.int8, np.uint8, np.int16, np.uint64, np.bool_]
    spare = {
        f"K{i}": (100 * abs(noise(5))).astype(kind) for i, kind in enumerate(kinds)
    }
    model = build(TEXT, **spare, N=np.int8([-128, -1]), E=np.float32([]))
    helper.set_model_props(model, {"note": '["amp.elements": "0"]'})
    onnx.save(model, "in.onnx")
    for output in (f"out.{form}", "want.onnx"):
        tool("amp-opt", "in.onnx", "-o", output)
    assert meaning(f"out.{form}") == meaning("want.onnx")
    assert onnx.load(f"out.{form}").metadata_props == model.metadata_props


def test_what_onnxs_own_printer_gets_wrong_comes_out_valid():
    model = build(TEXT.replace("0.123456789", "1.0"))
    onnx.save(model, "in.onnxtxt")
    model.graph.node[2].attribute[0].t.name = "/a/k"
    onnx.save(model, "in.onnx")
    for source, output in [("in.onnx", "out.onnxtxt"), ("in.onnxtxt", "out.onnx")]:
        tool("amp-opt", source, "-o", output)
        onnx.checker.check_model(onnx.load(output), full_check=True)


def test_what_onnxs_syntax_cannot_hold_is_refused():
    model = build(TEXT)
    model.graph.quantization_annotation.add(tensor_name="a")
    onnx.save(model, "in.onnx")
    said = tool("amp-opt", "in.onnx", "-o", "out.onnxtxt", status=1).stderr
    assert "quantization annotations" in said and not Path("out.onnxtxt").exists()


def test_a_binary_model_may_have_any_name():
    Path("in.json").write_bytes(build(TEXT).SerializeToString())
    tool("amp-opt", "in.json", "-o", "out")
    assert onnx.load("out").graph.initializer[1].data_type == onnx.TensorProto.FLOAT16


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("m.onnxtxt", "<ir_version: 8> g (float x) => (float y) { y = }", "line: 1"),
        ("m.onnxtxt", "g (" + "seq(" * 100_000, "nest too deeply"),
        ("m.onnxtxt", "g () => () <float a = {1e999}> {}", "number"),
        ("m.txtpb", "ir_version: 8\ngrph {}", "line 2"),
        ("m.txtpb", "graph { node { attribute { g {" * 10_000, "not an ONNX model"),
        ("m.json", '{"hidden_size": 768}', "hidden_size"),
        ("m.json", "{}", "no graph"),
        ("m.json", "<!DOCTYPE html>", "HTML"),
        ("m.onnx", "ir_version: 8\ngraph {}", "name it .onnxtxt, .txtpb or .json"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_text_is_refused_with_its_cause(name, text, cause):
    Path(name).write_text(text)
    said = tool("amp-opt", name, "-o", "out.onnx", status=1).stderr
    assert said.startswith(name) and cause in said
