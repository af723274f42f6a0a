"""No call ends its host, prints, or changes it, whatever state the host is in."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from fuzz_seeds import hostile
from harness import build, noise, tool

CHECKS = {"verify": "random", "tolerance": 0.5, "report": "r.html"}
UNLOADER = """
import _ctypes, ctypes, sys
_ctypes.dlclose(ctypes.CDLL(sys.argv[1])._handle)
print(open("/proc/self/maps").read())
"""


@pytest.fixture(scope="module")
def host(compile_c):
    program = compile_c("host")

    def host(state, model="mlp.onnx", output="out.onnx", options=CHECKS, **more):
        more["env"] = os.environ | {"AMP_CACHE_DIR": "cache"} | more.get("env", {})
        done = tool(
            program, state, model, output, json.dumps(options), input="", **more
        )
        assert not done.stderr
        assert "changed:" not in done.stdout
        assert not list(Path().glob(".amp-*"))
        return done.stdout

    return host


def assert_worked(said):
    assert {"convert: 0", "open: 0", "run: 0"} <= set(said.splitlines()), said


def test_an_ordinary_host(host):
    assert_worked(host("ordinary"))


def test_the_deepest_models_on_a_stack_of_64_kib(host):
    Path("deep.pb").write_bytes(hostile.make_cases(4, 65)["graph.pb"])
    said = host("small-stack", "deep.pb", "deep.mlir", {})
    assert {"convert: 0", "open: 0"} <= set(said.splitlines())
    assert "convert: 0" in host("small-stack", "deep.mlir", "again.mlir", {})
    assert host("small-stack") == host("ordinary")


def test_a_host_that_traps_overflows_and_flushes_subnormals(host):
    text = "g (float[1,8] x) => (float[1,8] y) { y = Add(x, x) }"
    onnx.save(build(text), "double.onnx")
    said = host("fast-math", "double.onnx")
    assert_worked(said)
    bits = np.float32([2 * np.float32(1e-40), np.inf]).view(np.uint32)
    assert f"bits: {bits[0]:08x} {bits[1]:08x}" in said


def test_a_host_that_writes_numbers_with_commas(host):
    Path("source").write_text(
        'LC_NUMERIC\ndecimal_point ","\nthousands_sep ""\ngrouping -1\nEND LC_NUMERIC\n'
    )
    if localedef := shutil.which("localedef"):
        # It warns of the other categories, and so has no status to go by.
        subprocess.run(
            [localedef, "-c", "-i", "source", "./commas"], capture_output=True
        )
    if not Path("commas/LC_NUMERIC").exists():
        pytest.skip("the system's localedef cannot make a locale")
    said = host("commas", env={"LOCPATH": os.getcwd(), "LC_ALL": "commas"})
    assert said == host("ordinary")


def test_a_thread_is_cancelled_only_after_its_calls(host):
    assert host("cancelled") == host("ordinary") + "cancelled\n"


def test_a_limit_on_the_size_of_files(host):
    said = host("small-files", options={})
    assert "convert: 1" in said
    assert "out.onnx: error: cannot write it: File too large" in said
    # Its kernels do not fit in the disk cache either.
    assert "run: 0" in said


def test_a_pipe_that_is_closed_early(host):
    text = "g (float[n,8] x) => (float[n,m] y) { y = MatMul(x, wide) }"
    onnx.save(build(text, wide=noise(8, 1 << 17)), "wide.onnx")
    os.mkfifo("pipe")
    with subprocess.Popen(["head", "-c1", "pipe"], stdout=subprocess.DEVNULL) as reader:
        try:
            said = host("ordinary", "wide.onnx", "pipe", {})
        finally:
            reader.kill()
    assert "pipe: error: cannot write it: Broken pipe" in said


def test_a_model_that_needs_more_memory_than_there_is(host):
    text = "g (float[1,8] x) => (float[n,8] y) { y = Expand(x, sizes) }"
    onnx.save(build(text, sizes=np.int64([1 << 24, 8])), "large.onnx")
    said = host("little-memory", "large.onnx", env={"MALLOC_ARENA_MAX": "1"})
    convert, run = said.split("open: 0")
    assert "convert: 1" in convert and "memory" in convert
    assert "run: 1" in run and "memory" in run
    assert not Path("out.onnx").exists()


def test_a_fatal_error_in_llvm(host):
    """The file and the parser's copy of the text fit, and LLVM's own copy does not."""
    Path("long.mlir").write_text(
        f'module attributes {{a.b = "{"x" * (95 << 20)}"}} {{}}'
    )
    said = host("little-memory", "long.mlir", "o.mlir", env={"MALLOC_ARENA_MAX": "1"})
    Path("long.mlir").unlink()
    assert said.startswith("convert: 1\nerror: Buffer allocation failed\nopen: 1\n")


def test_the_library_stays_loaded_when_it_is_closed(library):
    assert "libamp.so" in tool(sys.executable, "-c", UNLOADER, library).stdout
