"""The tensorrt and onnxruntime-cuda presets."""

import json
from pathlib import Path

import amp_opt
import numpy as np
import onnx
import pytest
from harness import build, convert_and_check, noise, tool

CUDA, TENSORRT = "onnxruntime-cuda", "tensorrt"
NODES = {
    "Clip": "Clip(a)",
    "Conv": "Conv(a, F)",
    "ConvTranspose": "ConvTranspose(a, F)",
    "LeakyRelu": "LeakyRelu(a)",
    "MaxPool": "MaxPool<kernel_shape=[1,1]>(a)",
    "Mish": "Mish(a)",
    "CenterCropPad": "CenterCropPad(a, size)",
    "FusedConv": "com.microsoft.FusedConv(a, F)",
    "QuickGelu": "com.microsoft.QuickGelu(a)",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def build_around(op, opset=22):
    text = f"""g (float[1,8,8,8] x) => (float[1,8,8,8] y) {{ a = MatMul(x, W0)
    [op] b = {NODES[op]}  [last] y = MatMul(b, W1) }}"""
    weights = {
        "F": noise(8, 8, 1, 1),
        "size": np.int64([1, 8, 8, 8]),
    }
    return build(text, opset, 10, ', "com.microsoft" : 1', **weights)


def choose(model, *args):
    convert_and_check(Path(), model, "--report", "r.json", *args, loads=False)
    return {op["name"]: op for op in json.loads(Path("r.json").read_text())["ops"]}


@pytest.mark.parametrize(
    ("op", "opset", "dtype", "lacking"),
    [
        ("Conv", 22, "f16", []),
        ("Conv", 22, "bf16", []),
        ("Clip", 11, "f16", [CUDA]),
        ("Clip", 12, "f16", []),
        ("Clip", 13, "bf16", [CUDA]),
        ("ConvTranspose", 22, "f16", []),
        ("ConvTranspose", 22, "bf16", [CUDA]),
        ("LeakyRelu", 16, "bf16", [CUDA]),
        ("MaxPool", 22, "bf16", [CUDA]),
        ("Mish", 22, "f16", [CUDA]),
        ("Mish", 22, "bf16", [CUDA, TENSORRT]),
        ("CenterCropPad", 22, "f16", [CUDA, TENSORRT]),
        ("FusedConv", 22, "f16", [CUDA, TENSORRT]),
        ("QuickGelu", 22, "bf16", [TENSORRT]),
    ],
)
def test_only_what_the_runtime_lacks_stays_wide(op, opset, dtype, lacking):
    model = build_around(op, opset)
    assert choose(model, "--dtype", dtype)["op"]["type"] == dtype
    for preset in (CUDA, TENSORRT):
        ops = choose(model, "--dtype", dtype, "--policy", preset)
        assert ops["op"]["type"] == ("f32" if preset in lacking else dtype)
        assert ops["last"]["type"] == dtype


def test_the_reason_names_the_preset_and_a_flag_wins():
    model = build_around("Mish")
    reason = choose(model, "--policy", CUDA)["op"]["reason"]
    assert "the onnxruntime-cuda preset, which has no f16 form of it" in reason
    assert choose(model, "--policy", CUDA, "--infer", "Mish")["op"]["type"] == "f16"


def test_an_op_that_comes_low_is_widened():
    low, _ = convert_and_check(Path(), build_around("Mish"), loads=False)
    onnx.save(low, "low.onnx")
    ops = amp_opt.convert("low.onnx", policy=CUDA).ops
    assert [op.type for op in ops] == ["f16", "f32", "f16"]


def test_the_opset_is_not_raised_for_an_op_that_stays_wide():
    choose(build_around("ConvTranspose", 17), "--dtype", "bf16", "--policy", CUDA)
    assert onnx.load("out.onnx").opset_import[0].version == 17


def test_a_saved_policy_gives_the_same_model():
    onnx.save(build_around("MaxPool"), "m.onnx")
    amp_opt.convert("m.onnx", "a.onnx", dtype="bf16", policy=CUDA, save_policy="p.json")
    assert json.loads(Path("p.json").read_text())["unlist"] == ["MaxPool"]
    tool("amp-opt", "m.onnx", "-o", "b.onnx", "--policy", "p.json")
    assert Path("a.onnx").read_bytes() == Path("b.onnx").read_bytes()


def test_a_file_of_that_name_wins_and_a_folder_does_not():
    Path(TENSORRT).write_text('{"deny": ["Conv"]}')
    Path(CUDA).mkdir()
    assert choose(build_around("Conv"), "--policy", TENSORRT)["op"]["type"] == "f32"
    assert choose(build_around("Mish"), "--policy", CUDA)["op"]["type"] == "f32"


def test_a_wrong_name_lists_the_presets():
    onnx.save(build_around("Conv"), "m.onnx")
    said = tool("amp-opt", "m.onnx", "--policy", "trt", status=1).stderr
    assert "help: the presets are onnxruntime-cuda and tensorrt" in said


def test_they_are_for_onnx():
    Path("m.mlir").write_text('module attributes {amp.format = "torch"} {}')
    said = tool("amp-opt", "m.mlir", "--policy", TENSORRT, status=1).stderr
    assert "the preset 'tensorrt' is for ONNX models" in said
