"""--calibrate with --tolerance widens few ops, in few runs."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from evaluator import Evaluator, open_session
from harness import build, relative_l2, tool

X = np.random.default_rng(1).normal(size=(64, 8)).astype(np.float32)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("s.npz", x=X)


def make_chain(length, cancelling=()):
    """Rotations, which keep errors as they are. Some work on a large offset."""
    lines, weights = [], {"offset": np.full(8, 500, np.float32)}
    for i in range(length):
        random = np.random.default_rng(i).normal(size=(8, 8))
        rotation = weights[f"r{i}"] = np.float32(np.linalg.qr(random)[0])
        if i in cancelling:
            weights[f"back{i}"] = weights["offset"] @ rotation
            lines += [
                f"[lift{i}] l{i} = Add(h{i}, offset)",
                f"[turn{i}] t{i} = MatMul(l{i}, r{i})",
                f"[drop{i}] h{i + 1} = Sub(t{i}, back{i})",
            ]
        else:
            lines.append(f"[turn{i}] h{i + 1} = MatMul(h{i}, r{i})")
    body = "\n".join(lines).replace("h0", "x").replace(f"h{length} =", "y =")
    return build(f"g (float[N,8] x) => (float[N,8] y) {{ {body} }}", **weights)


def search(model, *args, status=0):
    """Return the report, and the names of the matmuls that are wide."""
    onnx.save(model, "in.onnx")
    flags = ["-o", "out.onnx", "--calibrate", "s.npz", "--report", "-", *args]
    report = json.loads(tool("amp-opt", "in.onnx", *flags, status=status).stdout)
    assert report["calibration"]["runs"] <= 18
    assert report["verify"]["passed"] == (status == 0)
    matmuls = [op for op in report["ops"] if op["op"] == "MatMul"]
    return report, {op["name"] for op in matmuls if op["type"] == "f32"}


def get_error(model):
    want = open_session(model, optimize=False).run(None, {"x": X})[0]
    return relative_l2(Evaluator(onnx.load("out.onnx")).run({"x": X})["y"], want)


def test_a_tolerance_that_holds_costs_two_runs():
    report, wide = search(make_chain(4), "--tolerance", "1e-2")
    assert (report["calibration"]["runs"], wide) == (2, set())


@pytest.mark.parametrize(("dtype", "tolerance"), [("f16", 1e-2), ("bf16", 5e-2)])
def test_only_the_ops_at_fault_are_widened(dtype, tolerance):
    model = make_chain(60, cancelling={7, 31, 52})
    report, wide = search(model, "--dtype", dtype, "--tolerance", str(tolerance))
    assert wide == {"turn7", "turn31", "turn52"}
    assert report["calibration"]["pinned_for_error"] <= 9
    assert get_error(model) <= tolerance
    (reason,) = (op["reason"] for op in report["ops"] if op["name"] == "turn7")
    assert "to meet the tolerance" in reason


def test_error_from_everywhere_is_cut_no_more_than_needed():
    model = make_chain(60)
    search(model, "--tolerance", "1")
    tolerance = get_error(model) / 2**0.5
    report, wide = search(model, "--tolerance", str(tolerance))
    # Squared errors add, so with a tenth to spare 36 ops would do if all were alike.
    assert 0 < len(wide) <= 40
    assert get_error(model) == pytest.approx(
        report["verify"]["outputs"][0]["error"], rel=0.05
    )
    assert get_error(model) <= tolerance


def test_the_cheaper_of_two_equal_errors_goes():
    random = np.random.default_rng(0)
    model = build(
        """g (float[N,8] x) => (float[N,8] y) {
      [small] a = MatMul(x, thin)
      [up] u = MatMul(x, wide)
      [down] b = MatMul(u, back)
      y = Add(a, b) }""",
        thin=np.float32(random.normal(0, 1.3 / 8**0.5, (8, 8))),
        wide=np.float32(random.normal(0, 1 / 8**0.5, (8, 512))),
        back=np.float32(random.normal(0, 1 / 512**0.5, (512, 8))),
    )
    search(model, "--tolerance", "1")
    assert search(model, "--tolerance", str(0.8 * get_error(model)))[1] == {"small"}


def test_an_outlying_row_does_not_hide_the_fault():
    model = make_chain(20, cancelling={7})
    model.graph.node[-1].output[0] = "last"
    model.graph.node.append(
        onnx.helper.make_node("LayerNormalization", ["last", "ones"], ["y"])
    )
    ones = onnx.numpy_helper.from_array(np.ones(8, np.float32), "ones")
    model.graph.initializer.append(ones)
    np.savez("s.npz", x=np.concatenate([3000 * X[:1], X]))
    assert search(model, "--tolerance", "1e-2")[1] == {"turn7"}


def test_a_named_tolerance_widens_only_what_feeds_that_output():
    model = build("""g (float[N,8] x) => (float[N,8] y, float[N,8] z) {
      [for_y] y = MatMul(x, W0)
      [for_z] z = MatMul(x, W1) }""")
    assert search(model, "--tolerance", "y=1e-5")[1] == {"for_y"}


def test_a_selection_is_met_at_its_floats():
    model = build("""g (float[N,8] x) => (int64[N,1] y) {
      [score] s = MatMul(x, W0)
      y = ArgMax<axis = 1>(s) }""")
    assert search(model, "--tolerance", "1e-2")[1] == set()
    assert search(model, "--tolerance", "1e-5")[1] == {"score"}


def test_ops_in_a_loop_are_found():
    model = build(
        """g (float[N,8] x) => (float[N,8] y) {
      [before] a = MatMul(x, W0)
      b = Loop(count, "", a) <body = b (int64 i, bool c, float[N,8] s)
          => (bool go, float[N,8] next) {
        go = Identity(c)
        [turn] t = MatMul(s, W1)
        l = Add(t, offset)
        [shift] m = MatMul(l, eye)
        next = Sub(m, offset) }>
      [after] y = MatMul(b, W2) }""",
        count=np.int64(3),
        offset=np.float32(500),
        eye=np.eye(8, dtype=np.float32),
    )
    assert search(model, "--tolerance", "1e-2")[1] == {"shift"}
    assert get_error(model) <= 1e-2


def test_the_outcome_is_saved_and_stable():
    model = make_chain(12, cancelling={5})
    search(model, "--tolerance", "1e-2", "--save-policy", "p.json")
    result = onnx.load("out.onnx")
    tool("amp-opt", "in.onnx", "-o", "again.onnx", "--policy", "p.json")
    assert onnx.load("again.onnx").graph == result.graph
    search(result, "--tolerance", "1e-2")
    assert onnx.load("out.onnx") == result


def test_no_error_at_all_takes_every_op():
    report, _ = search(make_chain(20), "--tolerance", "0")
    assert report["summary"]["low_ops"] == 0


def test_a_tolerance_that_cannot_be_met_says_why():
    flags = ["--tolerance", "1e-5", "--low-io", "x", "--low-io", "y"]
    report, _ = search(make_chain(20), *flags, status=3)
    assert not Path("out.onnx").exists()
    (error,) = (d for d in report["diagnostics"] if d["severity"] == "error")
    assert {"the output itself is f16", "the input 'x' is f16"} <= set(error["notes"])
