"""--verify's errors, its verdict, and the fault and the fix that it names."""

import json
import shlex
from pathlib import Path

import numpy as np
import onnx
import pytest
from evaluator import Evaluator, open_session
from harness import build, noise, relative_l2, tool

HEADS = """g (float[N,8] x)
    => (float[N,8] logits, float[N,8] past_0, float[N,8] past_1) {
  past_0 = MatMul(x, W0)
  past_1 = MatMul(past_0, W1)
  t = Tanh(past_1)
  logits = MatMul(t, W2) }"""
OVERFLOW = """g (float[N,8] x) => (float[N,8] y) {
  ["it's/query"] q = MatMul(x, W0)
  ["it's/scores"] s = MatMul(q, big)
  [softmax] p = Softmax(s)
  [head] y = MatMul(p, W1) }"""
X = np.random.default_rng(1).normal(size=(64, 8)).astype(np.float32)
EYE = np.eye(8, dtype=np.float32)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def verify(model, feeds, *args, status=0):
    """Return the report's verdict and stderr."""
    onnx.save(model, "in.onnx")
    np.savez("s.npz", **feeds)
    Path("out.onnx").unlink(missing_ok=True)
    flags = ["-o", "out.onnx", "--verify", "s.npz", "--report", "-", *args]
    done = tool("amp-opt", "in.onnx", *flags, status=status)
    verdict = json.loads(done.stdout)["verify"]
    assert verdict["passed"] == Path("out.onnx").exists() == (status == 0)
    return verdict, done.stderr


def fail_then_fix(model, feeds, *args):
    """Return the fault, having shown that its fix works."""
    verdict, said = verify(model, feeds, *args, status=3)
    fault = verdict["fault"]
    assert f"help: add {fault['fix']}" in said
    verify(model, feeds, *args, *shlex.split(fault["fix"]))
    want = open_session(model, optimize=False).run(None, feeds)[0]
    assert relative_l2(run_output(feeds)["y"], want) <= 1e-2
    return fault, said


def run_output(feeds):
    return Evaluator(onnx.load("out.onnx")).run(feeds)


@pytest.mark.parametrize("dtype", ["f16", "bf16"])
def test_errors_are_those_of_true_rounding(dtype):
    model, feeds = build(HEADS), {"x": X}
    verdict, said = verify(model, feeds, "--dtype", dtype)
    got = run_output(feeds)
    want = open_session(model, optimize=False).run(None, feeds)
    for output, array in zip(verdict["outputs"], want, strict=True):
        error = relative_l2(got[output["name"]], array)
        assert error > 1e-4
        assert output["error"] == pytest.approx(error, rel=0.05)
        assert output["tolerance"] == 1e-2
        assert f"'{output['name']}': relative L2 error {output['error']:.2e}" in said


def test_the_worst_sample_counts():
    np.savez("faint.npz", x=1e-7 * X[:1])
    verdict, said = verify(build(HEADS), {"x": X}, "--verify", "faint.npz", status=3)
    assert verdict["samples"] == 2
    assert "on the sample faint.npz" in said


def test_an_exact_name_wins_over_a_glob():
    tolerances = ["past_1=0.3", "past*=0.2", "0.1", "logit=1e-9"]
    flags = [word for text in tolerances for word in ("--tolerance", text)]
    verdict, said = verify(build(HEADS), {"x": X}, *flags)
    assert [output["tolerance"] for output in verdict["outputs"]] == [0.1, 0.2, 0.3]
    assert "warning: --tolerance 'logit' matches no output" in said
    assert "'logits'" in said.split("matches no output")[1].splitlines()[1]
    _, said = verify(build(HEADS), {"x": X}, "--tolerance", "past_0=1e-6", status=3)
    assert "the output 'past_0' has a relative error" in said


def test_a_failure_keeps_the_old_output():
    onnx.save(build(HEADS), "in.onnx")
    Path("out.onnx").write_text("old")
    flags = ["--verify", "random", "--tolerance", "1e-6"]
    tool("amp-opt", "in.onnx", "-o", "out.onnx", *flags, status=3)
    assert Path("out.onnx").read_text() == "old"


def test_the_first_inf_is_named_with_its_ranges():
    model, feeds = build(OVERFLOW, big=500 * EYE), {"x": 100 * X}
    fault, said = fail_then_fix(model, feeds)
    assert (fault["node"], fault["op"], fault["kind"]) == (
        "it's/scores",
        "MatMul",
        "inf",
    )
    query = feeds["x"] @ noise(8, 8)
    span = np.array([query.min(), query.max()])
    assert fault["operand_ranges"][0] == pytest.approx(span, rel=1e-5)
    assert fault["result_range"] == pytest.approx(500 * span, rel=1e-5)
    assert f"its result [{500 * span[0]:.3g}, {500 * span[1]:.3g}]" in said
    assert fault["fix"].startswith("--deny")


def test_an_inf_that_a_later_op_hides_is_named():
    text = """g (float[N,8] x) => (float[N,8] y) {
      [grow] s = MatMul(x, big)
      [shrink] t = Mul(s, small)
      [squash] y = Tanh(t) }"""
    model = build(text, big=500 * EYE, small=np.float32(2**-18))
    fault, _ = fail_then_fix(model, {"x": 100 * X}, "--lists-only")
    assert (fault["node"], fault["kind"]) == ("grow", "inf")


def test_the_first_nan_is_named():
    text = """g (float[N,8] x) => (float[N,8] y) {
      [faint] s = MatMul(x, small)
      [size] a = Abs(s)
      [sign] t = Div(s, a)
      [head] y = MatMul(t, W0) }"""
    model = build(text, small=1e-3 * EYE)
    fault, said = fail_then_fix(model, {"x": 1e-6 * X}, "--lists-only")
    assert (fault["node"], fault["kind"]) == ("sign", "nan")
    assert "Div 'sign' is the first op to give a NaN" in said


def test_the_jump_in_error_is_named():
    text = """g (float[N,8] x) => (float[N,8] y) {
      [first] a = MatMul(x, W0)
      [lift] b = Add(a, offset)
      [drop] c = Sub(b, offset)
      [head] y = MatMul(c, W1) }"""
    model = build(text, offset=np.float32(1000))
    fault, said = fail_then_fix(model, {"x": X}, "--lists-only")
    assert (fault["node"], fault["kind"]) == ("drop", "error")
    assert "the error jumps at Sub 'drop'" in said


def test_the_first_of_two_jumps_is_named():
    text = """g (float[N,8] x) => (float[N,8] y) {
      a = MatMul(x, eye)
      b = Add(a, offset)
      [first] c = Sub(b, offset)
      d = MatMul(c, W0) e = MatMul(d, W1) f = MatMul(e, W2)
      g = Add(f, larger)
      [second] y = Sub(g, larger) }"""
    model = build(text, eye=EYE, offset=np.float32(300), larger=np.float32(2000))
    assert fail_then_fix(model, {"x": X}, "--lists-only")[0]["node"] == "first"


def test_error_that_does_not_last_is_not_blamed():
    text = """g (float[N,8] x) => (float[N,8] y) {
      a = MatMul(x, eye)
      [lift] b = Add(a, offset)
      [drop] c = Sub(b, offset)
      [mean] m = ReduceMean<axes = [1]>(c)
      [centre] y = Sub(c, m) }"""
    # The rows' means are near zero, so their relative error is vast.
    model = build(text, eye=EYE, offset=np.float32(1000))
    feeds = {"x": X - X.mean(1, keepdims=True)}
    fault, _ = fail_then_fix(model, feeds, "--lists-only", "--infer", "mean")
    assert fault["node"] == "drop"


def test_many_faults_are_left_to_calibration():
    chain = "\n".join(f"h{i + 1} = MatMul(h{i}, eye)" for i in range(8))
    text = f"g (float[N,8] h0) => (float[N,8] y) {{ {chain} y = MatMul(h8, W0) }}"
    fault, _ = fail_then_fix(build(text, eye=EYE), {"h0": 1e5 * X})
    assert fault["fix"] == "--calibrate s.npz"


def test_gradual_error_is_left_to_the_search():
    fault, _ = fail_then_fix(
        build(HEADS.replace("logits", "y")), {"x": X}, "--tolerance", "1e-5"
    )
    assert fault["fix"] == "--calibrate s.npz"


def test_a_low_output_that_overflows_is_blamed():
    text = "g (float[N,8] x) => (float[N,8] y) { [grow] y = MatMul(x, big) }"
    flags = ["--low-io", "y", "--deny", "grow"]
    _, said = verify(build(text, big=500 * EYE), {"x": 100 * X}, *flags, status=3)
    assert "MatMul 'grow' becomes inf in the output's type" in said


@pytest.mark.parametrize(
    ("scale", "low", "tolerance", "names"),
    [(100, "y", [], "'y'"), (1, "*", ["--tolerance", "1e-5"], "'y', 'x'")],
)
def test_low_io_is_named_when_no_widening_helps(scale, low, tolerance, names):
    text = "g (float[N,8] x) => (float[N,8] y) { [grow] y = MatMul(x, big) }"
    model, feeds = build(text, big=500 * EYE), {"x": scale * X}
    verdict, said = verify(model, feeds, "--low-io", low, *tolerance, status=3)
    assert not verdict["fault"]["fix"]
    assert f"help: leave {names} out of --low-io" in said
    assert "help: add" not in said
    search = ["--calibrate", "s.npz", *(tolerance or ["--tolerance", "1e-2"])]
    _, said = verify(model, feeds, "--low-io", low, *search, status=3)
    assert f"help: leave {names} out of --low-io" in said
    verify(model, feeds, *search)


def test_low_io_is_not_blamed_where_widening_helps():
    model = build(OVERFLOW, big=500 * EYE)
    _, said = fail_then_fix(model, {"x": 100 * X}, "--low-io", "y")
    assert "--low-io" not in said


def test_an_op_that_only_picks_is_not_blamed():
    text = """g (float[N,8] x) => (float[8] y) {
      [project] h = MatMul(x, W0)
      [pick] y = Gather(h, first) }"""
    # Only the first row is subnormal, and the others hide its error.
    x = np.concatenate([1e-7 * X[:1], X])
    fault, _ = fail_then_fix(build(text, first=np.int64(0)), {"x": x})
    assert fault["node"] == "project"


def test_zeros_and_infs_that_the_reference_has_too():
    text = """g (float[N,8] x) => (float[N,8] zeros, float[N,8] masked) {
      a = MatMul(x, W0)
      zeros = Mul(a, zero)
      masked = Add(a, mask) }"""
    mask = np.float32([0, -np.inf] * 4)
    verdict, _ = verify(build(text, zero=np.float32(0), mask=mask), {"x": X})
    zeros, masked = (output["error"] for output in verdict["outputs"])
    want = (X @ noise(8, 8))[:, ::2]
    got = run_output({"x": X})["masked"][:, ::2]
    assert (zeros, masked) == (0, pytest.approx(relative_l2(got, want), rel=0.05))


def test_integer_and_boolean_outputs():
    text = """g (float[N,8] x) => (bool[N,8] above, int64[N,8] whole, int64[2] size) {
      a = MatMul(x, eye)
      above = Greater(a, limit)
      whole = Cast<to = 7>(a)
      size = Shape(a) }"""
    model = build(text, eye=EYE, limit=np.float32(2))
    # In f16 the first two columns round to 2.
    x = np.tile(np.float32([2.0001, 1.9999, 3, 3, 3, 0, 0, 0]), (4, 1))
    verdict, _ = verify(model, {"x": x}, "--lists-only", status=3)
    errors = [output["error"] for output in verdict["outputs"]]
    assert errors == pytest.approx([1 / 4, (1 / (4 + 1 + 27)) ** 0.5, 0])


def near_ties(*shape):
    """Values so close that f16 reorders them."""
    return np.float32(1 + 2e-3 * np.random.default_rng(0).random(shape))


@pytest.mark.parametrize(("axis", "k"), [(1, 8), (1, 3), (0, 5)])
def test_top_k_is_judged_where_the_floats_enter(axis, k):
    text = f"""g (float[N,8] x) => (int64[A,B] indices, float[A,B] picked) {{
      scores = MatMul(x, eye)
      [best] values, indices = TopK<axis = {axis}>(scores, k)
      picked = Gather(table, indices) }}"""
    model = build(text, eye=EYE, k=np.int64([k]), table=noise(64))
    feeds = {"x": near_ties(64, 8)}
    verdict, said = verify(model, feeds)
    want = open_session(model, optimize=False).run(None, feeds)[0]
    got = run_output(feeds)["indices"]
    assert (got != want).any()
    slices = zip(*(np.moveaxis(a, axis, -1) for a in (got, want)), strict=True)
    shared = sum(len(set(a) & set(b)) for a, b in slices) / want.size
    for output in verdict["outputs"]:
        assert output["judged_at"] == "best"
        assert output["agreement"] == pytest.approx(shared)
        error = relative_l2(feeds["x"].astype(np.float16), feeds["x"])
        assert output["error"] == pytest.approx(error)
    assert "judged at the floats that enter 'best'" in said
    verify(model, feeds, "--tolerance", "1e-5", status=3)


@pytest.mark.parametrize("op", ["ArgMax", "ArgMin"])
def test_arg_max_reports_its_agreement(op):
    text = f"""g (float[N,8] x) => (int64[N,1] y) {{
      scores = MatMul(x, eye)
      [pick] y = {op}<axis = 1>(scores) }}"""
    feeds = {"x": near_ties(64, 8)}
    (output,) = verify(build(text, eye=EYE), feeds)[0]["outputs"]
    want = getattr(np, op.lower())(feeds["x"], axis=1, keepdims=True)
    assert output["agreement"] == pytest.approx(np.mean(run_output(feeds)["y"] == want))
    assert output["agreement"] < 1


def test_shapes_may_differ_after_non_zero():
    text = """g (float[N,8] x) => (int64[2,M] y, float[N,8] scores) {
      scores = MatMul(x, eye)
      kept = Greater(scores, limit)
      [where] y = NonZero(kept) }"""
    feeds, limit = {"x": near_ties(64, 8)}, np.float32(1 + 2**-10)
    verdict, _ = verify(build(text, eye=EYE, limit=limit), feeds)
    chosen, scores = verdict["outputs"]
    got, want = run_output(feeds)["y"].shape[1], np.sum(feeds["x"] > limit)
    assert got < want
    assert chosen["agreement"] == pytest.approx(got / want)
    assert (chosen["judged_at"], chosen["error"]) == ("where", scores["error"])
    assert not scores.get("judged_at")


def test_non_max_suppression_may_reorder():
    text = """g (float[1,8,4] boxes, float[1,1,8] x) => (int64[M,3] y) {
      scores = MatMul(x, eye)
      [nms] y = NonMaxSuppression(boxes, scores, most, overlap) }"""
    model = build(text, eye=EYE, most=np.int64([8]), overlap=np.float32([0.5]))
    boxes = np.float32([[[i, 0, i + 1, 1] for i in range(8)]])
    feeds = {"boxes": boxes, "x": near_ties(1, 1, 8)}
    (output,) = verify(model, feeds)[0]["outputs"]
    (want,) = open_session(model, optimize=False).run(None, feeds)
    assert (run_output(feeds)["y"] != want).any()
    assert (output["judged_at"], output["agreement"]) == ("nms", 1)


@pytest.mark.parametrize("x", [near_ties(64, 8), 3 * EYE + 1], ids=["ties", "clear"])
def test_overflow_after_a_selection_is_still_found(x):
    text = """g (float[N,8] x) => (float[N,8] y) {
      scores = MatMul(x, eye)
      pick = ArgMax<axis = 1, keepdims = 0>(scores)
      rows = Gather(table, pick)
      [expert] y = MatMul(rows, table) }"""
    model = build(text, eye=EYE, table=300 * EYE)
    verdict, _ = verify(model, {"x": x}, "--lists-only", status=3)
    assert verdict["fault"]["node"] == "expert"


TWO_CHOICES = """g (float[N,8] x) => (int64[N,1] y) {
  [first] pick = ArgMax<axis = 1, keepdims = 0>(x)
  rows = Gather(W0, pick)
  h = Add(x, rows)
  [project] s = MatMul(h, W1)
  [lift] t = Add(s, offset)
  [second] y = ArgMax<axis = 1>(t) }"""


def test_overflow_before_a_later_selection_is_found():
    model = build(TWO_CHOICES, W1=500 * EYE, offset=np.float32(1))
    verdict, _ = verify(model, {"x": 100 * X}, status=3)
    assert verdict["outputs"][0]["judged_at"] == "second"
    assert (verdict["fault"]["node"], verdict["fault"]["kind"]) == ("project", "inf")


def test_the_search_sees_a_later_selection():
    model, feeds = build(TWO_CHOICES, offset=np.float32(2000)), {"x": X}
    (want,) = open_session(model, optimize=False).run(None, feeds)
    flags = ["--lists-only", "--calibrate", "s.npz", "--tolerance"]
    verdict, said = verify(model, feeds, *flags, "1e-2")
    assert "of the choices of ArgMax 'second' agree with f32" in said
    (output,) = verdict["outputs"]
    assert output["judged_at"] == "second"
    assert output["agreement"] == pytest.approx(np.mean(run_output(feeds)["y"] == want))
    assert output["agreement"] < 0.9
    assert "near ties" not in verify(model, feeds, *flags, "1e-7")[1]
    assert (run_output(feeds)["y"] == want).all()


def make_router(offset):
    """A mixture of experts, and 3000 tokens, of which one is a near tie."""
    text = """g (float[N,8] x) => (float[N,8] y) {
      [router] scores = MatMul(x, eye)
      [best] gate, pick = TopK(scores, k)
      rows = Gather(W0, pick)
      flat = Flatten(rows)
      h = Mul(flat, gate)
      e = MatMul(h, W1)
      [lift] l = Add(e, offset)
      [drop] y = Sub(l, offset) }"""
    x = EYE[np.arange(3000) % 8]
    x[0, 1] = 1.0001
    model = build(text, eye=EYE, k=np.int64([1]), offset=np.float32(offset))
    return model, {"x": x}


def test_a_flipped_choice_is_no_error():
    model, feeds = make_router(0)
    verdict, said = verify(model, feeds, "--lists-only", "--tolerance", "3e-3")
    (want,) = open_session(model, optimize=False).run(None, feeds)
    got = run_output(feeds)["y"]
    assert relative_l2(got, want) > 1e-2
    (output,) = verdict["outputs"]
    assert output["error"] == pytest.approx(relative_l2(got[1:], want[1:]), rel=0.05)
    assert output["agreement"] == pytest.approx(2999 / 3000)
    assert "agree 99.9%" in said


def test_a_flipped_choice_hides_no_error():
    model, feeds = make_router(2000)
    verdict, _ = verify(model, feeds, "--lists-only", status=3)
    assert verdict["fault"]["node"] == "drop"
    flags = ["--lists-only", "--calibrate", "s.npz", "--tolerance", "1e-2"]
    # The router stays low, as its flip is not the error.
    assert verify(model, feeds, *flags)[0]["outputs"][0]["agreement"] < 1
    (want,) = open_session(model, optimize=False).run(None, feeds)
    assert relative_l2(run_output(feeds)["y"][1:], want[1:]) <= 1e-2


def test_choices_are_replayed_on_each_trip_of_a_loop():
    text = """g (float[N,8] x) => (float[N,8] y) {
      y = Loop(trips, "", x) <body = b (int64 i, bool c, float[N,8] h)
          => (bool again, float[N,8] next) {
        again = Identity(c)
        scores = MatMul(h, eye)
        pick = ArgMax<axis = 1, keepdims = 0>(scores)
        next = Gather(table, pick) }> }"""
    model = build(text, trips=np.int64(3), eye=EYE, table=near_ties(8, 8))
    (output,) = verify(model, {"x": near_ties(64, 8)}, "--lists-only")[0]["outputs"]
    assert output["agreement"] < 1
    assert 0 < output["error"] < 2**-11


def test_a_near_tie_in_floor_before_a_selection_is_no_error():
    text = """g (float[N,8] x) => (int64[2,M] y) {
      size = MatMul(x, eye)
      level = Floor(size)
      clipped = Clip(level, zero)
      y = NonZero(clipped) }"""
    model = build(text, eye=EYE, zero=np.float32(0))
    feeds = {"x": near_ties(64, 8) - np.float32(1e-3)}
    (output,) = verify(model, feeds, "--lists-only", "--infer", "Floor")[0]["outputs"]
    assert output["agreement"] < 1


def test_a_model_that_cannot_follow_the_choices_is_still_judged():
    text = """g (float[N,8] x) => (float[M] y) {
      scores = MatMul(x, eye)
      flat = Reshape(scores, all)
      kept = Greater(flat, limit)
      where = NonZero(kept)
      rows = Gather(flat, where)
      a = Reshape(rows, all)
      b = Compress(flat, kept)
      y = Add(a, b) }"""
    model = build(text, eye=EYE, all=np.int64([-1]), limit=np.float32(1 + 2**-10))
    feeds = {"x": near_ties(64, 8)}
    _, said = verify(model, feeds)
    assert "warning: the model cannot run with the choices that f32 made" in said
    fault = verify(model, feeds, "--tolerance", "1e-5", status=3)[0]["fault"]
    assert fault["op"] == "MatMul"


def test_a_choice_among_integers_excuses_nothing():
    text = """g (float[N,8] x, int64[N] ids) => (float[1,8] y) {
      h = MatMul(x, W0)
      last = ArgMax(ids)
      y = Gather(h, last) }"""
    verdict, _ = verify(build(text), {"x": X, "ids": np.arange(64)})
    assert not verdict["outputs"][0].get("judged_at")
    assert verdict["outputs"][0]["error"] > 0
