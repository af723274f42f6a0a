"""Separate handles on separate threads: their results, and ThreadSanitizer's word."""

import functools
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import build, noise, relative_l2, tool

HERE = Path(__file__).parent
# Its seeds are TensorFlow's and PyTorch's files, made without either.
sys.path.append(str(HERE.parent / "Fuzz"))

from fuzz_seeds import graphdef as tf  # noqa: E402
from fuzz_seeds import pt2  # noqa: E402
from fuzz_seeds.parts import to_bytes  # noqa: E402

BUILD = Path(os.environ["AMP_BUILD_DIR"])
SANITIZED = "threads-tsan-all" if os.environ.get("AMP_TSAN_ALL") else "threads-tsan"
RACE_STATUS = 66
# Nothing is suppressed by name. But TSan would see each memcpy and malloc in protobuf,
# libzip and LLVM, and not the locks and guards around them. So it judges only the loads
# and stores of instrumented code.
TSAN_OPTIONS = f"exitcode={RACE_STATUS} ignore_interceptors_accesses=1"
W0 = noise(8, 8)


@functools.cache
def build_program(name):
    subprocess.run([HERE.parents[1] / "dev", "build", name], check=True)
    # TSan fails to start where the kernel spreads addresses widely.
    fixed = ["setarch", "-R"]
    may_fix = subprocess.run([*fixed, "true"], capture_output=True).returncode == 0
    return [*fixed * may_fix, BUILD / "test/races" / name]


def run(name, *arguments, status=0, team=1):
    variables = {
        "TSAN_OPTIONS": TSAN_OPTIONS,
        "AMP_CACHE_DIR": "cache",
        "AMP_CUDA_LIBRARY_PATH": str(BUILD / "test/cuda-double"),
        "OMP_NUM_THREADS": str(team),
    }
    command = [*build_program(name), *arguments]
    return tool(*command, status=status, env=os.environ | variables).stderr


@pytest.fixture
def models(tmp_path, monkeypatch):
    """By file, each model's input and what it computes."""
    monkeypatch.chdir(tmp_path)
    text = "g (float[8,8] x) => (float[8,8] y) { a = MatMul(x, W0)  y = Softsign(a) }"
    onnx.save(build(text), "m.onnx")

    nodes = [tf.placeholder("x", (8, 8)), tf.floats("a", "MatMul", "x", "x")]
    graph = tf.graph([*nodes, tf.floats("y", "Tanh", "a")])
    Path("m.pb").write_bytes(graph.SerializeToString())

    g, square = pt2.Graph(), pt2.T((8, 8))
    x = g.add_input(square)
    [product] = g.call("mm", {"self": x, "mat2": x}, [square])
    program = g.finish(g.call("sigmoid", {"self": product}, [square]))
    with zipfile.ZipFile("m.pt2", "w") as archive:
        for entry, content in program.items():
            archive.writestr(f"model/{entry}", to_bytes(content))
    return {
        "m.onnx": ("x", lambda x: x @ W0 / (1 + abs(x @ W0))),
        "m.pb": ("x", lambda x: np.tanh(x @ x)),
        "m.pt2": ("v0", lambda x: 1 / (1 + np.exp(-x @ x))),
    }


def work(name, models, device, team):
    options = {"device": device, "threads": team, "embed_kernel_ir": True}
    pairs = [word for file, (feed, _) in models.items() for word in (feed, file)]
    assert not run(name, json.dumps(options), *pairs, team=team)
    for file, (_, compute) in models.items():
        for thread in range(4):
            x = (np.arange(64).reshape(8, 8) % 7 - thread) / 4
            got = np.fromfile(f"{thread}-{file}.f32", np.float32).reshape(8, 8)
            assert relative_l2(got, compute(x)) < 2e-3
        assert len({path.read_bytes() for path in Path().glob(f"?-{file}")}) == 1
    assert list(Path("cache").glob("*/amp-*"))
    assert not list(Path().glob(".amp-*"))


def test_threads_that_each_have_a_team(models):
    work("threads-plain", models, "cpu", team=2)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_no_race_with_a_cold_cache_or_a_warm_one(models, device):
    # TSan cannot see how libgomp orders a team's work.
    for _ in range(2):
        work(SANITIZED, models, device, team=1)


def test_a_race_in_the_library_would_be_caught():
    said = run(SANITIZED, status=RACE_STATUS)
    assert "data race" in said
    assert "#0 ampSessionOpen" in said
