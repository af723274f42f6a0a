"""Every case on every back end that runs without a GPU."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from builder import Graph
from cases import CASES, write_cases
from runner import compare, run_case

DOUBLE = ["--device", "cuda", "--embed-kernel-ir", "--repeat", "3"]
BACKENDS = {
    "cpu": ["--device", "cpu"],
    "cpu-exact": ["--device", "cpu", "--exact"],
    "interpreter": ["--interpret", "--threads", "1"],
    "cuda": DOUBLE,
}


@pytest.fixture(scope="session")
def cases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    write_cases(folder)
    return folder


@pytest.fixture(autouse=True)
def cuda_double(monkeypatch):
    double = Path(os.environ["AMP_BUILD_DIR"], "test", "cuda-double")
    monkeypatch.setenv("AMP_CUDA_LIBRARY_PATH", str(double))
    monkeypatch.setenv("AMP_DOUBLE_SM", "80")


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", CASES)
def test_values(cases, name, backend):
    fault = run_case("amp-run", cases / name, BACKENDS[backend])
    if (name, backend) == ("undefined_in_onnx_f32", "interpreter"):
        assert "is out of range" in fault  # Only a plan clamps an index.
    else:
        assert fault is None, fault


@pytest.mark.parametrize("name", ["matmuls_bf16", "convolutions_bf16"])
def test_bf16_runs_on_a_gpu_without_it(cases, name, monkeypatch):
    monkeypatch.setenv("AMP_DOUBLE_SM", "75")
    fault = run_case("amp-run", cases / name, DOUBLE)
    assert fault is None, fault


def test_a_failed_capture_fails_the_case(cases, monkeypatch):
    monkeypatch.setenv("AMP_DOUBLE_FAIL", "cuGraphInstantiateWithFlags")
    assert "not as a CUDA Graph" in run_case("amp-run", cases / "matmuls_bf16", DOUBLE)


@pytest.mark.parametrize("target", ["sm_75", "sm_80", "sm_90"])
@pytest.mark.parametrize("name", CASES)
def test_ptx_assembles(cases, name, target, tmp_path):
    args = json.loads((cases / name / "case.json").read_text())["args"]
    conversion = args[1:] if "--amp" in args else ["--repair-only"]
    model, plan = cases / name / "model.onnx", tmp_path / "model.plan"
    run("amp-opt", model, "-o", plan, "--target", target, *conversion)
    ptx = plan / "kernels.ptx"
    steps = json.loads((plan / "plan.json").read_text())["steps"]
    if all(step["kind"] != "kernel" for step in steps):
        assert not ptx.read_text()
        return
    assert f".target {target}" in ptx.read_text()
    run("ptxas", f"-arch={target}", ptx, "-o", tmp_path / "kernels.cubin")


@pytest.mark.parametrize("backend", ["cpu", "cuda"])
@pytest.mark.parametrize(("mode", "expected"), [([], 300), (["--exact"], np.inf)])
def test_only_an_exact_plan_overflows_inside_a_step(backend, mode, expected, tmp_path):
    g = Graph(0, np.float16, np.float16)
    x = g.feed(g.reals([[300]]))
    chain = g("Div", g("Mul", x, x), x)
    epilogue = g("Add", g("MatMul", x, g.reals([[219]])), g.reals([-65408]))
    onnx.save(g.model(), tmp_path / "model.onnx")
    np.savez(tmp_path / "in.npz", **g.inputs)

    files = ["--inputs", tmp_path / "in.npz", "--output", tmp_path / "out.npz"]
    run("amp-run", tmp_path / "model.onnx", *files, *BACKENDS[backend], *mode)
    with np.load(tmp_path / "out.npz") as outputs:
        assert outputs[chain] == expected
        assert outputs[epilogue] == expected - 8


@pytest.mark.parametrize(
    ("actual", "complaint"),
    [
        (np.float32([[1, 100, np.inf]]), "shape"),
        (np.float16([1, 100, np.inf]), "type"),
        (np.float32([np.nan, 100, np.inf]), "is nan"),
        (np.float32([1, 100, -np.inf]), "is -inf"),
        (np.float32([1, 102, np.inf]), "off by 2"),
    ],
)
def test_the_judge_refuses_wrong_results(actual, complaint):
    assert complaint in compare(actual, np.float32([1, 100, np.inf]), 1e-2)
