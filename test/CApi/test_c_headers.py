"""The headers, the exported symbols, and the versions."""

import ctypes
import re
from pathlib import Path

import pytest
from harness import tool

INCLUDE = Path(__file__).resolve().parents[2] / "include"
HEADERS = sorted((INCLUDE / "amp-c").iterdir())
STRICT = ["-fsyntax-only", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-I", INCLUDE]
# What programs have been built on. None of it may change within a major version.
RELEASED = """
#include <amp-c/Session.h>
#define HOLDS(claim) _Static_assert(claim, "")
HOLDS(AmpStatusOk == 0 && AmpStatusError == 1 && AmpStatusBadArgument == 2);
HOLDS(AmpStatusShapeError == 3 && AmpStatusMissed == 4 && sizeof(AmpStatus) == 4);
HOLDS(sizeof(AmpTensor) == 40 && sizeof(AmpGpuRun) == 32);
HOLDS(offsetof(AmpTensor, type) == 8 && offsetof(AmpTensor, dims) == 16);
HOLDS(offsetof(AmpTensor, rank) == 24 && offsetof(AmpTensor, data) == 32);
HOLDS(offsetof(AmpGpuRun, inputCount) == 8 && offsetof(AmpGpuRun, stream) == 16);
HOLDS(offsetof(AmpReply, diagnostics) == 8 && offsetof(AmpReply, json) == 16);
HOLDS(offsetof(AmpReply, outputs) == 24 && offsetof(AmpReply, outputCount) == 32);
void (*const freeReply)(const AmpReply *) = ampReplyFree;
"""


def list_functions(code):
    return set(re.findall(r"\b(amp[A-Z]\w+)\(", code))


def test_exactly_the_headers_functions_are_exported(library):
    whole = tool("clang", "-E", "-x", "c", INCLUDE / "amp-c/Amp.h").stdout
    assert list_functions(whole) == list_functions(
        "".join(map(Path.read_text, HEADERS))
    )
    listing = tool("llvm-nm", "-D", "--defined-only", "-j", library).stdout
    assert set(listing.split()) == list_functions(whole) | {"ampOptMain", "ampRunMain"}


@pytest.mark.parametrize(("language", "standard"), [("c", "c99"), ("c++", "c++11")])
@pytest.mark.parametrize("header", HEADERS, ids=lambda path: path.name)
def test_each_header_stands_alone(header, language, standard):
    code = f"#include <amp-c/{header.name}>\n" * 2
    tool("clang", *STRICT, f"-std={standard}", "-x", language, "-", input=code)


def test_cpp_sees_the_functions_by_their_c_names():
    names = list_functions("".join(map(Path.read_text, HEADERS)))
    code = "#include <amp-c/Amp.h>\n"
    code += "".join(f"auto to_{name} = {name};\n" for name in names)
    tool("clang", "-c", "-I", INCLUDE, "-x", "c++", "-", "-o", "a.o", input=code)
    assert set(tool("llvm-nm", "-u", "-j", "a.o").stdout.split()) == names


def test_the_layouts_are_those_that_were_released():
    tool("clang", *STRICT, "-std=c11", "-x", "c", "-", input=RELEASED)


def test_the_versions(library):
    amp = ctypes.CDLL(library)
    header = (INCLUDE / "amp-c/Version.h").read_text()
    stated = re.findall(r"#define AMP_API_VERSION_M\w+ (\d+)", header)
    assert [amp.ampApiVersionMajor(), amp.ampApiVersionMinor()] == [*map(int, stated)]
    amp.ampReleaseVersion.restype = ctypes.c_char_p
    release = tool("amp-opt", "--version").stdout.split()[1]
    assert amp.ampReleaseVersion().decode() == release
