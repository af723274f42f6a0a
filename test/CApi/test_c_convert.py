"""ampConvert and ampCheck do what amp-opt does, and print nothing."""

import ctypes
import json
import re
import shlex
from ctypes import c_char_p
from pathlib import Path

import onnx
import pytest
from fuzz_seeds import graphdef as tf
from fuzz_seeds import hostile
from harness import build, tool

OK, ERROR, BAD_ARGUMENT, SHAPE_ERROR, MISSED = range(5)


class Reply(ctypes.Structure):
    _fields_ = [("status", ctypes.c_int), ("diagnostics", c_char_p), ("json", c_char_p)]


@pytest.fixture
def call(library, capfd):
    """Gives a call's status, diagnostics and JSON. A dict is passed as JSON."""
    amp = ctypes.CDLL(library)

    def call(name, *arguments):
        function = getattr(amp, name)
        function.restype = ctypes.POINTER(Reply)
        texts = [json.dumps(a) if isinstance(a, dict) else a for a in arguments]
        reply = function(*[None if text is None else text.encode() for text in texts])
        got = reply[0].status, reply[0].diagnostics.decode(), reply[0].json.decode()
        amp.ampReplyFree(reply)
        assert capfd.readouterr() == ("", "")
        return got

    return call


def take_outputs():
    """Read and remove all that a job has left, hidden files too."""
    paths = [path for path in Path("out").rglob("*") if path.is_file()]
    files = {path: path.read_bytes() for path in paths}
    for path in paths:
        path.unlink()
    assert not list(Path("out").glob(".*"))
    return files


@pytest.fixture
def compare(call):
    """Demands of a call the words, the report and the files that the flags give."""
    Path("out").mkdir()

    def compare(model, output, options, flags, status=OK):
        if output:
            got, action = call("ampConvert", model, output, options), ["-o", output]
        else:
            got, action = call("ampCheck", model, options), ["--check-only"]
        files = take_outputs()
        ending = {SHAPE_ERROR: 1, MISSED: 3}.get(status, status)
        words = [model, *action, *shlex.split(flags), "--report=-"]
        done = tool("amp-opt", *words, status=ending)
        assert got == (status, done.stderr, done.stdout)
        assert files == take_outputs()
        assert bool(files) == bool(output and status == OK)
        return done.stderr

    return compare


SAME = {
    "": None,
    "--dtype bf16 --lists-only": {"dtype": "bf16", "lists_only": True},
    "--deny first --allow second": {"deny": "first", "allow": ["second"]},
    "--infer bend --clear first": {"infer": "bend", "clear": "first"},
    "--unlist Relu --low-io x --low-io y": {"unlist": "Relu", "low_io": ["x", "y"]},
    "--input-shape x=64x8 --target sm_80": {
        "input_shapes": {"x": [64, 8]},
        "target": "sm_80",
    },
    "--repair-only": {"repair_only": True, "ignore_saved": False},
    "--explain bend --min-low-share 0.5": {"explain": "bend", "min_low_share": 0.5},
    "--verify random --tolerance 0.25": {"verify": "random", "tolerance": 0.25},
    "--calibrate random --tolerance y=1e-7 --tolerance 1": {
        "calibrate": ["random"],
        "tolerance": {"y": 1e-7, "": 1},
    },
    "--policy p.json --save-policy out/p.json --report out/r.html": {
        "policy": "p.json",
        "save_policy": "out/p.json",
        "report": "out/r.html",
    },
    "--policy p.json --lists-only=false --save-policy out/p.json": {
        "policy": "p.json",
        "lists_only": False,
        "save_policy": "out/p.json",
    },
}


@pytest.mark.parametrize("flags", SAME)
def test_an_option_does_what_its_flag_does(compare, flags):
    Path("p.json").write_text('{"deny": ["second"], "lists_only": true}')
    compare("mlp.onnx", "out/m.onnx", SAME[flags], flags)


def test_saved_choices_count_unless_they_are_ignored(compare):
    tool("amp-opt", "mlp.onnx", "--deny", "MatMul", "-o", "wide.onnx")
    assert " 0 of 3" in compare("wide.onnx", "out/m.mlir", {}, "")
    said = compare("wide.onnx", "out/m.mlir", {"ignore_saved": True}, "--ignore-saved")
    assert " 3 of 3" in said


@pytest.mark.parametrize("switch", ["exact", "tf32"])
def test_a_plan(compare, switch):
    options = {"target": "sm_80", "input_shapes": {"x": [8, 8]}, "deny": "second"}
    flags = f"--target sm_80 --input-shape x=8x8 --deny second --{switch}"
    compare("mlp.onnx", "out/m.plan", options | {switch: True}, flags)


def test_a_tensorflow_graph(compare):
    nodes = [hostile.X, tf.floats("a", "Exp", "x"), tf.floats("b", "Tanh", "a")]
    Path("g.pb").write_bytes(hostile.graph(*nodes)["graph.pb"])
    compare("g.pb", "out/g.pb", {"outputs": ["a", "b"]}, "--outputs a,b")
    assert "in 1 op" in compare("g.pb", None, {"outputs": "a"}, "--outputs a")
    compare("mlp.onnx", None, {"signature": "s"}, "--signature s", ERROR)


def test_every_flag_is_an_option(call):
    flags = set(re.findall(r"^  --([\w-]+)", tool("amp-opt", "--help").stdout, re.M))
    assert len(flags) > 20
    for flag in flags - {"help", "help-list", "version", "check-only"}:
        name = "input_shapes" if flag == "input-shape" else flag.replace("-", "_")
        status, said, _ = call("ampConvert", "mlp.onnx", None, {name: [[]]})
        assert status == BAD_ARGUMENT
        assert said.startswith(f"error: {name} must be ")


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({"verify": "random", "tolerance": 1e-9}, "--verify random --tolerance 1e-9"),
        ({"deny": "first", "min_low_share": 1}, "--deny first --min-low-share 1"),
    ],
)
def test_a_miss(compare, options, flags):
    compare("mlp.onnx", "out/m.onnx", options, flags, MISSED)


@pytest.mark.parametrize("output", [None, "out/m.onnx"])
def test_a_shape_error(compare, output):
    text = "g (float[2,7] x) => (float[2,8] y) { [product] y = MatMul(x, W0) }"
    onnx.save(build(text), "bad.onnx")
    assert "'product'" in compare("bad.onnx", output, None, "", SHAPE_ERROR)
    shapes = {"input_shapes": {"x": []}}
    compare("mlp.onnx", output, shapes, "--input-shape x=", SHAPE_ERROR)


def test_a_check(compare):
    assert "no shape or type errors" in compare("mlp.onnx", None, None, "")
    text = "g (float[8] x, float16[8] h) => (float[8] y) { y = Mul(x, h) }"
    onnx.save(build(text), "mixed.onnx")
    assert "--repair-only" in compare("mixed.onnx", None, None, "", ERROR)


@pytest.mark.parametrize(
    ("model", "output", "options", "flags"),
    [
        ("mlp.onnx", "out/m.onnx", {"dtype": "f8"}, "--dtype f8"),
        ("mlp.onnx", "out/m.onnx", {"target": "sm_5"}, "--target sm_5"),
        ("mlp.onnx", "out/m.onnx", {"min_low_share": 2}, "--min-low-share 2"),
        ("mlp.onnx", "out/m.onnx", {"tolerance": -1}, "--tolerance=-1"),
        ("mlp.onnx", "out/m.onnx", {"tolerance": 1}, "--tolerance 1"),
        ("mlp.onnx", "out/m.onnx", {"allow": "a", "deny": "a"}, "--allow a --deny a"),
        ("mlp.onnx", "out/m.onnx", {"policy": ""}, "--policy ''"),
        ("mlp.onnx", "out/m.plan", None, ""),
        ("mlp.onnx", "out/m.pb", None, ""),
        ("mlp.onnx", None, {"verify": "random"}, "--verify random"),
    ],
)
def test_what_the_tool_refuses(compare, model, output, options, flags):
    compare(model, output, options, flags, BAD_ARGUMENT)


@pytest.mark.parametrize(
    ("model", "output", "options", "cause"),
    [
        (None, None, None, "no model is given"),
        ("", None, None, "no model is given"),
        ("mlp.onnx", "", None, "-o needs a file name"),
        ("mlp.onnx", None, "", "the options must be a JSON object"),
        ("mlp.onnx", None, '{"dtype":"bf16",}', "not JSON at byte 17"),
        ("mlp.onnx", None, '{"deny":"A","deny":"B"}', "'deny' is given twice"),
        ("mlp.onnx", None, "[]", "the options must be a JSON object"),
        ("mlp.onnx", None, {"low-io": "x"}, "there is no option 'low-io'"),
        ("mlp.onnx", None, {"report": "a\0b"}, "holds a null character"),
        pytest.param(
            *("mlp.onnx", None, '{"deny":' + "[" * 10**6 + "]" * 10**6 + "}"),
            "nested too deeply",
            id="deep",
        ),
    ],
)
def test_a_wrong_call(call, model, output, options, cause):
    status, said, report = call("ampConvert", model, output, options)
    assert (status, report) == (BAD_ARGUMENT, "")
    assert cause in said


def test_files_that_cannot_be_read_or_written(compare):
    Path("cut.onnx").write_bytes(Path("mlp.onnx").read_bytes()[:200])
    Path("deep.mlir").write_text("// ]\nmodule attributes {a.b = " + "[" * 10**6)
    for model in ("none.onnx", "cut.onnx"):
        assert model in compare(model, "out/m.mlir", None, "", ERROR)
    said = compare("deep.mlir", None, None, "", ERROR)
    assert "deep.mlir:2: error: its brackets nest over the limit" in said


def test_the_model_is_never_overwritten(call):
    before = Path("mlp.onnx").read_bytes()
    status, said, report = call("ampConvert", "mlp.onnx", "./mlp.onnx", None)
    assert (status, json.loads(report)["status"]) == (ERROR, "error")
    assert "would overwrite the input" in said
    assert Path("mlp.onnx").read_bytes() == before


def test_with_no_output_there_is_only_the_report(call):
    status, _, report = call("ampConvert", "mlp.onnx", None, None)
    assert (status, json.loads(report)["summary"]["low_ops"]) == (OK, 3)
    assert list(Path().iterdir()) == [Path("mlp.onnx")]


@pytest.mark.parametrize("option", [None, "report", "save_policy"])
def test_a_dash_is_a_file_and_not_the_hosts_stream(call, option):
    assert "./-: error: cannot read it" in call("ampCheck", "-", None)[1]
    output, options = (None, {option: "-"}) if option else ("-", None)
    assert call("ampConvert", "mlp.onnx", output, options)[0] == OK
    assert Path("-").stat().st_size
