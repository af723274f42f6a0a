"""Sessions in processes that cannot hold libamp.so themselves."""

import os
import sys

import amp_opt
import numpy as np
import pytest
from harness import noise, tool

# It saves its results, and shows that plans are kept and errors keep their kinds.
USE = """
def use():
    with amp_opt.Session(sys.argv[1], "cpu") as session:
        rows = [session.run({"x": np.eye(8)})["y"] for _ in range(2)]
        np.save(sys.argv[2], rows)
        try:
            session.run({"x": np.eye(7)})
        except amp_opt.ShapeError as error:
            print(session.compilations, str(error).partition("error: ")[2], flush=True)
"""
SAID = "1 the input 'x' must be ?x8, but is 7x7"


@pytest.fixture
def run_script(save, tmp_path):
    def run_script(before, after):
        model = save("g (float[n,8] x) => (float[n,8] y) { y = MatMul(x, W0) }")
        script = f"{before}\nimport sys, amp_opt, numpy as np\n{USE}\n{after}"
        done = tool(sys.executable, "-Werror", "-c", script, model, tmp_path / "y.npy")
        np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), [noise(8, 8)] * 2)
        assert not done.stderr
        return done.stdout.splitlines()

    return run_script


def test_a_host_whose_libraries_do_not_suit_ours(run_script, tmp_path):
    """An empty oneDNN stands in for a libstdc++ that is too old."""
    other = tmp_path / "other.so"
    flags = ["-shared", "-Wl,-soname,libdnnl.so.3"]
    tool("clang", *flags, "-x", "c", os.devnull, "-o", other)
    after = "use(); print('libamp' in Path('/proc/self/maps').read_text())"
    before = f"import ctypes; from pathlib import Path; ctypes.CDLL({str(other)!r})"
    assert run_script(before, after) == [SAID, "False"]


def test_a_forked_process_opens_sessions_of_its_own(run_script):
    after = """
import multiprocessing
inherited = amp_opt.Session(sys.argv[1], "cpu", threads=2)
inherited.run({"x": np.ones((65536, 8))})
def work():
    use()
    try:
        inherited.run({"x": np.eye(8)})
    except amp_opt.Error as error:
        print(error)
child = multiprocessing.get_context("fork").Process(target=work)
child.start()
child.join()
print(child.exitcode, inherited.run({"x": np.eye(8)})["y"].shape)
"""
    assert run_script("", after) == [
        SAID,
        "a session does not survive a fork; open one in this process",
        "0 (8, 8)",
    ]


def test_a_library_that_no_process_can_load(mlp, tmp_path, monkeypatch):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/libamp.so").write_text("junk")
    monkeypatch.setenv("AMP_BUILD_DIR", str(tmp_path))
    with pytest.raises(amp_opt.Error, match="libamp.so: file too short"):
        amp_opt.Session(mlp)
