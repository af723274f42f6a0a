"""Packs the GPU kit, and runs the unpacked copy as a GPU machine would."""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["AMP_BUILD_DIR"])
TOOLCHAIN = Path(os.environ["AMP_TOOLCHAIN"])
CHECKS = ["suite-eager", "suite-replay", "check-resnet50", "check-bert"]
# One stands for both: compiling takes most of its time.
TIMINGS = ["time-bert"]
# Nothing of the toolchain or the build.
BARE = {"PATH": os.defpath}


@pytest.fixture(scope="module")
def kit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kit") / "un packed é"
    archive = folder.parent / "kit.tar.xz"
    pack = ROOT / "tools/gpu-kit/pack.py"
    subprocess.run([TOOLCHAIN / "bin/python", pack, "-o", archive], check=True)
    assert archive.stat().st_size <= 50_000_000
    with tarfile.open(archive) as tar:
        tar.extractall(folder, filter="data")
    return folder / "amp-gpu-kit"


def run(kit, out, *arguments, **environment):
    """Returns the exit status, and the results by part and name."""
    done = subprocess.run(
        [sys.executable, kit / "run.py", "--small", "--out", out, *arguments],
        env=BARE | environment,
        cwd=out,
        check=False,
    )
    lines = (out / "results.jsonl").read_text().splitlines()
    results = [json.loads(line) for line in lines]
    return done.returncode, {(r["part"], r["name"]): r for r in results}


def failures(results):
    return {key: result["error"] for key, result in results.items() if not result["ok"]}


def test_the_tools_take_only_glibc_from_outside(kit):
    libraries = {file.name for file in (kit / "lib").iterdir()}
    assert "libamp.so" in libraries
    assert not any(name.startswith(("libamp-cu", "libamp-nv")) for name in libraries)
    for tool in ("amp-opt", "amp-run"):
        # Shows every folder that the loader tries, not only where it succeeds.
        trace = subprocess.run(
            [kit / "bin" / tool, "--help"],
            env={"LD_DEBUG": "libs"},
            capture_output=True,
            text=True,
            check=True,
        ).stderr
        assert f"calling init: {kit}/bin/../lib/libamp-stdc++" in trace
        assert str(TOOLCHAIN) not in trace and str(BUILD) not in trace


def test_the_inference_parts_pass_on_the_cpu(kit, tmp_path):
    status, results = run(kit, tmp_path, "--device=cpu", *TIMINGS, *CHECKS, "device")
    assert failures(results) == {}
    assert status == 0
    ended = [part for part, name in results if name == "end"]
    assert ended == ["device", *CHECKS, *TIMINGS]
    assert results["suite-replay", "total"]["passed"] == len(os.listdir(kit / "cases"))
    for part in ("check-resnet50", "check-bert"):
        # Far above f32's error, so the converted model did run low.
        assert 1e-5 < results[part, "f16 replay"]["relative_error"] < 1e-2
    contenders = ["amp-run f32", "amp-run tf32", "amp-run f16"]
    contenders += ["torch eager autocast", "torch.compile autocast"]
    for part in TIMINGS:
        assert all(results[part, name]["median_ms"] > 0 for name in contenders)


def test_the_speed_parts_resume_and_are_summarised(kit, tmp_path):
    def measure(*arguments):
        # The timing part's test compiles; here torch.compile changes nothing.
        words = ["--device=cpu", "--resume", *arguments, "summary"]
        return run(kit, tmp_path, *words, TORCHDYNAMO_DISABLE="1", OMP_NUM_THREADS="1")

    def read(name):
        return [json.loads(line) for line in (tmp_path / name).read_text().splitlines()]

    def list_timed():
        return [(r["name"], r["batch"]) for r in read("results.jsonl") if "batch" in r]

    status, results = measure("speed-gpt2")
    assert status == 1
    assert {part for part, _ in failures(results)} == {"summary"}
    goal = results["summary", "torch.compile default at batch 1"]
    assert goal["speedups"].keys() == {"gpt2"} and "no resnet50" in goal["error"]
    assert len(list_timed()) == 7
    assert [bool(line["steps"]) for line in read("profiles.jsonl")] == [True] * 4
    assert re.search(r"\| gpt2 \| 2 \| \d", (tmp_path / "summary.md").read_text())

    # As if the part had been stopped before its last timing.
    file = tmp_path / "results.jsonl"
    lines = file.read_text().splitlines(keepends=True)
    file.write_text("".join(lines[:6]))
    _, results = measure("speed-gpt2")
    assert len(list_timed()) == 7 and results["speed-gpt2", "end"]["ok"]
    _, results = measure("speed-gpt2", "speed-vit", "--budget=0")
    assert len(list_timed()) == 7 and ("speed-vit", "end") not in results


def train(kit, out, *parts):
    # Beside another suite, OpenMP's threads would spend a tiny step waiting.
    return run(kit, out, "--device=cpu", *parts, OMP_NUM_THREADS="1")


def test_training_is_timed_beside_autocast(kit, tmp_path):
    # One Inductor part stands for the four: each step takes it half a minute.
    parts = ["train-resnet50", "train-bert", "inductor-bert"]
    status, results = train(kit, tmp_path, *parts)
    assert failures(results) == {}
    assert status == 0
    ours = [(part, "amp_opt eager") for part in parts[:2]]
    for part, name in [*ours, ("inductor-bert", "amp_opt inductor")]:
        result = results[part, name]
        f32 = results[part.replace("inductor", "train"), "f32 eager"]
        assert f32["gradient_error"] < 1e-5 < result["gradient_error"]
        assert result["saved_bytes"] < f32["saved_bytes"]
        assert result["median_ms"] > 0 and result["loss_scale"] > 1
    for name, low in [("amp_opt", "f16"), ("autocast", "f16"), ("f32", "f32")]:
        attention = results["train-bert", f"{name} eager"]["attention"]
        assert attention == [f"flash_attention_for_cpu {low}"]


def test_a_training_step_that_is_left_unconverted_fails(kit, tmp_path):
    broken = tmp_path / "broken"
    shutil.copytree(kit, broken, ignore=shutil.ignore_patterns("lib"))
    (broken / "bin/amp-opt").write_text("#!/bin/sh\nkill $$\n")
    status, results = train(broken, tmp_path, "train-resnet50")
    assert status == 1
    assert "runs unconverted" in results["train-resnet50", "amp_opt eager"]["error"]
    assert results["train-resnet50", "autocast eager"]["ok"]


def on_the_double(kit, out, *parts, **environment):
    return run(
        kit,
        out,
        *parts,
        "--amp-run-arg=--embed-kernel-ir",
        AMP_CUDA_LIBRARY_PATH=str(BUILD / "test/cuda-double"),
        **environment,
    )


def test_the_checks_pass_on_the_cuda_double(kit, tmp_path):
    for part in CHECKS:
        log = tmp_path / f"{part}.log"
        status, results = on_the_double(kit, tmp_path, part, AMP_DOUBLE_LOG=str(log))
        assert failures(results) == {}
        assert status == 0
        assert ("cuGraphLaunch" in log.read_text()) == (part != "suite-eager")


def test_a_failed_capture_fails_the_replay_checks(kit, tmp_path):
    status, results = on_the_double(
        kit, tmp_path, "check-bert", AMP_DOUBLE_FAIL="cuStreamEndCapture"
    )
    assert status == 1
    assert results["check-bert", "f32 eager"]["ok"]
    assert "capture failed" in results["check-bert", "f32 replay"]["error"]


def test_wrong_values_fail_a_part_and_later_parts_still_run(kit, tmp_path):
    # This amp-run converts every model, so its f32 results are f16 results.
    status, results = run(
        kit,
        tmp_path,
        "check-resnet50",
        "check-bert",
        "--device=cpu",
        "--amp-run-arg=--amp",
    )
    assert status == 1
    for part in ("check-resnet50", "check-bert"):
        assert "over 0.0001" in results[part, "f32 eager"]["error"]
        assert results[part, "f16 eager"]["ok"]


def test_a_hung_part_is_stopped_at_the_deadline(kit, tmp_path):
    hung = tmp_path / "hung"
    shutil.copytree(kit, hung, ignore=shutil.ignore_patterns("lib"))
    (hung / "bin/amp-run").write_text("#!/bin/sh\nexec sleep 1000\n")
    status, results = run(hung, tmp_path, "suite-eager", "--device=cpu", "--deadline=1")
    assert status == 1
    assert "deadline" in results["suite-eager", "end"]["error"]


def test_cuda_libraries_are_found_in_wheels(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools/gpu-kit")
    from kit.context import KitError, find_wheel_folders

    toolkit, cudnn = tmp_path / "nvidia/cu13/lib", tmp_path / "nvidia/cudnn/lib"
    for file in (toolkit / "libcublasLt.so.13", cudnn / "libcudnn.so.9"):
        file.parent.mkdir(parents=True)
        file.touch()
    import_path = [str(tmp_path / "absent"), str(tmp_path)]
    with pytest.raises(KitError, match="libnvrtc.so.13.*nvidia-cuda-nvrtc"):
        find_wheel_folders(import_path)
    (toolkit / "libnvrtc.so.13").touch()
    assert find_wheel_folders(import_path) == [toolkit, cudnn]
