"""The verdicts of the CPU's timings and of the GPU kit's, from made-up times."""

import importlib
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import build, noise

from bench.models.catalog import Export
from bench.performance import catalog, contenders, speed, startup
from bench.performance.contenders import PEER, Trial

ROOT = Path(__file__).resolve().parents[2]


def list_misses(verdicts):
    return [verdict.limit for verdict in verdicts if not verdict.holds]


def make_case(f32=1.0, f16=1.0, error=0.0):
    trial = Trial(Path(), Path(), 1, {"f32": error, "f16": error})
    usual = {PEER: 10, "f32": 10 * f32, "f16": 10 * f32 * f16}
    return speed.Case("M", 1, trial, [usual, usual | {"f32": 1000}, usual])


@pytest.mark.parametrize(
    ("cases", "misses"),
    [
        ([make_case(1.4, 1.25), make_case(0.8)], []),
        ([make_case(1.2)], ["at most 1.1"]),
        ([make_case(1.6), make_case(0.5)], ["above 1.5"]),
        ([make_case(f16=1.4), make_case()], ["above 1.3"]),
        ([make_case(f16=1.4)], ["at most 1.3", "above 1.3"]),
        ([make_case(), make_case(error=1e-3)], ["f32 outputs"]),
    ],
)
def test_the_limits_on_the_cpu(cases, misses):
    found = list_misses(speed.judge(cases))
    assert all(word in limit for word, limit in zip(misses, found, strict=True))


def test_the_limits_on_starting():
    seconds = {("f32", "cold"): 10, ("f32", "from the cache"): 1.9}
    seconds |= {("f16", "cold"): 9.9, ("f16", "from the cache"): 2}
    assert list_misses(startup.judge(seconds)) == [
        "f32 is ready in under 10 s cold",
        "f16 is ready in under 2 s from the cache",
    ]


def test_a_wrong_answer_is_found(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    text = "g (float[4,8] x) => (float[4,8] y) { y = MatMul(x, W0) }"
    onnx.save(build(text), tmp_path / "m.onnx")
    trial = Trial(tmp_path / "m.onnx", tmp_path / "trial", 1)
    trial.set_inputs({"x": noise(4, 8)})
    for contender in (PEER, "f32", "f16"):
        assert trial.run(contender, True, tmp_path / "cache")["median_ms"] > 0
    assert list_misses(contenders.judge_outputs([trial.errors])) == []
    onnx.save(build(text.replace("W0", "W1")), trial.model)
    trial.run("f16", False, tmp_path / "cache")
    (miss,) = list_misses(contenders.judge_outputs([trial.errors]))
    assert "f16" in miss


def test_texts_are_stretched_with_their_share_of_padding(tmp_path):
    (tmp_path / "samples").mkdir()
    ids = np.array([[1, 2, 3, 4], [5, 6, 0, 0]])
    np.savez(tmp_path / "samples/0.npz", ids=ids, attention_mask=np.sign(ids))
    inputs = catalog.make_inputs(Export(tmp_path, ""), 3)
    assert inputs["ids"].shape == (3, 128) and inputs["ids"].all()
    assert inputs["attention_mask"].sum(1).tolist() == [128, 64, 128]


@pytest.fixture
def kit(monkeypatch):
    """Imports a module of the kit. These need no PyTorch."""
    monkeypatch.syspath_prepend(ROOT / "tools/gpu-kit")
    return lambda name: importlib.import_module(f"kit.{name}")


def test_the_kit_has_the_models_and_batches_that_are_counted(kit):
    counted = {name: subject.gpu_batch for name, subject in catalog.SUBJECTS.items()}
    assert counted == kit("lineup").FULL_BATCHES


@pytest.mark.parametrize(
    ("name", "batch", "median_ms", "error", "missed"),
    [
        ("torch.compile default", 1, 1.0, None, []),
        ("torch.compile autocast", 1, 0.01, None, []),
        ("amp-run tf32", 64, 0.2, None, ["amp-run tf32 at full batch"]),
        ("torch.compile autocast", 64, 0.01, None, ["torch.compile autocast at full"]),
        ("torch.compile default", 1, 0.2, None, ["torch.compile default at batch 1"]),
        ("amp-run f16", 1, 1.0, "wrong outputs", ["torch.compile default at batch 1"]),
    ],
)
def test_the_kits_summary(kit, tmp_path, name, batch, median_ms, error, missed):
    def open_results(part):
        return kit("results").Results(tmp_path, part, "cuda", False)

    for model in kit("lineup").FULL_BATCHES:
        for contender, size in kit("lineup").list_entries(model, False):
            time = 1.0 if contender == "amp-run f16" else 2.0
            open_results(f"speed-{model}").record(contender, batch=size, median_ms=time)
    open_results("speed-bert").record(name, error, batch=batch, median_ms=median_ms)
    results = open_results("summary")
    text = kit("summary").summarize(results)
    failed = [r["name"] for r in results.read() if "least" in r and not r["ok"]]
    assert all(goal.startswith(word) for word, goal in zip(missed, failed, strict=True))
    assert text.count("| holds |") == 3 - len(missed)
