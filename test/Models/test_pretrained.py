"""Pretrained models from Hugging Face, against ONNX Runtime. `-s` shows the errors."""

import json
import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
import timm
import torch
from evaluator import Evaluator, open_session
from harness import convert_and_check, relative_l2, tool
from huggingface_hub import hf_hub_download
from transformers import AutoTokenizer

DEVICES = Path(__file__).resolve().parents[1] / "Runtime/devices"
DOUBLE = Path(os.environ["AMP_BUILD_DIR"], "test/cuda-double")
TEXTS = [
    "Mixed precision halves the bytes that a model moves, and keeps its sums in f32.",
    "This one is short, and so is padded.",
]
TOLERANCES = {"f32": 1e-4, "f16": 1e-2}


def get_resnet50(folder):
    """Return the model's file, an input, and a smaller one for the double."""
    network = timm.create_model("resnet50.a1_in1k", pretrained=True).eval()
    image = torch.randn(2, 3, 224, 224, generator=torch.Generator().manual_seed(0))
    free = torch.export.Dim.AUTO
    path = folder / "resnet50.onnx"
    shapes = ({0: free, 2: free, 3: free},)
    torch.onnx.export(
        network, (image,), path, input_names=["x"], dynamic_shapes=shapes, verbose=False
    )
    return path, {"x": image.numpy()}, {"x": image[:1, :, :96, :96].numpy()}


def get_minilm(folder):
    name = "Xenova/all-MiniLM-L6-v2"
    tokens = AutoTokenizer.from_pretrained(name)(
        TEXTS, padding=True, return_tensors="np", return_token_type_ids=True
    )
    return Path(hf_hub_download(name, "onnx/model.onnx")), dict(tokens), dict(tokens)


@pytest.fixture(
    scope="module", params=[get_resnet50, get_minilm], ids=["resnet50", "minilm"]
)
def model(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    source, full, small = request.param(folder)
    low, report = folder / "low.onnx", folder / "report.json"
    tool("amp-opt", source, "-o", low, "--report", report)
    session = open_session(onnx.load(source), optimize=True)

    def make_sample(name, feeds):
        np.savez(folder / name, **feeds)
        names = [output.name for output in session.get_outputs()]
        want = dict(zip(names, session.run(None, feeds), strict=True))
        return SimpleNamespace(path=folder / name, feeds=feeds, want=want)

    return SimpleNamespace(
        files={"f32": source, "f16": low},
        summary=json.loads(report.read_text())["summary"],
        full=make_sample("full.npz", full),
        small=make_sample("small.npz", small),
    )


def check(got, sample, dtype, label):
    error = max(relative_l2(got[name], want) for name, want in sample.want.items())
    print(f"\n{label}: {error:.1e}")
    assert error < TOLERANCES[dtype]


def test_conversion(model, request, tmp_path):
    print(f"\n{model.summary}")
    assert model.summary["low_flops_share"] >= 0.99
    onnx.checker.check_model(model.files["f16"], full_check=True)
    result, _ = convert_and_check(tmp_path, onnx.load(model.files["f32"]))
    check(Evaluator(result).run(model.full.feeds), model.full, "f16", request.node.name)


@pytest.mark.parametrize("mode", [[], ["--exact"]], ids=["fast", "exact"])
@pytest.mark.parametrize("dtype", TOLERANCES)
def test_cpu(model, dtype, mode, request, tmp_path):
    files = ["--inputs", model.full.path, "--output", tmp_path / "out.npz"]
    tool("amp-run", model.files[dtype], *files, "--device", "cpu", *mode)
    check(np.load(tmp_path / "out.npz"), model.full, dtype, request.node.name)


@pytest.mark.parametrize("sm", [75, 80, 90])
@pytest.mark.parametrize("dtype", TOLERANCES)
def test_cuda_without_a_gpu(model, dtype, sm, request, tmp_path, monkeypatch):
    def compile_plan(sample):
        plan = tmp_path / "model.plan"
        shapes = [
            f"--input-shape={name}={'x'.join(map(str, array.shape))}"
            for name, array in sample.feeds.items()
        ]
        target = ["--target", f"sm_{sm}", "--embed-kernel-ir", "--repair-only"]
        tool("amp-opt", model.files[dtype], "-o", plan, *shapes, *target)
        tool(
            "ptxas",
            f"-arch=sm_{sm}",
            plan / "kernels.ptx",
            "-o",
            tmp_path / "kernels.cubin",
        )
        return plan

    tool("amp-cudnn-check", compile_plan(model.full), DEVICES / f"sm{sm}.json")

    monkeypatch.setenv("AMP_CUDA_LIBRARY_PATH", str(DOUBLE))
    monkeypatch.setenv("AMP_DOUBLE_SM", str(sm))
    monkeypatch.setenv("AMP_DOUBLE_LOG", str(tmp_path / "log"))
    files = ["--inputs", model.small.path, "--output", tmp_path / "out.npz"]
    done = tool("amp-run", compile_plan(model.small), *files, "--repeat", "2")
    assert "cuda double:" not in done.stderr
    log = (tmp_path / "log").read_text()
    assert "cuGraphLaunch" in log
    assert f"cublasLtMatmul in={dtype}" in log
    check(np.load(tmp_path / "out.npz"), model.small, dtype, request.node.name)
