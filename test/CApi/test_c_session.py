"""Sessions as a C program sees them."""

import onnx
from harness import build, tool


def test_a_c_program_runs_a_model_and_survives_its_own_mistakes(compile_c):
    model = "neg.onnx"
    onnx.save(build("g (float[n] x) => (float[n] y) { y = Neg(x) }"), model)
    done = tool(compile_c("client"), model)
    assert done.stdout.splitlines() == [
        "2 error: the options must be a JSON object, but are not JSON at byte 2",
        "2 error: there is no option 'fast'",
        "2 error: no model is given",
        "2 error: there is no place for the session",
        "2 error: the session is null",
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
