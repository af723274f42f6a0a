"""libamp.so as a C program sees it."""

import os
import re
from pathlib import Path

from harness import tool

HERE = Path(__file__).parent
INCLUDE = HERE.parents[1] / "include"
LIBRARY = Path(os.environ["AMP_BUILD_DIR"], "lib/libamp.so")


def test_only_the_headers_functions_are_exported():
    headers = [INCLUDE / "amp-c/Session.h", INCLUDE / "amp/Driver/Tools.h"]
    declared = {f for h in headers for f in re.findall(r"(amp\w+)\(", h.read_text())}
    listing = tool("llvm-nm", "-D", "--defined-only", "-j", LIBRARY).stdout
    assert set(listing.split()) == declared


def test_a_c_program_runs_a_model_and_survives_its_own_mistakes(save, tmp_path):
    model = save("g (float[n] x) => (float[n] y) { y = Neg(x) }")
    program = tmp_path / "client"
    flags = ["-std=c99", "-Wall", "-Werror", f"-Wl,-rpath,{LIBRARY.parent}"]
    tool("clang", *flags, "-I", INCLUDE, HERE / "client.c", LIBRARY, "-o", program)
    done = tool(program, model)
    assert done.stdout.splitlines() == [
        "2 error: the options must be a JSON object",
        "2 error: there is no option 'fast'",
        "2 error: no model is given",
        "2 error: the session is null",
        "2 error: the input 'x' is given twice",
        "2 error: the input 'x' has the unknown type 'f8'",
        "2 error: the input 'x' has no data",
        "2 error: the input 'x' has a negative or impossible size",
        f"3 {model}: error: the input 'x' must be ?, but is scalar",
        "2 error: the GPU's part of the run is null",
        f"1 {model}: error: the input 'x' is on a GPU, but the session runs on the CPU",
        f"1 {model}: error: the outputs cannot stay on a GPU, since the session runs "
        "on the CPU",
        "y f32 2: -1 -2",
    ]
    assert not done.stderr
