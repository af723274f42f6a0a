"""examples/plan-runner, on the CUDA double."""

import json
import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from evaluator import open_session
from harness import noise, relative_l2, tool

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/classifier.onnx"
DOUBLE = {"AMP_CUDA_LIBRARY_PATH": f"{os.environ['AMP_BUILD_DIR']}/test/cuda-double"}
IMAGE = noise(2, 3, 32, 32)


@pytest.fixture(scope="module")
def runner(build_example):
    return build_example("plan-runner") / "plan-runner"


@pytest.fixture
def plan(prefix, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    IMAGE.tofile("in.bin")
    flags = ["--target=sm_80", "--input-shape=image=2x3x32x32", "--embed-kernel-ir"]
    tool(prefix / "bin/amp-opt", EXAMPLE, "-o", "model.plan", *flags)
    return Path("model.plan")


def test_it_gives_the_models_result(runner, plan):
    assert 'input "image": f32 2x3x32x32' in tool(runner, plan, env={}).stdout
    assert tool(runner, plan, "in.bin", "out.bin", env=DOUBLE).stderr == ""
    (want,) = open_session(onnx.load(EXAMPLE), optimize=False).run(
        None, {"image": IMAGE}
    )
    got = np.fromfile("out.bin", np.float32).reshape(want.shape)
    assert 1e-6 < relative_l2(got, want) < 1e-3


def test_it_holds_no_compiler(runner):
    contents = tool("llvm-nm", "-C", runner).stdout + tool("ldd", runner).stdout
    assert "amp::rt::loadPlan" in contents
    for part in ("mlir::", "llvm::", "libLLVM", "protobuf", "libamp.so", "libcu"):
        assert part not in contents


def flip(data):
    return data[:-9] + bytes([data[-9] ^ 1]) + data[-8:]


def halve(data):
    return data[: len(data) // 2]


def rescale(data):
    return data.replace(b'"alpha": 1.0', b'"alpha": 3.0')


def deepen(data):
    return b'{"x":' + b"[" * 10**6 + b"]" * 10**6 + b"," + data[1:]


def renumber(data):
    return json.dumps(json.loads(data) | {"version": 2}).encode()


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("weights.safetensors", flip, "checksum"),
        ("weights.safetensors", halve, "truncated"),
        ("kernels.ptx", flip, "checksum"),
        ("kernels.ptx", halve, "checksum"),
        ("plan.json", rescale, "checksum"),
        ("plan.json", deepen, "checksum"),
        ("plan.json", halve, "parse error"),
        ("plan.json", renumber, "reads version 1; upgrade amp-opt"),
    ],
)
def test_a_damaged_or_newer_plan_is_refused(runner, plan, name, change, cause):
    (plan / name).write_bytes(change((plan / name).read_bytes()))
    said = tool(runner, plan, "in.bin", "out.bin", env=DOUBLE, status=1).stderr
    assert name in said and cause in said
    assert not Path("out.bin").exists()


def test_a_plan_without_checksums_runs(runner, plan):
    fields = json.loads((plan / "plan.json").read_text())
    del fields["crc32"]
    (plan / "plan.json").write_text(json.dumps(fields))
    tool(runner, plan, "in.bin", "out.bin", env=DOUBLE)
    assert Path("out.bin").stat().st_size == 2 * 10 * 4


def test_an_input_of_another_size_is_refused(runner, plan):
    IMAGE[0].tofile("in.bin")
    said = tool(runner, plan, "in.bin", "out.bin", env=DOUBLE, status=1).stderr
    assert "cannot read 'in.bin' as f32 2x3x32x32" in said
