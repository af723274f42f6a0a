"""The CMake package itself: its components, its headers and its version."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from harness import noise, tool

TOOLCHAIN = os.environ["AMP_TOOLCHAIN"]
EXAMPLE = Path(__file__).resolve().parents[2] / "examples/classifier.onnx"
PROGRAM = """
#include "amp/Driver/Driver.h"

int main(int, char **argv) {
  amp::ConvertOptions options;
  options.path = argv[1];
  options.output = argv[2];
  return static_cast<int>(amp::convert(options));
}
"""


def configure(folder, search, body, status=0):
    head = "cmake_minimum_required(VERSION 3.28)\nproject(user)\n"
    (folder / "CMakeLists.txt").write_text(head + body)
    return tool(
        *("cmake", "-S", folder, "-B", folder / "build", "-GNinja"),
        f"-DCMAKE_PREFIX_PATH={search}",
        "-DCMAKE_CXX_SCAN_FOR_MODULES=OFF",
        "-DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld",
        env=os.environ | {"CC": "clang", "CXX": "clang++"},
        status=status,
    )


def test_a_program_links_the_driver(prefix, tmp_path):
    (tmp_path / "main.cpp").write_text(PROGRAM)
    body = """
        find_package(amp-opt 0.1 REQUIRED)
        find_package(amp-opt REQUIRED COMPONENTS driver)
        add_executable(user main.cpp)
        target_link_libraries(user amp::Driver)"""
    configure(tmp_path, f"{prefix};{TOOLCHAIN}", body)
    tool("cmake", "--build", tmp_path / "build")
    tool(tmp_path / "build/user", EXAMPLE, tmp_path / "got.onnx", env={})
    tool(prefix / "bin/amp-opt", EXAMPLE, "-o", tmp_path / "want.onnx", env={})
    assert (tmp_path / "got.onnx").read_bytes() == (tmp_path / "want.onnx").read_bytes()


HOST = """
#include <amp-c/Amp.h>
#include <iostream>

// Stands for a protobuf, a libzip and a oneDNN of other versions.
extern "C" {
void zip_open() { __builtin_trap(); }
void dnnl_engine_create() { __builtin_trap(); }
void _ZN6google8protobuf14DescriptorPool24InternalAddGeneratedFileEPKvi() {
  __builtin_trap();
}
}

int main(int, char **argv) {
  const AmpReply *reply = ampConvert(argv[1], nullptr, R"({"verify": "in.npz"})");
  std::cout << reply->diagnostics << 1.5;
  return reply->status;
}
"""


def test_a_host_keeps_its_own_compiler_and_libraries(prefix, tmp_path):
    compiler = shutil.which("g++", path=os.defpath)
    if not compiler:
        pytest.skip("the system has no g++")
    (tmp_path / "host.cpp").write_text(HOST)
    np.savez(tmp_path / "in.npz", image=noise(1, 3, 32, 32))
    flags = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"]
    bare = {"cwd": tmp_path, "env": {"PATH": os.defpath}}
    tool(compiler, "host.cpp", "-rdynamic", *flags, "-lamp", **bare)
    said = tool("./a.out", EXAMPLE, **bare).stdout
    assert "within the tolerance" in said and said.endswith("1.5")
    assert TOOLCHAIN not in tool("ldd", "a.out", **bare).stdout


@pytest.mark.parametrize(
    ("request_", "cause"),
    [("99", "compatible"), ("COMPONENTS gpu", "no component 'gpu'")],
)
def test_what_it_lacks_is_refused(prefix, tmp_path, request_, cause):
    body = f"find_package(amp-opt {request_} REQUIRED)"
    assert cause in configure(tmp_path, prefix, body, status=1).stderr


def test_its_files_name_no_folder_of_the_build(prefix):
    for file in (prefix / "lib/cmake/amp-opt").iterdir():
        for folder in (TOOLCHAIN, os.environ["AMP_BUILD_DIR"]):
            assert folder not in file.read_text(), file.name
