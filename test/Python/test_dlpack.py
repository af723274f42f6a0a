"""Arrays that come and go through DLPack, on the host and on the CUDA double."""

import gc
import os
import pickle
import sys
from pathlib import Path

import amp_opt
import ml_dtypes
import numpy as np
import onnx
import pytest
from amp_opt import GpuArray, Session
from gpu_library import DOUBLE, Gpu, Lent, Unversioned, get_head
from harness import build, noise, tool

pytestmark = pytest.mark.filterwarnings("error")
PRODUCT = "g (float[n,8] x) => (float[n,8] y) { y = MatMul(x, W0) }"
BFLOAT, CUDA = 4, 2


def open_text(folder, text, device="cuda", **weights):
    onnx.save(build(text, **weights), folder / "model.onnx")
    return Session(folder / "model.onnx", device)


def open_identity(folder, kind, device="cuda"):
    text = f"g ({kind}[n,m] x) => ({kind}[n,m] y) {{ y = Identity(x) }}"
    return open_text(folder, text, device)


def assert_product(got, x):
    np.testing.assert_allclose(got, x @ noise(8, 8), rtol=1e-4, atol=1e-5)


def take_log(folder):
    lines = (folder / "log").read_text().splitlines()
    (folder / "log").write_text("")
    return [line.split()[0] for line in lines]


@pytest.mark.parametrize("wrap", [Lent, Unversioned])
def test_an_array_on_the_host_may_have_any_strides(tmp_path, wrap):
    session = open_text(tmp_path, PRODUCT, "cpu")
    for x in (noise(3, 8), noise(8, 6).T[::-2], noise(3, 8).astype(np.float16)):
        before = sys.getrefcount(x)
        assert_product(session.run({"x": wrap(x)})["y"], x)
        assert sys.getrefcount(x) == before


def test_types_on_the_host(tmp_path):
    session = open_identity(tmp_path, "float", "cpu")
    x = noise(2, 3).astype(ml_dtypes.bfloat16)
    got = session.run({"x": Lent(x.view(np.uint16), code=BFLOAT)})["y"]
    np.testing.assert_array_equal(got, x.astype(np.float32))
    assert session.run({"x": Lent(np.zeros((0, 3)))})["y"].shape == (0, 3)
    with pytest.raises(TypeError, match="'x' must hold booleans, integers or floats"):
        session.run({"x": Lent(np.zeros((2, 3), np.complex64))})


def test_a_session_on_the_cpu_takes_nothing_from_a_device(tmp_path):
    session, x = open_text(tmp_path, PRODUCT, "cpu"), noise(2, 8)
    with pytest.raises(ValueError, match=r"'x' is on GPU 0, but .* on the CPU"):
        session.run({"x": Lent(x, (CUDA, 0))})
    with pytest.raises(ValueError, match="'x' is on a device of DLPack's type 10"):
        session.run({"x": Lent(x, (10, 0))})
    with pytest.raises(ValueError, match="outputs cannot stay on a GPU"):
        session.run({"x": x}, gpu_outputs=True)

    class Copying(Lent):
        def __array__(self, dtype=None, copy=None):
            return self.array

    assert_product(session.run({"x": Copying(x, (CUDA, 0))})["y"], x)


def arrays_stay_on_the_gpu(gpu, folder):
    session = open_text(folder, PRODUCT)
    for seed in range(3):
        x = noise(4, 8, seed=seed)
        assert_product(session.run({"x": gpu.upload(x)})["y"], x)
    for seed in range(3):
        x = noise(4, 8, seed=seed)
        lent = Unversioned(gpu.upload(x))
        take_log(folder)
        y = session.run({"x": lent}, gpu_outputs=True)["y"]
        calls = take_log(folder)
        assert (type(y), y.shape, y.dtype) == (GpuArray, (4, 8), "f32")
        assert_product(gpu.download(y), x)
        assert_product(gpu.download(Unversioned(y)), x)
    assert calls == ["cuMemcpyDtoDAsync", "cuGraphLaunch", "cuMemcpyDtoDAsync"]
    assert_product(session.run({"x": y})["y"], gpu.download(y))
    assert (session.notes, session.compilations) == ((), 1)
    session.close()


def inputs_may_lie_in_both_places(gpu, folder):
    text = "g (float[4,8] a, float[8,2] b) => (float[4,2] y) { y = MatMul(a, b) }"
    a, b = noise(4, 8), noise(8, 2)
    with open_text(folder, text) as session:
        for feeds in [{"b": gpu.upload(b), "a": a}, {"b": b, "a": gpu.upload(a)}] * 2:
            np.testing.assert_allclose(session.run(feeds)["y"], a @ b, atol=1e-5)


def every_type_comes_back(gpu, folder):
    kinds = {"bool": bool, "int8": "i1", "uint16": "u2", "int64": "i8", "double": "f8"}
    for kind, dtype in kinds.items():
        x = np.arange(6).reshape(2, 3).astype(dtype)
        with open_identity(folder, kind) as session:
            y = session.run({"x": gpu.upload(x)}, gpu_outputs=True)["y"]
        np.testing.assert_array_equal(gpu.download(y), x, strict=True)
    x = noise(2, 3).astype(ml_dtypes.bfloat16)
    with open_identity(folder, "bfloat16") as session:
        lent = gpu.upload(x.view(np.uint16), code=BFLOAT)
        y = session.run({"x": lent}, gpu_outputs=True)["y"]
        capsule = y.__dlpack__()
        assert (y.dtype, get_head(capsule).code) == ("bf16", BFLOAT)
        np.testing.assert_array_equal(session.run({"x": y})["y"], x.astype("f4"))
        empty = session.run({"x": np.zeros((0, 3))}, gpu_outputs=True)["y"]
        assert session.run({"x": empty})["y"].shape == (0, 3)


def an_output_lives_while_anything_holds_it(gpu, folder):
    before, x = gpu.count_live_objects(), noise(2, 8)
    with open_text(folder, PRODUCT) as session:
        y = session.run({"x": x}, gpu_outputs=True)["y"]
    assert_product(gpu.download(y), x)
    capsules = [y.__dlpack__(), y.__dlpack__(max_version=(1, 0))]
    del y
    while capsules:
        assert gpu.count_live_objects() > before
        capsules.pop()
    assert gpu.count_live_objects() == before


def detours_through_the_host_are_noted(gpu, folder):
    x = noise(2, 8)
    with open_text(folder, PRODUCT) as session:
        assert_product(session.run({"x": gpu.upload(x.astype("f8"))})["y"], x)
        assert session.notes == (
            "the input 'x' went through the host, to turn from f64 into f32",
        )
        session.run({"x": gpu.upload(x)})
        assert session.notes == ()
    text = """g (float[2,8] x, bool c) => (float[2,8] y) {
        y = If(c) <then_branch = t () => (float[2,8] a) { a = MatMul(x, W0) },
                   else_branch = e () => (float[2,8] b) { b = MatMul(x, W1) }> }"""
    with open_text(folder, text) as session:
        feeds = {"x": gpu.upload(x), "c": gpu.upload(np.array(True))}
        assert_product(gpu.download(session.run(feeds, gpu_outputs=True)["y"]), x)
        assert "did not run as one plan" in session.notes[-1]


def wrong_arrays_are_named(gpu, folder):
    session, x = open_text(folder, PRODUCT), noise(8, 8)
    for array, error, words in [
        (gpu.upload(x.T), ValueError, r"'x' is on the GPU, so it must be contiguous"),
        (gpu.upload(x, device=(CUDA, 1)), ValueError, "on GPU 1, but .* on GPU 0"),
        (Lent(x, (CUDA, 0)), amp_opt.Error, "'x': it does not lie in GPU memory"),
        (gpu.upload(x[:, :7].copy()), amp_opt.ShapeError, r"'x' must be \?x8"),
        (gpu.upload(x.astype("i4")), amp_opt.Error, "'x' must be f32, but is i32"),
    ]:
        with pytest.raises(error, match=words):
            session.run({"x": array})
    y = session.run({"x": gpu.upload(x)}, gpu_outputs=True)["y"]
    assert_product(gpu.download(y), x)
    with pytest.raises(BufferError, match="not copied"):
        y.__dlpack__(dl_device=(1, 0))
    for refused in (np.asarray, pickle.dumps):
        with pytest.raises(TypeError, match="a GpuArray"):
            refused(y)
    session.close()


def a_child_process_takes_nothing_from_the_gpu(gpu, folder):
    amp_opt._handle._IMPORTER = None  # As after a fork.
    with open_text(folder, PRODUCT) as session:
        assert_product(session.run({"x": Lent(np.eye(8))})["y"], np.eye(8))
        with pytest.raises(ValueError, match="in a child process"):
            session.run({"x": gpu.upload(noise(2, 8))})


@pytest.mark.parametrize(
    "scenario",
    [
        arrays_stay_on_the_gpu,
        inputs_may_lie_in_both_places,
        every_type_comes_back,
        an_output_lives_while_anything_holds_it,
        detours_through_the_host_are_noted,
        wrong_arrays_are_named,
        a_child_process_takes_nothing_from_the_gpu,
    ],
)
def test_on_the_double(scenario, tmp_path):
    """Each has a process of its own, at whose end the double reports leaks."""
    env = os.environ | {
        "AMP_CUDA_LIBRARY_PATH": str(DOUBLE),
        "AMP_DOUBLE_LOG": str(tmp_path / "log"),
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    done = tool(sys.executable, __file__, scenario.__name__, tmp_path, env=env)
    assert not done.stderr


if __name__ == "__main__":
    device = Gpu()
    globals()[sys.argv[1]](device, Path(sys.argv[2]))
    gc.collect()
    device.close()
