"""What makes plans fast, counted and not timed: steps, profiles and the cache."""

import json
import subprocess

import numpy as np
import onnx
import pytest
from builder import Graph
from cases import CASES, TOLERANCES, Case, write_case
from rewrite_cases import REWRITES
from runner import run_case

PROFILE = ["--inputs", "random", "--device", "cpu", "--profile"]


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def write(name, folder):
    write_case(name, CASES[name], folder)
    return folder / "model.onnx"


def profile(model):
    printed = run("amp-run", model, *PROFILE, "--json")
    return json.loads(printed)["steps"]


@pytest.mark.parametrize("name", REWRITES)
def test_the_steps_that_are_left(name, tmp_path):
    rewrite = REWRITES[name]
    model, plan = write(f"{name}_{rewrite.dtypes[-1]}", tmp_path), tmp_path / "a.plan"
    run("amp-opt", model, "--repair-only", "--target", "sm_80", "-o", plan)
    saved = json.loads((plan / "plan.json").read_text())["steps"]
    kinds = [" ".join(s["kind"] for s in steps) for steps in (profile(model), saved)]
    assert kinds == [rewrite.cpu, rewrite.cuda], kinds


@pytest.mark.parametrize("dtype", ["f32", "f16"])
def test_a_large_batch_is_convolved_in_parts(dtype, tmp_path):
    def build(g):
        x = g.x(6, 8, 80, 80)
        g("Add", g("Conv", x, g.weight(8, 8, 3, 3), g.weight(8), pads=[1] * 4), x)
        g("Add", g("Conv", x, g.weight(8, 8, 1, 1), g.weight(8)), x)

    write_case("parts", Case(build, dtype, TOLERANCES[dtype]), tmp_path)
    assert run_case("amp-run", tmp_path, ["--device", "cpu", "--threads", "1"]) is None


def test_a_kernel_writes_only_a_few_casts(tmp_path):
    g = Graph(0, np.float32, np.float32)
    x = g("Exp", g.x(8))
    for _ in range(600):
        g.cast(x, np.float16)
    model, plan = tmp_path / "model.onnx", tmp_path / "a.plan"
    onnx.save(g.model(), model)
    run("amp-opt", model, "--repair-only", "--exact", "--target", "sm_80", "-o", plan)


@pytest.mark.parametrize("pattern", ["scaled", "padded", "padded through"])
def test_shared_weights_stay_shared(pattern, tmp_path):
    g = Graph(0, np.float16, np.float16)
    weights = g.weight(60, 60, 3, 3)
    x, shared = g.x(1, 60, 2, 2), g.operand(weights)
    for _ in range(40):
        x = g("Conv", x, shared, pads=[1] * 4)
        x = g("Mul", x, 0.5) if pattern == "scaled" else x
        x = g("Tanh" if pattern == "padded through" else "Sin", x)
    model, plan = tmp_path / "model.onnx", tmp_path / "a.plan"
    onnx.save(g.model(), model)
    run("amp-opt", model, "--repair-only", "--target", "sm_80", "-o", plan)
    assert sum(file.stat().st_size for file in plan.iterdir()) < 8 * weights.nbytes
    timed = json.loads(run("amp-run", model, *PROFILE, "--bench", "--json"))
    assert timed["peak_bytes"] < 20 * weights.nbytes


def test_a_profile_counts_bytes_and_flops(tmp_path):
    g = Graph(0, np.float32, np.float32)
    rows = g("Gather", g.weight(1000, 16), g.ints(0, 1000, 4))
    g("Exp", g("MatMul", rows, g.weight(16, 8)))
    g.nodes[1].name = "\x1b[2Jproduct"
    onnx.save(g.model(), tmp_path / "model.onnx")
    steps = profile(tmp_path / "model.onnx")
    assert [(step["bytes"], step["flops"]) for step in steps] == [
        (4 * 8 + 2 * 4 * 16 * 4, 0),
        ((4 * 16 + 16 * 8 + 4 * 8) * 4, 2 * 4 * 16 * 8),
        (2 * 4 * 8 * 4, 4 * 8),
    ]
    table = run("amp-run", tmp_path / "model.onnx", *PROFILE)
    assert "product" in table.splitlines()[2]
    assert "\x1b" not in table


def test_kernels_are_compiled_once(tmp_path, monkeypatch):
    def run_with(cache):
        monkeypatch.setenv("AMP_CACHE_DIR", str(cache))
        assert run_case("amp-run", tmp_path, ["--device", "cpu"]) is None
        return {entry.name: entry.stat().st_ino for entry in cache.glob("*/*")}

    write("norms_written_out_f32", tmp_path)
    first = run_with(tmp_path / "cache")
    assert len(first) == 1
    moved = (tmp_path / "cache").rename(tmp_path / "moved")
    assert run_with(moved) == first

    (entry,) = moved.glob("*/*")
    whole = entry.read_bytes()
    entry.write_bytes(whole[:-200] + bytes(200))
    run_with(moved)
    assert entry.read_bytes() == whole

    write("norms_written_out_f16", tmp_path)
    assert len(run_with(moved)) == 2
    assert run_with(tmp_path / "model.onnx" / "no folder") == {}
