"""The interpreter on control flow and on bad data."""

import numpy as np
import onnx
import pytest
from evaluator import open_session
from harness import build, noise, relative_l2, tool
from node_suite import ROUTES, run_model


def run(folder, model, feeds, *args, status=0):
    """The outputs, if there are any, and what amp-run said."""
    onnx.save(model, folder / "model.onnx")
    np.savez(folder / "in.npz", **feeds)
    files = ["--inputs", folder / "in.npz", "--output", folder / "out.npz"]
    command = ["amp-run", folder / "model.onnx", *files, "--threads", "1", *args]
    said = tool(*command, status=status).stderr
    assert (folder / "out.npz").exists() == (status == 0)
    return (dict(np.load(folder / "out.npz")) if status == 0 else None), said


STRUCTURES = {
    "while": """g (float[N] x) => (float[N] y, float[T] sums) {
        go = Constant <value = bool {1}> ()
        y, sums = Loop ("", go, x) <body = b (int64 i, bool c, float[N] s)
                                          => (bool more, float[N] next, float sum) {
            grown = Add (s, x)
            sum = ReduceSum <keepdims = 0> (grown)
            limit = Constant <value = float {100}> ()
            more = Less (sum, limit)
            next = If (more) <then_branch = t () => (float[N] a) { a = Add (grown, s) },
                              else_branch = e () => (float[N] b) { b = Neg (grown) }>
        }>
    }""",
    "scan": """g (float[N] x) => (float[N] last, float[N, N] y) {
        m = Einsum <equation = "i,j->ij"> (x, x)
        last, y = Scan <num_scan_inputs = 1, scan_input_axes = [1],
                        scan_input_directions = [1], scan_output_axes = [1],
                        body = b (float[N] s, float[N] r) => (float[N] n, float[N] o) {
            n = Sub (r, s)
            o = Relu (n)
        }> (x, m)
    }""",
    "sequences": """g (float[N] x) => (float[M] y, int64 n) {
        two = Constant <value = int64 {2}> ()
        back = Constant <value = int64 {-1}> ()
        parts = SplitToSequence (x, two)
        item = SequenceAt (parts, two)
        longer = SequenceInsert (parts, item, back)
        shorter = SequenceErase (longer, two)
        n = SequenceLength (longer)
        y = ConcatFromSequence <axis = 0> (shorter)
    }""",
    "sizes from data": """g (float[N] x) => (float[M] y) {
        top = ReduceMax <keepdims = 0> (x)
        first = ReduceMin <keepdims = 0> (x)
        step = Constant <value = float {0.5}> ()
        y = Range (first, top, step)
    }""",
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("name", STRUCTURES)
def test_control_flow_and_sequences(name, route):
    model, feeds = build(STRUCTURES[name]), {"x": np.float32([1, 3, -2, 0.5, 4, 2, 1])}
    actual, said = run_model(model, feeds, *ROUTES[route])
    assert actual, said
    expected = open_session(model, optimize=False).run(list(actual), feeds)
    for got, wanted in zip(actual.values(), expected, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-6, strict=True)


@pytest.mark.parametrize(
    "node",
    [
        "Gather (x, i)",
        "GatherElements (x, i)",
        "GatherND (x, i)",
        "ScatterND (x, i, u)",
        "ScatterElements (x, i, x)",
    ],
)
def test_an_index_out_of_range_names_its_node(node, tmp_path):
    text = "g (float[2, 2] x, int64[2, 2] j, float[2] u) => (float[] y)"
    model = build(f"{text} {{ i = Neg (j) [culprit] y = {node} }}")
    feeds = {"x": np.eye(2), "j": np.int64([[0, 1], [0, 3]]), "u": np.ones(2)}
    _, said = run(tmp_path, model, feeds, "--interpret", status=1)
    kind = node.split()[0]
    assert (
        f"{kind} 'culprit': the index -3 is out of range for an axis of size 2" in said
    )


def test_a_size_beyond_memory_is_an_error(tmp_path):
    model = build(
        "g (int64[2] n) => (float[] y) { z = ConstantOfShape (n) y = Exp (z) }"
    )
    _, said = run(
        tmp_path, model, {"n": np.int64([2**22, 2**22])}, "--interpret", status=1
    )
    assert "'z': a tensor of 4194304x4194304 does not fit in memory" in said


def test_random_ops_repeat_their_numbers(tmp_path):
    model = build("""g (float[N] x) => (float[N] a, float[N] b) {
        a = RandomNormalLike <mean = 3.0, scale = 2.0> (x)
        b = RandomUniformLike <low = -1.0, high = 5.0> (x)
    }""")
    first, second = (run(tmp_path, model, {"x": np.zeros(10000)})[0] for _ in range(2))
    np.testing.assert_equal(first, second)
    assert (first["a"].mean(), first["a"].std()) == pytest.approx((3, 2), abs=0.1)
    assert (first["b"].min(), first["b"].max()) == pytest.approx((-1, 5), abs=0.01)


def test_calibration_samples_may_differ_from_the_inputs(tmp_path):
    model = build("g (float[N, 8] x) => (float[N, 8] y) { y = MatMul (x, W0) }")
    np.savez(tmp_path / "longer.npz", x=noise(9, 8))
    feeds = {"x": noise(3, 8)}
    flags = ["--amp", "--calibrate", tmp_path / "longer.npz"]
    actual, _ = run(tmp_path, model, feeds, *flags)
    assert relative_l2(actual["y"], feeds["x"] @ noise(8, 8)) < 2e-3
