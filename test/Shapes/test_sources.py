"""Diagnostics show the exporter's source lines, and have colour on a terminal."""

import contextlib
import os
import pty
import subprocess

import onnx
import pytest
from checking import check, list_errors, net
from harness import tool

TRACEBACK = """File "/srv/train.py", line 7, in forward
    return self.decoder(x)
  File "/srv/net.py", line {}, in forward
    {}
  File "/env/site-packages/torch/nn/functional.py", line 900, in call
    return inner(x)"""


def broken(code="y = x @ w"):
    body = "[grow] a = Concat <axis = 1> (x, x)\n [apply] y = MatMul (a, K)"
    model = net("float[2, 3] x", body, K=(3, 4))
    for node, line, text in zip(
        model.graph.node, [41, 42], ["a = cat(x)", code], strict=True
    ):
        trace = TRACEBACK.format(line, text)
        node.metadata_props.add(key="pkg.torch.onnx.stack_trace", value=trace)
    return model


def test_the_innermost_line_outside_the_framework_is_shown():
    report = check(broken(), 1)
    lines = report["said"].splitlines()
    assert lines[0].startswith("m.onnx: error: MatMul 'apply'")
    assert lines[1] == "  --> /srv/net.py:42: y = x @ w"
    assert lines[3] == "    --> /srv/net.py:41: a = cat(x)"
    (error,) = report["diagnostics"]
    assert error["source"] == {"file": "/srv/net.py", "line": 42, "code": "y = x @ w"}
    assert [s and s["line"] for s in error["note_sources"]][:2] == [41, None]


@pytest.mark.parametrize(
    ("text", "source"),
    [
        (
            "C:\\env\\site-packages\\torch\\linear.py(9): forward\n"
            "C:\\a (1).py(12): f\n",
            {"file": "C:\\a (1).py", "line": 12, "code": None},
        ),
        ("Multiplies (roughly): see the paper", None),
        ('File "a.py", line 99999999999999999999', None),
    ],
)
def test_a_doc_string_may_hold_a_trace(text, source):
    model = broken()
    model.graph.node[1].ClearField("metadata_props")
    model.graph.node[1].doc_string = text
    assert list_errors(model)[0]["source"] == source


def test_saved_mlir_keeps_the_lines():
    onnx.save(broken(), "m.onnx")
    tool("amp-opt", "m.onnx", "--amp-repair", "-o", "m.mlir")
    said = tool("amp-opt", "m.mlir", "--check-only", status=1).stderr
    assert "m.mlir: error: MatMul 'apply'" in said
    assert "--> /srv/net.py:42: y = x @ w" in said


def run_on_a_terminal(**environment):
    onnx.save(broken("y = \x1b[2J"), "m.onnx")
    reader, writer = pty.openpty()
    command = ["amp-opt", "m.onnx", "--check-only"]
    env = os.environ | {"TERM": "xterm", "NO_COLOR": ""} | environment
    subprocess.run(command, stderr=writer, env=env, timeout=60)
    os.close(writer)
    said = b""
    with contextlib.suppress(OSError):
        while chunk := os.read(reader, 4096):
            said += chunk
    os.close(reader)
    return said.decode()


def test_a_terminal_gets_colours_but_not_the_models():
    said = run_on_a_terminal()
    assert "\x1b[1;31merror:\x1b[0m" in said
    assert "\x1b[1;32mhelp:\x1b[0m" in said
    assert "y = \\x1b[2J" in said


def test_colours_can_be_refused():
    assert "\x1b" not in run_on_a_terminal(NO_COLOR="1")
    assert "\x1b" not in run_on_a_terminal(TERM="dumb")
    assert "\x1b" not in check(broken(), 1)["said"]
