"""Guards keep each hazard right with no data, and its matmuls low."""

import json

import numpy as np
import onnx
import pytest
from evaluator import Evaluator, open_session, walk
from harness import build, check_values, convert, convert_and_check, noise, relative_l2
from hazards import HAZARDS
from onnx import TensorProto, helper, numpy_helper

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def run_f32(model, feeds):
    return {"y": open_session(model, optimize=False).run(None, feeds)[0]}


def convert_bluntly(model):
    """Make every float f16 but the inputs and the output, and clamp the constants."""
    blunt = onnx.ModelProto()
    blunt.CopyFrom(model)
    graph = blunt.graph
    for tensor in graph.initializer:
        if tensor.data_type == TensorProto.FLOAT:
            narrow = numpy_helper.to_array(tensor).clip(-65504, 65504).astype("f2")
            tensor.CopyFrom(numpy_helper.from_array(narrow, tensor.name))

    def is_float(value):
        return value.type.tensor_type.elem_type == TensorProto.FLOAT

    renamed = {
        v.name: v.name + "16" for v in [*graph.input, *graph.output] if is_float(v)
    }
    for node in walk(graph):
        node.input[:] = [renamed.get(name, name) for name in node.input]
        node.output[:] = [renamed.get(name, name) for name in node.output]
        for attribute in node.attribute:
            if attribute.name == "to" and attribute.i == TensorProto.FLOAT:
                attribute.i = TensorProto.FLOAT16
            for value in filter(is_float, [*attribute.g.input, *attribute.g.output]):
                value.type.tensor_type.elem_type = TensorProto.FLOAT16
    for value in filter(is_float, graph.input):
        cast = helper.make_node("Cast", [value.name], [renamed[value.name]], to=10)
        graph.node.insert(0, cast)
    graph.node.append(helper.make_node("Cast", ["y16"], ["y"], to=1))
    return blunt


def assert_right_and_low(result, model, feeds, dtype="f16"):
    wide = check_values(result, run_f32(model, feeds), feeds, dtype)
    assert all(name.startswith("wide") for name in wide), wide


@pytest.mark.parametrize("name", HAZARDS)
def test_a_blunt_conversion_is_wrong(name):
    model, feeds = HAZARDS[name].make()
    got = Evaluator(convert_bluntly(model)).run(feeds)["y"]
    assert (
        not np.isfinite(got).all()
        or relative_l2(got, run_f32(model, feeds)["y"]) > 1e-2
    )


@pytest.mark.parametrize("dtype", ["f16", "bf16"])
@pytest.mark.parametrize("name", HAZARDS)
def test_the_guarded_conversion_is_right(name, dtype, tmp_path):
    model, feeds = HAZARDS[name].make()
    result, _ = convert_and_check(tmp_path, model, "--dtype", dtype)
    assert_right_and_low(result, model, feeds, dtype)


@pytest.mark.parametrize("name", [n for n, h in HAZARDS.items() if h.mendable])
def test_a_blunt_conversion_is_mended(name, tmp_path):
    model, feeds = HAZARDS[name].make()
    result, _ = convert_and_check(tmp_path, convert_bluntly(model))
    assert_right_and_low(result, model, feeds)


@pytest.mark.parametrize("name", HAZARDS)
def test_the_report_names_the_hazard(name, tmp_path):
    convert(tmp_path, HAZARDS[name].make()[0], "--report", tmp_path / "r.json")
    ops = json.loads((tmp_path / "r.json").read_text())["ops"]

    assert HAZARDS[name].kind in {op.get("hazard") for op in ops}


BLOCKS = {
    "residual": "{y}m = MatMul({x}, W0) {y}r = Relu({y}m) {y} = Add({x}, {y}r)",
    "gated": "{y}a = MatMul({x}, W0) {y}b = MatMul({x}, W1) {y}g = Mul({y}a, {y}b)"
    " {y} = Add({x}, {y}g)",
    "coupling": "{y}a = MatMul({x}, W0) {y}t = Tanh({y}a) {y}e = Exp({y}t)"
    " {y} = Mul({x}, {y}e)",
    "high gain": "{y} = MatMul({x}, strong)",
}


@pytest.mark.parametrize("block", BLOCKS)
def test_depth_alone_is_no_hazard(block, tmp_path):
    nodes = " ".join(BLOCKS[block].format(x=f"v{i}", y=f"v{i + 1}") for i in range(200))
    text = f"g (float[8,8] v0) => (float[8,8] v200) {{ {nodes} }}"
    convert(
        tmp_path, build(text, strong=noise(8, 8) * 20), "--report", tmp_path / "r.json"
    )
    summary = json.loads((tmp_path / "r.json").read_text())["summary"]
    assert summary["low_flops_share"] == 1


HARMLESS = {
    "masked maximum": "m = Where(keep, h, lowest) v = ReduceMax<axes=[0]>(m)",
    "additive mask, then a maximum": "i = Sub(one, x) b = Mul(i, lowest) m = Add(h, b)"
    " v = ReduceMax<axes=[0]>(m)",
    "masked relu": "m = Where(keep, h, lowest) v = Relu(m)",
    "scaled audio": "f = Cast<to=1>(pcm) v = Div(f, full)",
    "one-hot": "o = OneHot(ids, depth, bits) v = Cast<to=1>(o)",
}


@pytest.mark.parametrize("name", HARMLESS)
def test_no_false_alarm(name, tmp_path):
    inputs = "float[8,8] x, bool[8,8] keep, int16[8,8] pcm, int64[8] ids"
    nodes = f"h = MatMul(x, W0) {HARMLESS[name]} a = MatMul(v, W1) y = MatMul(a, W2)"
    model = build(
        f"g ({inputs}) => (float[?,8] y) {{ {nodes} }}",
        one=np.float32(1),
        lowest=np.float32(-1e9),
        full=np.float32(32768),
        depth=np.array(8),
        bits=np.array([0, 1]),
    )
    assert "100.0% of matmul" in convert(tmp_path, model)[1]


@pytest.mark.parametrize(
    "nodes",
    [
        "d = Sub(x, W0) c = Clip(d, eps) [end] y = Div(d, c)",
        "t = Transpose(x) n = ReduceL2<axes=[1]>(t) [end] y = Div(x, n)",
        "t = Transpose(x) m = ReduceMax<axes=[1]>(t) [end] y = Sub(x, m)",
    ],
)
def test_a_lookalike_of_a_norm_has_no_bounds(nodes, tmp_path):
    model = build(
        f"g (float[8,8] x) => (float[8,8] y) {{ {nodes} }}", eps=np.float32(1e-3)
    )
    convert(tmp_path, model, "--report", tmp_path / "r.json")
    last = json.loads((tmp_path / "r.json").read_text())["ops"][-1]
    assert (last["name"], last["bounds"]) == ("end", None)


@pytest.mark.parametrize(("width", "frames"), [(64, 5), (1, 4)])
def test_a_small_layer_that_gives_a_length_stays_wide(width, frames, tmp_path):
    model = build(
        """g (float[1,32] x) => (float[?,?] y) {
        d = MatMul(x, D)  c = Ceil(d)  s = ReduceSum<keepdims=0>(c)  n = Cast<to=7>(s)
        r = Range(zero, n, one)  rows = Mul(r, zero)
        h = MatMul(x, A)  y = Gather(h, rows) }""",
        D=np.full((32, 1), 0.12501, np.float32),
        A=noise(32, width),
        zero=np.int64(0),
        one=np.int64(1),
    )
    result, said = convert(tmp_path, model)
    # With half the FLOPs the layer goes low, where its weights round to 1/8.
    assert ("98.4%" if frames == 5 else "100.0%") in said
    assert len(run_f32(result, {"x": np.ones((1, 32), np.float32)})["y"]) == frames
