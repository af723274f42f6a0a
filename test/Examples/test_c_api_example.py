"""examples/c-api, built against the installed package."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from evaluator import open_session
from harness import list_casts, relative_l2, tool

MODEL = Path(__file__).resolve().parents[2] / "examples/classifier.onnx"
# The tests' PATH has the toolchain first.
GCC = shutil.which("gcc", path="/usr/bin:/usr/local/bin")


@pytest.fixture(scope="module", params=["clang", "gcc"])
def classify(request, build_example):
    options = ["-DCMAKE_C_FLAGS=-Wall -Wextra -Wpedantic -Werror"]
    if request.param == "gcc":
        if not GCC:
            pytest.skip("the system has no gcc")
        options.append(f"-DCMAKE_C_COMPILER={GCC}")
    return build_example("c-api", *options) / "classify"


def test_it_checks_converts_and_runs(classify, tmp_path):
    done = tool(classify, MODEL, tmp_path / "out.onnx")
    assert "no shape or type errors" in done.stderr
    assert "within the tolerance" in done.stderr
    assert list_casts(onnx.load(tmp_path / "out.onnx"))
    image = np.float32(np.arange(3 * 32 * 32) % 17 / 16).reshape(1, 3, 32, 32)
    reference = open_session(onnx.load(MODEL), optimize=False)
    [want] = reference.run(None, {"image": image})
    name, *scores = done.stdout.split()
    assert name == "log_probabilities:"
    assert relative_l2([np.float32(scores)], want) < 1e-3


def test_it_says_what_went_wrong(classify, tmp_path):
    done = tool(classify, tmp_path / "none.onnx", tmp_path / "out.onnx", status=1)
    assert "none.onnx: error: cannot read it" in done.stderr
