"""The ways to give samples to --calibrate and --verify, and what is wrong with some."""

import json
import os
import pty
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import build, noise, tool

ONE = "g (float[N,8] x) => (float[N,8] y) { [project] y = MatMul(x, W0) }"
TWO = """g (float[N,8] x, int64[N] ids) => (float[N,8] y) {
  [lookup] rows = Gather(W1, ids)
  [project] p = MatMul(x, W0)
  y = Add(p, rows) }"""
X = noise(8, 8, seed=5)[:3]
IDS = np.array([0, 7, 2])
FLAGS = ["--calibrate", "--verify"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(build(ONE), "one.onnx")
    onnx.save(build(TWO), "two.onnx")


def measure(model, *sources):
    """Calibrate; return the calibration, and the range that `project` had."""
    flags = [word for source in sources for word in ("--calibrate", source)]
    report = json.loads(tool("amp-opt", model, *flags, "--report", "-").stdout)
    (op,) = (op for op in report["ops"] if op["name"] == "project")
    return report["calibration"], op["measured"]


def span(*arrays):
    products = np.concatenate(arrays) @ noise(8, 8)
    return pytest.approx([products.min(), products.max()], rel=1e-5)


def refuse(flag, *sources, model="two.onnx"):
    flags = [word for source in sources for word in (flag, source)]
    said = tool("amp-opt", model, "-o", "out.onnx", *flags, status=1).stderr
    assert not Path("out.onnx").exists()
    return said


@pytest.mark.parametrize(
    "array",
    [X, np.asfortranarray(X), X.astype(">f4"), X.astype("f8"), X.astype(">f8", "F")],
    ids=["plain", "fortran", "big-endian", "float64", "all"],
)
@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_any_layout_gives_the_same_values(array, save):
    save("s.npz", x=array, ids=IDS.astype(">i4"))
    assert measure("two.onnx", "s.npz")[1] == span(X)


def test_a_folder_of_archives_with_differing_and_empty_shapes():
    Path("set").mkdir()
    arrays = [noise(8, 8, seed=n)[:n] * n for n in (0, 1, 5, 2)]
    for index, array in enumerate(arrays):
        np.savez(f"set/{index}.npz", x=array, ids=np.zeros(len(array), int))
    Path("set/notes.txt").write_text("not a sample")
    calibration, seen = measure("two.onnx", "set")
    assert (calibration["samples"], calibration["synthetic"]) == (4, False)
    assert seen == span(*arrays)
    assert "on 4 samples" in tool("amp-opt", "two.onnx", "--verify", "set").stderr


def test_only_empty_tensors():
    np.savez("s.npz", x=X[:0])
    flags = ["--calibrate", "s.npz", "--verify", "s.npz", "--tolerance", "1e-6"]
    assert "error 0.00e+00" in tool("amp-opt", "one.onnx", *flags).stderr


def test_single_arrays_pair_up():
    Path("set").mkdir()
    np.save("set/a.npy", X)
    np.save("set/b.npy", -3 * X)
    np.save("ids.npy", IDS)
    np.savez("x.npz", x=X)
    for model, sources in [
        ("one.onnx", ["set"]),
        ("one.onnx", ["x.npz", "x=set/b.npy"]),
        ("two.onnx", ["x=set", "ids.npy"]),
        ("two.onnx", ["x=set/a.npy", "ids=ids.npy", "x=set/b.npy", "ids=ids.npy"]),
    ]:
        calibration, seen = measure(model, *sources)
        assert (calibration["samples"], seen) == (2, span(X, -3 * X))
    assert measure("two.onnx", "x.npz", "ids.npy")[0]["samples"] == 1
    said = refuse("--calibrate", "x=set", "x=set/a.npy", "ids.npy", "ids.npy")
    assert "'ids' is given 2 times for 3 samples" in said


def test_random_is_seeded_and_labelled():
    first, second = measure("two.onnx", "random"), measure("two.onnx", "random")
    assert first == second
    assert first[0]["synthetic"]
    for flag in FLAGS:
        assert "synthetic" in tool("amp-opt", "two.onnx", flag, "random").stderr


def test_an_input_with_a_default_may_be_left_out():
    text = ONE.replace("x)", "x, float[8,8] W0)", 1)
    onnx.save(build(text), "default.onnx")
    np.savez("a.npz", x=X)
    np.savez("b.npz", x=X, W0=2 * noise(8, 8))
    np.savez("c.npz", x=X, W0="cat")
    assert "'W0': its dtype" in refuse("--calibrate", "c.npz", model="default.onnx")
    assert measure("default.onnx", "a.npz")[1] == span(X)
    assert measure("default.onnx", "b.npz")[1] == span(2 * X)


def test_a_plan_is_calibrated_on_other_lengths_than_its_own():
    Path("set").mkdir()
    np.savez("set/a.npz", x=X[:2])
    np.savez("set/b.npz", x=1e6 * X)
    flags = ["-o", "one.plan", "--target", "sm_90", "--input-shape", "x=1x8"]
    flags += ["--calibrate", "set", "--tolerance", "1e-5", "--verify", "set"]
    report = json.loads(tool("amp-opt", "one.onnx", *flags, "--report", "-").stdout)
    (op,) = (op for op in report["ops"] if op["name"] == "project")
    assert (op["type"], op["measured"]) == ("f32", span(X[:2], 1e6 * X))
    (port,) = json.loads(Path("one.plan/plan.json").read_text())["inputs"]
    assert port["dims"] == [1, 8]
    np.savez("set/c.npz", x=X.T)
    said = tool("amp-opt", "one.onnx", *flags, status=1).stderr
    assert "'x' must be ?x8, but is 8x3" in said


def test_ops_that_no_sample_reaches_are_warned_of():
    text = """g (float[N,8] x, bool c) => (float[N,8] y) {
      y = If(c) <then_branch = a () => (float[N,8] p) { p = Identity(x) },
        else_branch = b () => (float[N,8] q) { [rare] q = MatMul(x, W0) }> }"""
    onnx.save(build(text), "if.onnx")
    np.savez("then.npz", x=X, c=True)
    np.savez("else.npz", x=X, c=False)
    for flag in FLAGS:
        said = tool("amp-opt", "if.onnx", flag, "then.npz").stderr
        assert f"MatMul 'rare' went low, but never ran on the samples of {flag}" in said
        said = tool("amp-opt", "if.onnx", flag, "then.npz", flag, "else.npz").stderr
        assert "never ran" not in said


def test_amp_run_refuses_strings_only_for_an_input():
    np.savez("s.npz", x=X, label="cat")
    said = tool("amp-run", "one.onnx", "--interpret", "--inputs", "s.npz").stderr
    assert "the model has no input 'label'" in said
    np.savez("s.npz", x=X.astype(str))
    said = tool("amp-run", "one.onnx", "--inputs", "s.npz", status=1).stderr
    assert "array 'x': its dtype" in said


@pytest.mark.parametrize("label", [IDS, "cat", 1j], ids=["int", "str", "complex"])
def test_an_unused_array_is_warned_of_once(label):
    for name in "ab":
        np.savez(name, x=X, label=label)
    said = tool("amp-opt", "one.onnx", "--calibrate", ".").stderr
    assert said.count("the model has no input 'label'") == 1


def spoil(value, dtype=np.float32):
    array = X.astype(dtype)
    array[1, 2] = value
    return array


@pytest.mark.parametrize("flag", FLAGS)
@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"X": X, "ids": IDS}, "'x' is missing; the arrays are: X, ids"),
        ({"x": X.T, "ids": IDS}, "'x' must be ?x8, but is 8x3"),
        ({"x": X[0], "ids": IDS}, "'x' must be ?x8, but is 8"),
        ({"x": spoil(np.nan), "ids": IDS}, "'x' holds NaN, first at element 10"),
        ({"x": spoil(1e300, "f8"), "ids": IDS}, "'x' holds 1.00e+300, which overflows"),
        ({"x": X, "ids": IDS + 0.5}, "'ids' must be i64, but is f64"),
        ({"x": X, "ids": IDS + 1}, "'ids' holds the index 8"),
        ({"x": X.astype(object), "ids": IDS}, "array 'x': it holds pickled"),
        ({"x": X, "ids": IDS, "spare": {}}, "array 'spare': it holds pickled"),
        ({"x": X.astype(int), "ids": IDS}, "'x' must be f32, but is i64"),
        ({"x": X.astype(np.longdouble), "ids": IDS}, "float16, float32 or float64"),
        ({"x": X.astype(str), "ids": IDS}, "array 'x': its dtype"),
    ],
)
def test_a_bad_array_is_named_with_its_file(flag, arrays, message):
    np.savez("good.npz", x=X, ids=IDS)
    np.savez("bad.npz", **arrays)
    said = refuse(flag, "good.npz", "bad.npz")
    assert said.startswith("bad.npz: error: ")
    assert message in said.splitlines()[0]


def test_arrays_that_disagree_name_the_op_and_the_sample():
    np.savez("bad.npz", x=X, ids=IDS[:2])
    said = refuse("--calibrate", "bad.npz")
    assert "Add 'y' cannot broadcast 3x8 with 2x8" in said
    assert "bad.npz: error: the model cannot" in said


def test_unreadable_files():
    np.savez("s.npz", x=X, ids=IDS)
    Path("cut.npz").write_bytes(Path("s.npz").read_bytes()[:200])
    np.save("objects.npy", X.astype(object))
    Path("empty").mkdir()
    for source, message in [
        ("gone.npz", "gone.npz: error: cannot read it"),
        ("cut.npz", "cut.npz: error: cannot read it: it is truncated"),
        ("x=objects.npy", "objects.npy: error: cannot read the array 'x': it holds"),
        ("empty", "empty: error: the folder has no .npy or .npz file"),
    ]:
        assert message in refuse("--verify", source)


def test_an_output_may_not_replace_a_sample():
    np.savez("s.npz", x=X)
    before = Path("s.npz").read_bytes()
    tool("amp-opt", "one.onnx", "--calibrate", "s.npz", "--report", "s.npz", status=1)
    assert Path("s.npz").read_bytes() == before


def test_samples_are_narrowed_for_a_low_input():
    half = build(ONE.replace("float", "float16"), W0=noise(8, 8, dtype=np.float16))
    onnx.save(half, "half.onnx")
    np.savez("s.npz", x=X)
    tool("amp-opt", "half.onnx", "--calibrate", "s.npz", "--verify", "s.npz")
    np.savez("s.npz", x=spoil(1e6))
    said = refuse("--verify", "s.npz", model="half.onnx")
    assert "'x' holds 1.00e+06, which overflows its type, f16" in said


def test_the_progress_bar_is_for_terminals_only():
    command = ["amp-opt", "one.onnx", "--calibrate", "random"]
    piped = subprocess.run(command, capture_output=True, check=True).stderr
    assert b"\r" not in piped
    assert b"calibrating" not in piped

    ours, theirs = pty.openpty()
    subprocess.run(command, stderr=theirs, check=True, timeout=300)
    os.close(theirs)
    shown = os.read(ours, 1 << 16).replace(b"\r\n", b"\n")
    os.close(ours)
    *_, bar, blank, rest = shown.split(b"\r")
    assert bar.startswith(b"calibrating ")
    assert b"% [" in bar
    assert (blank, rest) == (b" " * len(bar), piped)
