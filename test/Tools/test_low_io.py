"""--low-io: inputs and outputs that go low too."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from evaluator import LOW_TYPES, Evaluator, open_session
from harness import build, convert, list_casts, noise, relative_l2, tool
from onnx import TensorProto, numpy_helper

CACHE = ["--low-io", "past*", "--low-io", "present*"]
CODES = {"f16": TensorProto.FLOAT16, "bf16": TensorProto.BFLOAT16}


def make_decoder(rotary):
    """One attention layer with a cache; with `rotary`, its new keys come from f32."""
    turn = """position = Cast<to=1>(past_positions)  angle = Mul(position, rates)
        cos = Cos(angle)  sin = Sin(angle)  along = Mul(raw, cos)
        across = Mul(raw, sin)  k = Add(along, across)"""
    text = f"""g (float[1,n,8] x, int64[1,n,1] past_positions,
           float[1,p,8] past_key, float[1,p,8] past_value)
        => (float[1,n,8] logits,
            float[1,t,8] present_key, float[1,t,8] present_value) {{
        q = MatMul(x, W0)  raw = MatMul(x, W1)  v = MatMul(x, W2)
        {turn if rotary else "k = Identity(raw)"}
        present_key = Concat<axis=1>(past_key, k)
        present_value = Concat<axis=1>(past_value, v)
        keys = Transpose<perm=[0,2,1]>(present_key)  scores = MatMul(q, keys)
        weights = Softmax(scores)  mixed = MatMul(weights, present_value)
        logits = MatMul(mixed, W3) }}"""
    return build(text, **({"rates": noise(8)} if rotary else {}))


def get_types(model):
    borders = [*model.graph.input, *model.graph.output]
    return {value.name: value.type.tensor_type.elem_type for value in borders}


def convert_twice(folder, model, *args):
    result, said = convert(folder, model, *args)
    onnx.checker.check_model(result, full_check=True)
    tool("amp-opt", folder / "out.onnx", "-o", folder / "again.onnx", *args)
    assert onnx.load(folder / "again.onnx") == result
    return result, said


@pytest.mark.parametrize("dtype", ["f16", "bf16"])
@pytest.mark.parametrize("rotary", [False, True])
def test_no_cast_lies_on_a_decoders_cache_path(tmp_path, rotary, dtype):
    model = make_decoder(rotary)
    result, said = convert_twice(tmp_path, model, *CACHE, "--dtype", dtype)
    assert "warning" not in said
    cache = {"past_key", "past_value", "present_key", "present_value"}
    assert get_types(result) == get_types(model) | dict.fromkeys(cache, CODES[dtype])
    for cast in list_casts(result):
        assert not {*cast.input, *cast.output} & (cache | {"keys"})

    # Each model decodes three steps from its own cache, which starts empty.
    reference, evaluator = open_session(model, optimize=False), Evaluator(result)
    wide = dict.fromkeys(["past_key", "past_value"], np.zeros((1, 0, 8), np.float32))
    low = {name: array.astype(LOW_TYPES[dtype]) for name, array in wide.items()}
    for step in range(3):
        feeds = {"x": noise(1, 1, 8, seed=step), "past_positions": np.int64([[[step]]])}
        want, wide["past_key"], wide["past_value"] = reference.run(None, feeds | wide)
        got = evaluator.run(feeds | low)
        low = {"past_key": got["present_key"], "past_value": got["present_value"]}
        assert relative_l2(got["logits"], want) < {"f16": 1e-2, "bf16": 8e-2}[dtype]


@pytest.mark.parametrize("past", [0, 3])
def test_f32_samples_serve_low_inputs(tmp_path, monkeypatch, past):
    monkeypatch.chdir(tmp_path)
    model = make_decoder(rotary=False)
    feeds = {"x": noise(1, 2, 8), "past_positions": np.int64([[[0], [1]]])}
    feeds |= {"past_key": noise(1, past, 8), "past_value": noise(1, past, 8, seed=1)}
    np.savez("in.npz", **feeds)
    convert(Path(), model, *CACHE, "--calibrate", "in.npz", "--verify", "in.npz")
    inputs = ["--inputs", "in.npz", "--device", "cpu", "--threads", "1"]
    tool("amp-run", "in.onnx", "--amp", *CACHE, *inputs, "--output", "out.npz")
    got, want = np.load("out.npz"), open_session(model, optimize=False).run(None, feeds)
    assert got["present_key"].dtype == np.float16
    assert got["logits"].dtype == np.float32
    assert relative_l2(got["logits"], want[0]) < 1e-2


def test_wide_ops_shared_values_and_constants_at_the_border(tmp_path):
    text = """g (float[8,8] x, float[8,8] unused)
        => (float[8,8] y, float[8,8] z, float[8,8] x, float[8,8] W0)
        { y = Exp(x)  z = Add(y, W0) }"""
    model = build(text)
    result, _ = convert_twice(tmp_path, model, "--low-io", "[xyuW]*")
    assert get_types(result) == dict.fromkeys(get_types(model), CODES["f16"]) | {
        "z": TensorProto.FLOAT
    }
    x = noise(8, 8).astype(np.float16)
    y, z, same, weight = open_session(result, optimize=True).run(
        None, {"x": x, "unused": x}
    )
    assert relative_l2(y, np.exp(x.astype(np.float32))) < 1e-3
    assert relative_l2(z, np.exp(x.astype(np.float32)) + noise(8, 8)) < 1e-6
    assert np.array_equal(same, x)
    assert np.array_equal(weight, noise(8, 8).astype(np.float16))


@pytest.mark.parametrize(
    ("name", "warning"),
    [
        ("pastkey", "no input or output\n  help: the nearest name"),
        ("past_pos*", "matches no tensor of f32, f16 or bf16: 'past_positions'"),
    ],
)
def test_a_name_that_lowers_nothing_is_a_warning(tmp_path, name, warning):
    model = make_decoder(rotary=False)
    result, said = convert(tmp_path, model, "--low-io", name)
    assert warning in said
    assert get_types(result) == get_types(model)
    assert not result.metadata_props


@pytest.mark.parametrize(
    ("scale", "fault"), [(1, ""), (1e6, "overflow"), (1e-9, "vanish")]
)
def test_a_default_is_narrowed_or_refused(tmp_path, scale, fault):
    weight = noise(8, 8) * np.float32(scale)
    text = "g (float[8,8] x, float[8,8] W0) => (float[8,8] y) { y = MatMul(x, W0) }"
    if not fault:
        result, _ = convert_twice(tmp_path, build(text, W0=weight), "--low-io", "W0")
        default = numpy_helper.to_array(result.graph.initializer[0])
        assert default.tobytes() == weight.astype(np.float16).tobytes()
        return
    onnx.save(build(text, W0=weight), tmp_path / "m.onnx")
    said = tool("amp-opt", tmp_path / "m.onnx", "--low-io", "W0", status=1).stderr
    assert "the input 'W0' cannot be 'f16'" in said
    assert f"would {fault}" in said


@pytest.mark.parametrize(("offset", "warns"), [(1e5, True), (1e3, False)])
def test_an_output_that_cannot_fit_is_a_warning(tmp_path, offset, warns):
    text = "g (float[8] x) => (float[8] y) { s = Sigmoid(x)  y = Add(s, k) }"
    _, said = convert(tmp_path, build(text, k=np.float32(offset)), "--low-io", "y")
    assert ("the output 'y' does not fit 'f16'" in said) == warns
