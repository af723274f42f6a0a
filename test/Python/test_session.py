"""Session, judged against ONNX Runtime."""

import copy
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import amp_opt
import ml_dtypes
import numpy as np
import onnx
import pytest
from amp_opt import Port, Session
from evaluator import open_session
from harness import noise, relative_l2, tool

pytestmark = pytest.mark.filterwarnings("error")
DOUBLE = Path(os.environ["AMP_BUILD_DIR"], "test/cuda-double")
CLASSIFIER = Path(__file__).parents[2] / "examples/classifier.onnx"


def get_error(got, path, feeds):
    """The worst relative L2 error against ONNX Runtime."""
    reference = open_session(onnx.load(path), optimize=False)
    assert list(got) == [output.name for output in reference.get_outputs()]
    want = reference.run(None, feeds)
    assert [a.dtype for a in got.values()] == [a.dtype for a in want]
    return max(map(relative_l2, got.values(), want))


def test_it_runs_in_silence_and_reads_the_model_once(tmp_path, capfd):
    path = shutil.copy(CLASSIFIER, tmp_path)
    with Session(path, device="cpu", threads=1) as session:
        os.remove(path)
        assert session.inputs == (Port("image", np.float32, (None, 3, 32, 32)),)
        assert [port.dtype for port in session.outputs] == [np.float32]
        for batch in (1, 3):
            feeds = {"image": noise(batch, 3, 32, 32)}
            assert get_error(session.run(feeds), CLASSIFIER, feeds) < 1e-5
        assert (session.device, session.notes, session.report) == ("cpu", (), None)
    assert capfd.readouterr() == ("", "")


def test_the_least_recently_used_shapes_are_dropped(mlp):
    session = Session(mlp, "cpu", cache_size=2)
    counts = []
    for rows in (1, 2, 1, 3, 1, 2):
        feeds = {"x": noise(rows, 8, seed=len(counts))}
        assert get_error(session.run(feeds), mlp, feeds) < 1e-5
        counts.append(session.compilations)
    assert counts == [1, 2, 2, 3, 3, 4]


@pytest.mark.parametrize(
    "body",
    [
        "y = MatMul(x, W0)",
        """y = If(c) <then_branch = t () => (float[n,8] a) { a = MatMul(x, W0) },
                      else_branch = e () => (float[n,8] b) { b = Neg(x) }>""",
    ],
)
def test_shapes_that_keep_changing_compile_only_when_they_return(save, body):
    path = save(f"g (float[n,8] x, bool c) => (float[n,8] y) {{ {body} }}")
    session = Session(path, "cpu")
    counts, interpreted = [], []
    for rows in (1, 2, 3, 4, 5, 6, 7, 8, 6, 9, 6, 10):
        feeds = {"x": noise(rows, 8), "c": np.array(True)}
        assert get_error(session.run(feeds), path, feeds) < 1e-5
        counts.append(session.compilations)
        if any("keep changing" in note for note in session.notes):
            interpreted.append(rows)
    assert counts == [1, 2, 3, 4, 4, 4, 4, 4, 5, 5, 5, 6]
    assert interpreted == [5, 6, 7, 8, 9]


@pytest.mark.parametrize(("exact", "want"), [(False, 1000), (True, np.inf)])
def test_shapes_that_keep_changing_overflow_as_a_plan_does(save, exact, want):
    path = save("""g (float16[n] x) => (float16[n] y) {
        square = Mul(x, x) y = Div(square, x) }""")
    session = Session(path, "cpu", exact=exact)
    for size in range(1, 7):
        got = session.run({"x": np.full(size, 1000, np.float16)})["y"]
        np.testing.assert_array_equal(got, np.float16([want] * size), strict=True)
    assert session.compilations == 4


@pytest.mark.parametrize(("dtype", "tolerance"), [("f16", 1e-2), ("bf16", 3e-2)])
def test_a_converted_model_runs_on_shapes_that_keep_changing(dtype, tolerance):
    session = Session(CLASSIFIER, "cpu", amp=True, dtype=dtype)
    for batch in range(1, 7):
        feeds = {"image": noise(batch, 3, 32, 32)}
        assert 0 < get_error(session.run(feeds), CLASSIFIER, feeds) < tolerance
    assert session.compilations == 4


def test_a_session_told_to_use_cuda_always_compiles(save):
    product = save("g (float[n,8] x) => (float[n,8] y) { y = MatMul(x, W0) }")
    script = """
session = amp_opt.Session(sys.argv[1], "cuda")
for rows in range(1, 7):
    session.run({"x": np.ones((rows, 8))})
print(session.device, session.compilations)
session.close()
"""
    assert run_on_the_double(script, product).stdout == "cuda 6\n"


def test_amp_converts_first(mlp, capfd):
    feeds = {"x": noise(4, 8)}
    session = Session(mlp, "cpu", amp=True, exact=True, deny="second", verify=feeds)
    assert 1e-6 < get_error(session.run(feeds), mlp, feeds) < 1e-2
    assert session.report.summary.low_flops_share == 0.5
    with pytest.raises(amp_opt.ShapeError, match=f"^{mlp}: error: the input 'x'"):
        session.run({"x": noise(4, 7)})
    assert capfd.readouterr() == ("", "")
    with pytest.raises(amp_opt.MissedError):
        Session(mlp, amp=True, deny="first", min_low_share=1)


def test_external_data_outlives_the_conversion(mlp, tmp_path):
    path = tmp_path / "external.onnx"
    onnx.save(onnx.load(mlp), path, save_as_external_data=True, size_threshold=0)
    feeds = {"x": noise(4, 8)}
    assert get_error(Session(path, "cpu", amp=True).run(feeds), mlp, feeds) < 1e-2


def test_only_an_exact_plan_shows_an_overflow_inside_a_step(save):
    path = save("""g (float16[2] x) => (float16[2] y) {
        square = Mul(x, x) y = Div(square, x) }""")
    feeds = {"x": np.float16([2, 1000])}
    assert list(Session(path, "cpu").run(feeds)["y"]) == [2, 1000]
    assert list(Session(path, "cpu", exact=True).run(feeds)["y"]) == [2, np.inf]


@pytest.mark.parametrize("dtype", ["f16", "bf16"])
def test_low_inputs_and_outputs(mlp, dtype):
    session = Session(mlp, "cpu", amp=True, dtype=dtype, low_io="*")
    x = noise(4, 8)
    want = Session(mlp, "cpu").run({"x": x})["y"]
    for given in (x, x.astype(ml_dtypes.bfloat16)):
        got = session.run({"x": given})["y"]
        assert got.dtype == session.outputs[0].dtype
        assert got.dtype == {"f16": np.float16, "bf16": np.float32}[dtype]
        assert 0 < relative_l2(got, want) < 3e-2


def test_a_routine_runs_on_the_host(save, capfd):
    path = save("g (float[n] x) => (int64[1,m] at) { [find] at = NonZero(x) }")
    session = Session(path, "cpu")
    for x in ([0, 1, 1], [1, 0, 0], [0]):
        at = session.run({"x": np.float32(x)})["at"]
        np.testing.assert_array_equal(at, np.nonzero(x), strict=True)
    (note,) = session.notes
    assert note == "no plan ran; the host ran NonZero 'find'"
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("interpret", [False, True])
def test_arrays_of_any_layout(mlp, interpret):
    session = Session(mlp, "cpu", interpret=interpret)
    x = noise(4, 8)
    want = session.run({"x": x})["y"]
    assert get_error({"y": want}, mlp, {"x": x}) < 1e-5
    for given in (
        np.asfortranarray(x),
        np.repeat(x, 2, axis=1)[:, ::2],
        x[::-1].copy()[::-1],
        x.astype(">f4"),
        np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1).reshape(4, 8),
        x.tolist(),
    ):
        got = session.run({"x": given})["y"]
        np.testing.assert_array_equal(got, want, strict=True)
        got[:] = 0  # Each result is the caller's own.
    assert session.run({"x": x[:0]})["y"].shape == (0, 8)


def test_scalars_booleans_and_defaults(save):
    path = save(
        """g (bool pick, int32 count, float scale) => (float y, int32 count) {
        c = Cast<to=1>(count) y = Where(pick, c, scale) }""",
        scale=np.float32(0.5),
    )
    session = Session(path, "cpu")
    assert session.inputs[2] == Port("scale", np.float32, (), has_default=True)
    got = session.run({"pick": True, "count": 3})
    np.testing.assert_array_equal(got["count"], np.array(3, np.int32), strict=True)
    assert got["y"] == 3
    assert session.run({"pick": False, "count": 3})["y"] == 0.5
    assert session.run({"pick": False, "count": 3, "scale": 2.0})["y"] == 2
    with pytest.raises(amp_opt.Error, match="'count' must be i32, but is i64"):
        session.run({"pick": True, "count": 2**40})
    with pytest.raises(amp_opt.Error, match="no input 'scael'; its inputs are: pick"):
        session.run({"pick": True, "count": 3, "scael": 2.0})


@pytest.mark.parametrize(
    ("feeds", "kind", "words"),
    [
        ({}, amp_opt.Error, "the input 'x' is missing"),
        ({"x": noise(2, 7)}, amp_opt.ShapeError, r"must be \?x8, but is 2x7"),
        ({"x": noise(8)}, amp_opt.ShapeError, r"must be \?x8, but is 8"),
        ({"x": np.ones((2, 8), int)}, amp_opt.Error, "must be f32, but is i64"),
        ({"x": np.ones((2, 8), complex)}, TypeError, "not complex128"),
        ({"x": None}, TypeError, "not object"),
        ({0: noise(2, 8)}, TypeError, "name must be a str"),
        (noise(2, 8), TypeError, "a dict of arrays"),
    ],
)
def test_wrong_inputs_leave_it_usable(mlp, feeds, kind, words):
    session = Session(mlp, "cpu", interpret=True)
    with pytest.raises(kind, match=words) as caught:
        session.run(feeds)
    assert type(caught.value) is kind
    good = {"x": noise(2, 8)}
    assert get_error(session.run(good), mlp, good) < 1e-5


def test_shapes_that_disagree_get_amp_runs_diagnostic(pair, tmp_path, capfd):
    feeds = {"x": noise(2, 8), "z": noise(3, 8)}
    with pytest.raises(amp_opt.ShapeError) as caught:
        Session(pair, "cpu").run(feeds)
    assert capfd.readouterr() == ("", "")
    np.savez(tmp_path / "in.npz", **feeds)
    said = tool("amp-run", pair, "--inputs", tmp_path / "in.npz", status=1).stderr
    assert str(caught.value) == said.rstrip() and "  note: " in said


def test_input_shapes_narrow_the_model(mlp):
    session = Session(mlp, "cpu", input_shapes={"x": (2, 8)})
    assert session.inputs[0].shape == session.outputs[0].shape == (2, 8)
    with pytest.raises(amp_opt.ShapeError, match="must be 2x8, but is 3x8"):
        session.run({"x": noise(3, 8)})


def test_indices_are_checked_on_every_run(save):
    path = save("g (int64[1] id) => (float[1,8] y) { y = Gather(W0, id) }")
    session = Session(path, "cpu")
    np.testing.assert_array_equal(session.run({"id": [7]})["y"], noise(8, 8)[7:])
    with pytest.raises(amp_opt.Error, match="holds the index 8"):
        session.run({"id": [8]})


def test_a_broken_model_fails_to_open(misshapen, mistyped, tmp_path, capfd):
    with pytest.raises(amp_opt.ShapeError, match="MatMul 'product'"):
        Session(misshapen)
    (tmp_path / "junk.onnx").write_text("junk")
    for path, words in [
        (mistyped, "(?s)Mul 'scale'.*help: converting"),
        (tmp_path / "junk.onnx", "junk.onnx: error"),
        (tmp_path / "absent.onnx", "cannot read it"),
        (tmp_path / "absent.plan", "absent.plan"),
    ]:
        with pytest.raises(amp_opt.Error, match=words) as caught:
            Session(path)
        assert type(caught.value) is amp_opt.Error
    assert capfd.readouterr() == ("", "")
    ones = np.ones((2, 8))
    got = Session(mistyped, "cpu", repair_only=True).run({"x": ones, "h": 2 * ones})
    np.testing.assert_array_equal(got["y"], 2 * ones)


def test_warnings_reach_the_caller(save):
    path = save("""g (float[2] x) => (seq(float[2]) all, float[2] y) {
        all = SequenceConstruct(x) y = Neg(x) }""")
    session = Session(path, "cpu")
    assert session.outputs[0] == Port("all", None, None)
    with pytest.warns(RuntimeWarning, match="'all' is no tensor") as caught:
        assert list(session.run({"x": noise(2)})) == ["y"]
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("keywords", "kind", "words"),
    [
        ({"device": "tpu"}, ValueError, "auto, cpu or cuda"),
        ({"threads": 0}, ValueError, "at least 1"),
        ({"threads": 1.5}, TypeError, "a whole number"),
        ({"cache_size": 0}, ValueError, "at least 1"),
        ({"input_shapes": {"x": (-1, 8)}}, ValueError, "lists of sizes"),
        ({"device": "cuda", "interpret": True}, ValueError, "exclude each other"),
        ({"dtype": "bf16"}, ValueError, "dtype has no effect without amp=True"),
        ({"fast": True}, TypeError, "unexpected keyword argument 'fast'"),
        ({"outputs": "y"}, amp_opt.Error, "are for TensorFlow's models"),
        ({"signature": "serve"}, amp_opt.Error, "are for TensorFlow's models"),
    ],
)
def test_bad_arguments(mlp, keywords, kind, words):
    with pytest.raises(kind, match=words):
        Session(mlp, **keywords)


def test_closing(mlp):
    with Session(mlp, "cpu") as session, pytest.raises(TypeError, match="copied"):
        copy.copy(session)
    session.close()
    with pytest.raises(ValueError, match="closed"):
        session.run({"x": noise(2, 8)})


def test_threads_share_sessions_and_open_their_own(mlp):
    shared = Session(mlp, "cpu", cache_size=2)

    def work(seed):
        feeds = {"x": noise(1 + seed % 3, 8, seed=seed)}
        session = shared if seed % 2 else Session(mlp, "cpu")
        return get_error(session.run(feeds), mlp, feeds)

    with ThreadPoolExecutor(4) as pool:
        assert max(pool.map(work, range(16))) < 1e-5


def test_closing_while_other_threads_run(mlp):
    session = Session(mlp, "cpu")
    feeds = {"x": noise(2, 8)}
    want = session.run(feeds)["y"]

    def work(index):
        if index == 20:
            session.close()
        try:
            return np.array_equal(session.run(feeds)["y"], want)
        except ValueError:
            return "closed"

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(work, range(40))) == {True, "closed"}


def run_on_the_double(script, *arguments, status=0, **variables):
    """CUDA is opened once in a process, so the double gets one of its own."""
    env = os.environ | {"AMP_CUDA_LIBRARY_PATH": str(DOUBLE)} | variables
    script = f"import sys, amp_opt, numpy as np\n{script}"
    return tool(sys.executable, "-c", script, *arguments, env=env, status=status)


def test_models_and_saved_plans_run_on_cuda(save, tmp_path):
    path = save("g (float[n,8] x) => (float[n,8] y) { y = MatMul(x, W0) }")
    plan = tmp_path / "model.plan"
    amp_opt.convert(path, plan, target="sm_80", input_shapes={"x": (8, 8)}, deny="*")
    script = """
sessions = [amp_opt.Session(path) for path in sys.argv[2:]]
got = [s.run({"x": np.eye(8)})["y"] for s in sessions for _ in range(3)]
np.save(sys.argv[1], got)
print(*[s.device for s in sessions], sessions[1].inputs[0].shape)
try:
    sessions[1].run({"x": np.eye(8)[:2]})
except amp_opt.ShapeError as error:
    print(error)
for session in sessions:
    session.close()
"""
    done = run_on_the_double(script, tmp_path / "got.npy", path, plan)
    assert done.stdout.splitlines() == [
        "cuda cuda (8, 8)",
        f"{plan}: error: the input 'x' must be 8x8, but is 2x8",
    ]
    assert not done.stderr
    np.testing.assert_array_equal(np.load(tmp_path / "got.npy"), [noise(8, 8)] * 6)
    with pytest.raises(amp_opt.Error, match="runs on CUDA alone"):
        Session(plan, "cpu")
    with pytest.raises(ValueError, match="not a saved plan"):
        Session(plan, amp=True)


def test_dropping_a_plan_spares_the_weights_of_the_others(tmp_path):
    """On CUDA each plan pads the first filter, and frees that copy when it goes."""
    low = tmp_path / "low.onnx"
    amp_opt.convert(CLASSIFIER, low)
    feeds = {"image": noise(3, 3, 32, 32)}
    np.save(tmp_path / "image.npy", feeds["image"])
    script = """
handle, image = amp_opt._handle.Handle(), np.load(sys.argv[2])
handle.call("open", sys.argv[1], {"embed_kernel_ir": True, "cache_size": 2})
for batch in (1, 3, 2, 3):
    outputs = handle.call("run", {"image": image[:batch]}).outputs
np.savez(sys.argv[3], **outputs)
state = handle.call("describe").json
print(state["device"], state["compilations"])
handle.close()
"""
    done = run_on_the_double(script, low, tmp_path / "image.npy", tmp_path / "got.npz")
    assert (done.stdout, done.stderr) == ("cuda 3\n", "")
    with np.load(tmp_path / "got.npz") as got:
        assert get_error(dict(got), CLASSIFIER, feeds) < 1e-2


def test_without_a_gpu(mlp):
    script = """
session = amp_opt.Session(sys.argv[1])
print(session.device, *session.notes)
amp_opt.Session(sys.argv[1], "cuda")
"""
    done = run_on_the_double(script, mlp, status=1, AMP_DOUBLE_FAIL="cuInit")
    assert done.stdout.startswith("cpu no GPU can be used: ")
    assert "error: cannot run on CUDA: " in done.stderr
