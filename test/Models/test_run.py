"""amp-run on pretrained models, against ONNX Runtime in f32. `-s` shows the errors."""

import os
from pathlib import Path

import numpy as np
import pytest
from harness import tool

from bench.accuracy.converters import CONVERTERS, get_conversion
from bench.accuracy.suite import get_recommended
from bench.arrays import load_arrays, measure_error, open_session, run_session
from bench.models.catalog import MODELS, get_export

DEVICES = Path(__file__).resolve().parents[1] / "Runtime/devices"
DOUBLE = Path(os.environ["AMP_BUILD_DIR"], "test/cuda-double")
TOLERANCES = {"f32": 1e-4, "f16": 1e-2}
SMALL_MODELS = ["resnet50", "minilm"]


def get_file(name, dtype):
    export = get_export(MODELS[name])
    if dtype == "f32":
        return export.file
    # DETR needs the search to come within the tolerance; see docs/results.md.
    converter = "search" if name == "detr" else get_recommended(MODELS[name])
    conversion = get_conversion(CONVERTERS[converter], export)
    assert not conversion.failure
    return conversion.file


@pytest.fixture
def check_run(request, tmp_path):
    def check(file, sample, want, dtype, *flags):
        output = tmp_path / "out.npz"
        done = tool("amp-run", file, "--inputs", sample, "--output", output, *flags)
        error = measure_error(load_arrays(output), want)
        print(f"\n{request.node.name}: {error:.1e}")
        assert error < TOLERANCES[dtype]
        return done

    return check


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize(
    ("name", "plan"),
    [(name, "fast") for name in MODELS] + [(name, "exact") for name in SMALL_MODELS],
)
def test_cpu(name, plan, dtype, check_run):
    export = get_export(MODELS[name])
    sample = export.samples[0]
    flags = ["--device", "cpu", *(["--exact"] if plan == "exact" else [])]
    want = export.load_expected(sample)
    check_run(get_file(name, dtype), sample, want, dtype, *flags)


@pytest.mark.parametrize("sm", [75, 80, 90])
@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("name", SMALL_MODELS)
def test_cuda_without_a_gpu(name, dtype, sm, check_run, tmp_path, monkeypatch):
    def compile_plan(feeds):
        plan = tmp_path / "model.plan"
        shapes = [
            f"--input-shape={key}={'x'.join(map(str, array.shape))}"
            for key, array in feeds.items()
        ]
        target = ["--target", f"sm_{sm}", "--embed-kernel-ir", "--repair-only"]
        tool("amp-opt", get_file(name, dtype), "-o", plan, *shapes, *target)
        cubin = tmp_path / "kernels.cubin"
        tool("ptxas", f"-arch=sm_{sm}", plan / "kernels.ptx", "-o", cubin)
        return plan

    export = get_export(MODELS[name])
    feeds = load_arrays(export.samples[-1])
    tool("amp-cudnn-check", compile_plan(feeds), DEVICES / f"sm{sm}.json")

    if name == "resnet50":  # The double is slow.
        feeds = {"image": feeds["image"][:1, :, 64:160, 64:160].copy()}
    np.savez(tmp_path / "in.npz", **feeds)
    want = run_session(open_session(export.file, optimize=True), feeds)
    monkeypatch.setenv("AMP_CUDA_LIBRARY_PATH", str(DOUBLE))
    monkeypatch.setenv("AMP_CUDA_TUNE", "0")
    monkeypatch.setenv("AMP_DOUBLE_SM", str(sm))
    monkeypatch.setenv("AMP_DOUBLE_LOG", str(tmp_path / "log"))
    plan = compile_plan(feeds)
    done = check_run(plan, tmp_path / "in.npz", want, dtype, "--repeat", "2")
    assert "cuda double:" not in done.stderr
    log = (tmp_path / "log").read_text()
    assert "cuGraphLaunch" in log
    assert f"cublasLtMatmul in={dtype}" in log
