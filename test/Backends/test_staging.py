"""Models that no single plan can run: where they are cut, and what is said of it."""

import re

import numpy as np
import pytest
from amp_opt import Error, Session
from evaluator import open_session
from harness import build, noise, relative_l2
from node_suite import ROUTES, run_model

SELECTION = """g (float[8, 8] x) => (float[N, 8] y) {
    [first] h = MatMul (x, W0)
    zero = Constant <value = float {0}> ()
    column = Constant <value = int64 {0}> ()
    lead = Gather <axis = 1> (x, column)
    kept = Greater (lead, zero)
    [choose] rows = Compress <axis = 0> (h, kept)
    [second] y = %s }"""
LOOP = """g (float[8, 8] x, int64 n) => (float[N, 8] y) {
    one = Constant <value = int64[1] {1}> ()
    zero = Constant <value = int64[1] {0}> ()
    [loop] y = Loop (n, "", x) <body = b (int64 i, bool c, float[N, 8] s)
                                      => (bool more, float[M, 8] next) {
        more = Identity (c)
        %s }> }"""
GROWING = "t = MatMul (s, W0) next = Concat <axis = 0> (t, x)"
MOVING = """from = Unsqueeze (i, zero) to = Add (from, one)
    [row] r = Slice (x, from, to) t = MatMul (s, W0) next = Add (t, r)"""
BRANCH = """g (float[8, 8] x, bool c) => (float[8, 8] y) {
    h = MatMul (x, W0)
    [fork] z = If (c) <then_branch = t () => (float[8, 8] a) { a = MatMul (h, W1) },
                       else_branch = e () => (float[8, 8] b) { b = Neg (h) }>
    y = Tanh (z) }"""
# Every shape after the first cut follows from `n`, and from shapes in the same piece.
SIZED = """g (float[8, 8] x, float[1] f) => (float[A, B] y) {
    up = Ceil (f)
    n = Cast <to = 7> (up)
    zero = Constant <value = int64[1] {0}> ()
    rest = Constant <value = int64[1] {-1}> ()
    top = Slice (x, zero, n)
    h = MatMul (top, W0)
    width = Shape <start = 1> (h)
    target = Concat <axis = 0> (width, n)
    turned = Reshape (h, target)
    sizes = Shape (turned)
    reals = Cast <to = 1> (sizes)
    wave = Cos (reals)
    widest = ArgMin (wave)
    one = Constant <value = int64[1] {1}> ()
    count = Add (widest, one)
    odd = Concat <axis = 0> (count, rest)
    y = Reshape (turned, odd) }"""
LONG_RECURRENCE = """g (float[400, 1, 8] x, bool[400] kept) => (float[1, 1, 8] y) {
    [choose] some = Compress <axis = 0> (x, kept)
    zero = Constant <value = int64[1] {0}> ()
    w = Unsqueeze (W0, zero)
    half = Constant <value = float {0.5}> ()
    r = Mul (w, half)
    [rnn] all, y = RNN <hidden_size = 8> (some, w, r) }"""
X = {"x": noise(8, 8, seed=11)}


@pytest.fixture(params=["cpu", "cuda"])
def check(request, tmp_path, monkeypatch):
    """Compare with ONNX Runtime; on CUDA, also count the products that it was given."""

    def check(text, feeds, products):
        log = tmp_path / "log"
        log.write_text("")
        monkeypatch.setenv("AMP_DOUBLE_LOG", str(log))
        model = build(text)
        outputs, said = run_model(model, feeds, *ROUTES[request.param])
        assert outputs, said
        (expected,) = open_session(model, optimize=False).run(None, feeds)
        assert relative_l2(outputs["y"], expected) < 1e-5
        if request.param == "cuda":
            # A replayed graph logs only its launch.
            calls = re.findall("cublasLtMatmul |cuGraphLaunch ", log.read_text())
            assert len(calls) >= products
        return re.findall("note: (.*)", said)

    return check


def test_a_routine_cuts_the_model_in_two(check):
    assert check(SELECTION % "MatMul (rows, W1)", X, products=2) == [
        "the model ran as 2 plans, 2 newly compiled; the host ran Compress 'choose'"
    ]


def test_a_piece_may_be_empty(check):
    check(SELECTION % "MatMul (rows, W1)", {"x": -abs(X["x"])}, products=1)


@pytest.mark.parametrize("taken", [False, True])
def test_only_the_branch_taken_is_compiled(check, taken):
    assert check(BRANCH, X | {"c": np.array(taken)}, products=1 + taken) == [
        "the model ran as 3 plans, 3 newly compiled; the host ran If 'fork'"
    ]


def test_a_moving_slice_needs_no_new_plans(check):
    (note,) = check(LOOP % MOVING, X | {"n": np.array(8)}, products=8)
    assert "2 plans, 2 newly compiled; the host ran Loop 'loop', Slice 'row'" in note


def test_a_loop_that_grows_stops_compiling_and_says_so(check):
    first, second = check(LOOP % GROWING, X | {"n": np.array(9)}, products=4)
    assert "4 newly compiled" in first
    assert "op by op on the host, since the shapes there keep changing" in second


def test_sizes_from_data_need_one_cut(check):
    assert check(SIZED, X | {"f": np.float32([2.5])}, products=1) == [
        "the model ran as 2 plans, 2 newly compiled"
    ]


def test_a_long_recurrence_in_a_piece_is_cut_again(check):
    feeds = {"x": noise(400, 1, 8), "kept": np.arange(400) % 4 > 0}
    (note,) = check(LONG_RECURRENCE, feeds, products=300)
    assert "Compress 'choose'" in note and "'rnn'" in note


def open_model(text, folder):
    (folder / "model.onnx").write_bytes(build(text).SerializeToString())
    return Session(folder / "model.onnx", "cpu")


def count_compiled(session, rows):
    """Run with `rows` rows selected, and return how many plans that took to make."""
    x = abs(X["x"]) * np.where(np.arange(8) < rows, 1, -1).astype(np.float32)[:, None]
    assert session.run({"x": x})["y"].shape == (rows, 8)
    return int(re.search(r"(\d+) newly", session.notes[0])[1])


def test_a_piece_keeps_the_four_plans_last_used(tmp_path):
    session = open_model(SELECTION % "MatMul (rows, W1)", tmp_path)
    counts = [count_compiled(session, rows) for rows in (1, 2, 3, 4, 1, 5, 1, 3, 2)]
    assert counts == [2, 1, 1, 1, 0, 1, 0, 0, 1]


def test_a_light_piece_waits_for_its_shapes_to_settle(tmp_path):
    session = open_model(SELECTION % "Neg (rows)", tmp_path)
    assert [count_compiled(session, n) for n in range(1, 7)] == [2, 1, 1, 1, 0, 0]
    assert "1 op from Neg 'second' ran op by op on the host" in session.notes[1]
    assert count_compiled(session, 6) == 1
    assert len(session.notes) == 1


def test_a_loop_that_grows_keeps_its_plans_for_the_next_run(tmp_path):
    session = open_model(LOOP % GROWING, tmp_path)
    for compiled in (4, 0, 0):
        session.run(X | {"n": np.array(9)})
        assert f"4 plans, {compiled} newly compiled" in session.notes[0]


def test_a_small_product_waits_for_its_shapes_to_settle(tmp_path):
    session = open_model(SELECTION % "MatMul (rows, W1)", tmp_path)
    assert [count_compiled(session, n) for n in range(1, 7)] == [2, 1, 1, 1, 0, 0]


def test_plans_differ_by_the_values_that_shapes_depend_on(tmp_path):
    session = open_model(SIZED, tmp_path)
    reference = open_session(build(SIZED), optimize=False)
    for size, compiled in [(2.5, 2), (4, 1), (2.9, 0)]:
        feeds = X | {"f": np.float32([size])}
        assert (
            relative_l2(session.run(feeds)["y"], reference.run(None, feeds)[0]) < 1e-5
        )
        assert f"{compiled} newly compiled" in session.notes[0]


@pytest.mark.parametrize(
    ("node", "complaint"),
    [
        ("Add (rows, x)", "cannot run Add 'second': it cannot broadcast 3x8 with 8x8"),
        (
            "Gather (rows, at)",
            "cannot run Gather 'second': the index 7 is out of range",
        ),
    ],
)
def test_a_fault_in_a_piece_names_its_node(node, complaint, tmp_path):
    text = (SELECTION % node).replace("float[N, 8] y", "float[] y")
    text = text.replace("[second]", "at = ArgMax (lead) [second]")
    x = np.full((8, 8), -1, np.float32)
    x[5:] = [[1], [2], [3]]
    session = open_model(text, tmp_path)
    with pytest.raises(Error, match=complaint):
        session.run({"x": x})
    assert session.run({"x": abs(x)})


@pytest.mark.parametrize("route", ["cpu", "cuda"])
@pytest.mark.parametrize(
    "node", ["Gather (x, at)", "GatherElements (x, at)", "GatherND (x, at)"]
)
def test_an_index_computed_in_a_piece_is_checked(node, route):
    model = build(
        f"""g (float[8, 8] x, int64[2, 1] i, bool c) => (float[] y) {{
        y = If (c) <then_branch = t () => (float[] a) {{
                        at = Neg (i) [pick] a = {node} }},
                    else_branch = e () => (float[] b) {{ b = Neg (x) }}> }}"""
    )
    feeds = X | {"i": np.int64([[8], [-7]]), "c": np.array(True)}
    outputs, said = run_model(model, feeds, *ROUTES[route])
    assert "op by op" not in said
    (expected,) = open_session(model, optimize=False).run(None, feeds)
    np.testing.assert_array_equal(outputs["y"], expected, strict=True)
    for index in (8, -9):
        feeds["i"][1] = -index
        outputs, said = run_model(model, feeds, *ROUTES[route])
        assert outputs is None
        assert f"'pick': the index {index} is out of range" in said


@pytest.mark.parametrize("route", ROUTES)
def test_every_unsupported_op_is_listed_at_once(route):
    model = build(
        """g (float[2, 2] x, bool c) => (float[] y) {
        [outer] d = Det (x)
        [custom] e = ours.Thing (d)
        y = If (c) <then_branch = t () => (float[] a) { [inner] a = Det (x) },
                    else_branch = f () => (float[] b) { b = Cast <to = 1> (e) }> }""",
        imports=', "ours" : 1',
    )
    feeds = {"x": noise(2, 2), "c": np.array(False)}
    outputs, said = run_model(model, feeds, *ROUTES[route])
    assert outputs is None
    assert re.findall(r"cannot run \S+ '(\w+)'", said) == ["outer", "custom", "inner"]
