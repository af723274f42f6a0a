"""--version and --devices."""

import os
import tomllib
from pathlib import Path

import pytest
from harness import tool

ROOT = Path(__file__).resolve().parents[2]
DOUBLE = f"{os.environ['AMP_BUILD_DIR']}/test/cuda-double"


def list_devices(folder, **variables):
    variables = os.environ | variables | {"AMP_CUDA_LIBRARY_PATH": str(folder)}
    lines = tool("amp-run", "--devices", env=variables).stdout.splitlines()
    return {part: text.strip() for part, text in (x.split(":", 1) for x in lines)}


@pytest.mark.parametrize("name", ["amp-opt", "amp-run"])
def test_the_version_is_the_projects(name):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    first, parts, _ = tool(name, "--version").stdout.splitlines()
    assert first == f"amp-opt {project['version']}"
    assert f"MLIR {tool('llvm-config', '--version').stdout.strip()}, ONNX 1." in parts


def test_a_gpu_is_listed_with_its_libraries():
    found = list_devices(DOUBLE, AMP_DOUBLE_SM="90")
    assert "thread" in found["cpu"]
    assert found["gpu 0"] == "CUDA double (sm_90)"
    assert found["driver"] == f"CUDA 13.0, {DOUBLE}/libcuda.so.1"
    assert found["cuDNN"].startswith("9.") and DOUBLE in found["cuDNN"]
    assert found["auto"] == "cuda, on CUDA double (sm_90)"


def test_an_old_gpu_is_listed_and_not_taken():
    found = list_devices(DOUBLE, AMP_DOUBLE_SM="70")
    assert found["gpu 0"] == "CUDA double (sm_70)"
    assert found["auto"].startswith("cpu, since the GPU is too old")


def test_each_missing_library_is_named(tmp_path):
    (tmp_path / "libcuda.so.1").symlink_to(f"{DOUBLE}/libcuda.so.1")
    found = list_devices(tmp_path)
    assert "pip install 'nvidia-cublas" in found["cuBLASLt"]
    assert "pip install nvidia-cudnn-cu13" in found["cuDNN"]
    assert found["auto"] == "cpu"


def test_it_is_not_taken_for_device():
    said = tool("amp-run", "model.onnx", "--devices", status=2).stderr
    assert "--device chooses" in said
