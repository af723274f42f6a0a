"""Compiles the C programs beside these tests against the build's libamp.so."""

import os
import sys
from pathlib import Path

import onnx
import pytest
from harness import build, tool

HERE = Path(__file__).parent
# Its seeds are TensorFlow's and PyTorch's files, made without either.
sys.path.append(str(HERE.parent / "Fuzz"))


@pytest.fixture(scope="session")
def library():
    return Path(os.environ["AMP_BUILD_DIR"], "lib/libamp.so")


@pytest.fixture(scope="session")
def compile_c(library, tmp_path_factory):
    def compile_c(name):
        program = tmp_path_factory.mktemp(name) / name
        flags = ["-std=c99", "-Wall", "-Werror", "-I", HERE.parents[1] / "include"]
        links = [library, f"-Wl,-rpath,{library.parent}", "-pthread", "-lm", "-ldl"]
        tool("clang", *flags, HERE / f"{name}.c", *links, "-rdynamic", "-o", program)
        return program

    return compile_c


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Each test has a folder of its own, with a small model in it."""
    monkeypatch.chdir(tmp_path)
    text = """mlp (float[n,8] x) => (float[n,8] y) {
        [first] a = MatMul(x, W0)
        [bend] b = Relu(a)
        [second] y = MatMul(b, W1) }"""
    onnx.save(build(text), "mlp.onnx")
