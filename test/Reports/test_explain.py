"""--explain, and the advice that it gives."""

import re
import shlex
from pathlib import Path

import pytest
from graphs import get_op, mixed, network, overflowing, report, run, square
from harness import build, noise


def explain(model, *args, status=0):
    """The lines after the summary."""
    lines = run(model, "--explain", *args, status=status).splitlines()
    headline = next(i for i, line in enumerate(lines) if "ops low" in line)
    start = next(i for i, line in enumerate(lines) if i > headline and line[0] != " ")
    return lines[start:]


def list_subjects(lines):
    return [line.partition(" is ")[0] for line in lines if line[0] != " "]


def test_a_decision_is_traced_to_its_root():
    lines = explain(mixed(), "s")
    assert lines[0].startswith("Add 's' is f32: fed from Exp 'e'")
    assert lines[1:3] == [
        "  because Exp 'e' is f32: on the deny list",
        "    range: proved within [0, inf]",
    ]
    assert lines[3].startswith("  help: --allow 's'")


def test_measured_ranges_are_shown():
    lines = explain(overflowing(), "big", "--calibrate", "s.npz")
    assert "    range: measured [2.4e+05, 2.4e+05]" in lines


@pytest.mark.parametrize(
    ("body", "node", "args"),
    [
        ("y = MatMul(x, W0)", "y", ()),
        ("a = MatMul(x, W0)  y = Exp(a)", "y", ()),
        ("a = MatMul(x, W0)  e = Exp(a)  s = Add(e, a)  y = MatMul(s, W1)", "s", ()),
        ("a = MatMul(x, W0)  y = Sin(a)", "y", ()),
        ("a = MatMul(x, W0)  s = Mul(a, a)  m = ReduceMean(s)  y = Div(a, m)", "s", ()),
        ("a = Tanh(x)  y = MatMul(a, W0)", "a", ()),
        ("a = MatMul(x, W0)  y = Floor(a)", "y", ()),
        ("a = MatMul(x, W0)  r = Relu(a)  y = MatMul(r, W1)", "r", ()),
        ("y = MatMul(x, W0)", "y", ("--target", "sm_80")),
    ],
)
def test_each_suggested_flag_changes_the_type(body, node, args):
    model = square(body)
    advice = explain(model, node, *args)[-1]
    flags = re.findall(r"--\w+ '[^']*'", advice)
    assert flags
    before = get_op(report(model, *args), node)["type"]
    for flag in flags:
        assert get_op(report(model, *args, *shlex.split(flag)), node)["type"] != before


def test_the_advice_can_be_pasted_into_a_shell():
    advice = explain(network(["it's $HOME"]), "it*")[-1]
    assert shlex.split(advice)[1:3] == ["--deny", "it's $HOME"]


def test_an_exact_name_wins_over_a_glob():
    model = network(["a*", "ab", "ac", "b"])
    assert list_subjects(explain(model, "a*")) == ["MatMul 'a*'"]
    assert list_subjects(explain(model, "a[bc]", "--explain", "Add")) == [
        "Relu 'ab'",
        "MatMul 'ac'",
        "Add 'b'",
    ]


def test_a_wide_glob_is_cut_short():
    lines = explain(network([f"op{i}" for i in range(100)]), "op*")
    assert "matches 80 more nodes" in lines[-1]


def test_a_tensor_stands_for_its_op():
    assert list_subjects(explain(network(["first", "last"]), "v0")) == [
        "MatMul 'first'"
    ]


def test_an_output_leads_to_its_op():
    lines = explain(network(["first"]), "v0")
    assert "--low-io" in lines[0]
    assert lines[1].startswith("  its source MatMul 'first' is f16")


def test_a_constant_leads_to_its_reader():
    lines = explain(square("y = MatMul(x, K)", K=noise(8, 8).clip(-0.25, 0.5)), "K")
    assert lines[0].startswith("constant 'K' is f16")
    assert "[-0.25, 0.5]" in lines[1]
    assert lines[2].startswith("  its reader MatMul 'y' is f16")


def test_casts_are_explained_even_when_removed():
    text = """g (float[8,8] x) => (float[8,8] y) {
      down = Cast<to=10>(x)  a = MatMul(down, K)  up = Cast<to=1>(a)
      y = MatMul(up, W0) }"""
    model = build(text, K=noise(8, 8, dtype="float16"))
    assert (
        "input 'x' from f32 for MatMul 'a', and moves 384 B"
        in explain(model, "down")[0]
    )
    assert explain(model, "up")[0].startswith("cast 'up' is gone")


def test_an_unknown_node_gets_the_nearest_names():
    model = network(["encoder/query", "encoder/relu", "decoder/out"])
    lines = explain(model, "encoder/qeury", status=1)
    assert "--explain 'encoder/qeury' matches no node" in lines[0]
    assert lines[1].split("'")[1] == "encoder/query"
    assert not Path("out.onnx").exists()
