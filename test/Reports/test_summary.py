"""A conversion that has little effect says why, and what to do."""

import json
from pathlib import Path

import numpy as np
import pytest
from graphs import hostile, mixed, overflowing, rotary, run, square
from harness import build, noise

SAMPLES_NOTE = "only samples can show"


def test_a_plain_conversion_says_only_what_samples_would_add():
    headline, note = run(square("y = MatMul(x, W0)")).splitlines()
    assert headline == (
        "m.onnx: 1 of 1 ops low, 100.0% of matmul and convolution FLOPs low, "
        "2 casts, weights 256 B -> 128 B"
    )
    assert SAMPLES_NOTE in note


@pytest.mark.parametrize(
    "args", [("--dtype", "bf16"), ("--calibrate", "random"), ("--verify", "random")]
)
def test_samples_are_not_suggested_where_they_add_nothing(args):
    assert SAMPLES_NOTE not in run(square("y = MatMul(x, W0)"), *args)


def test_a_converted_model_is_recognised():
    assert "already converted" not in run(mixed())
    assert "already converted" in run(Path("out.onnx").read_bytes())


def test_widening_is_counted():
    text = "g (float16[8,8] x) => (float16[8,8] y) { a = MatMul(x, K)  y = Exp(a) }"
    said = run(build(text, K=noise(8, 8, dtype=np.float16)))
    assert "1 op that arrived low is now f32" in said


def test_a_repair_with_nothing_to_do_says_so():
    assert "no op changed its type" in run(mixed(), "--repair-only")


def test_unknown_ops_are_named_most_frequent_first():
    body = "a = my.Rare(x)  b = my.Fused(a)  y = my.Fused(b)"
    said = run(square(body, imports=', "my" : 1'))
    assert "my::Fused (2) and my::Rare (1)" in said
    assert "help: export the model with standard ops" in said


@pytest.mark.parametrize(
    ("text", "weights", "expected"),
    [
        (
            "g (double[8,8] x) => (double[8,8] y) { y = MatMul(x, x) }",
            {},
            "computes in f64",
        ),
        (
            "g (int64[8,8] x) => (int64[8,8] y) { y = MatMul(x, x) }",
            {},
            "no op works on floats",
        ),
        (
            """g (float[8,8] x) => (int32[8,8] y)
            { q, s, z = DynamicQuantizeLinear(x)  y = MatMulInteger(q, K, z) }""",
            {"K": np.ones((8, 8), np.uint8)},
            "quantized, with DynamicQuantizeLinear (1) and MatMulInteger (1)",
        ),
        ("g (float[8] x) => (float[8] y) { y = Tanh(x) }", {}, "help: --allow NAME"),
    ],
)
def test_a_model_with_nothing_to_convert(text, weights, expected):
    said = run(build(text, **weights))
    assert expected in said
    assert len(said.splitlines()) <= 3


def test_reasons_are_ranked_by_flops():
    text = """g (float[8,8] x) => (float[8,72] y)
    { a = MatMul(x, W0)  y = MatMul(a, K) }"""
    said = run(build(text, K=noise(8, 72)), "--deny", "a", "--deny", "y")
    first, second = (line for line in said.splitlines() if "note:" in line)
    assert "MatMul 'y' stays f32" in first and "90.0% of the FLOPs" in first
    assert "--deny 'a'" in second and "10.0% of the FLOPs" in second


def test_many_reasons_take_few_lines():
    body = " ".join(f"v{i + 1} = MatMul(v{i}, W0)" for i in range(9))
    flags = [word for i in range(9) for word in ("--deny", f"v{i + 1}")]
    said = run(square(f"v0 = Relu(x) {body} y = Relu(v9)"), *flags)
    assert "6 more reasons" in said
    assert len(said.splitlines()) < 10


def test_a_pin_is_blamed():
    Path("p.json").write_text(json.dumps({"pins": {"y": "f32"}}))
    said = run(square("y = MatMul(x, W0)"), "--policy", "p.json")
    assert "MatMul 'y' stays f32: pinned" in said
    assert "help: --allow 'y' overrides the pin" in said
    said = run(square("y = MatMul(x, W0)"), "--policy", "p.json", "--allow", "y")
    assert "1 of 1 ops low" in said


def test_calibration_is_blamed():
    said = run(overflowing(), "--calibrate", "s.npz")
    assert "MatMul 'big'" in said.partition("ops low")[2]
    assert "help: the samples call for this pin" in said


def test_a_deny_op_upstream_is_blamed():
    tail = " ".join(f"v{i + 1} = Add(v{i}, a)" for i in range(5))
    said = run(square(f"a = MatMul(x, W0)  v0 = Exp(a) {tail} y = Add(v5, a)"))
    assert "and 5 more stay f32: fed from Exp 'v0'" in said
    assert "--infer 'v0'" in said


def test_a_loss_is_not_urged_into_f16():
    said = run(square("a = MatMul(x, W0)  e = Exp(a)  f = Exp(e)  y = Exp(f)"))
    assert "Exp 'e' and 2 more stay f32" in said
    assert "help:" not in said


def test_ops_on_no_list_are_blamed():
    said = run(square("a = MatMul(x, W0)  b = Atan(a)  c = Atan(b)  y = Atan(c)"))
    assert "ops on no list keep their types: Atan (3)" in said


def test_an_op_without_a_low_form_is_blamed():
    said = run(square("a = MatMul(x, W0)  b = Celu(a)  y = Celu(b)"))
    assert "Celu 'b' and 1 more stay f32: it has no f16 form" in said


def test_a_guard_is_blamed_and_counted():
    said = run(rotary())
    assert "MatMul 'a' stays f32" in said
    assert "for angles" in said


def test_the_roofline_is_blamed_and_labelled():
    text = "g (float[4096,2] x) => (float[4096,2] y) { y = MatMul(x, K) }"
    said = run(build(text, K=noise(2, 2)), "--target", "sm_80")
    assert "MatMul 'y' stays f32" in said
    assert "not a measurement" in said and "1 island put back" in said


def test_a_target_without_bf16_is_blamed():
    said = run(mixed(), "--dtype", "bf16", "--target", "sm_75")
    assert "sm_75 has no bf16" in said and "--dtype f16" in said


def test_names_cannot_control_the_terminal():
    said = run(hostile()[0], "--deny", "bell*", "--explain", "*")
    assert "bell\\x07\\x00\\x1b[2J\\x0aline" in said
    assert all(letter.isprintable() for letter in said.replace("\n", ""))
