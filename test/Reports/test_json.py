"""The JSON report."""

import math

import numpy as np
import pytest
from graphs import get_op, hostile, mixed, overflowing, report, rotary, square
from harness import build, noise


def test_each_op_has_its_ground_cause_and_bounds():
    data = report(mixed())
    assert data["version"] == 1
    assert [op["name"] for op in data["ops"]] == list("atbesy")
    fields = ["type", "ground", "cause", "bounds", "measured", "flops"]
    facts = {op["name"]: [op[field] for field in fields] for op in data["ops"]}
    assert facts["a"] == ["f16", "list", None, None, None, 2 * 8**3]
    assert facts["t"] == ["f16", "fed_from_allow", "a", [-1, 1], None, 0]
    assert facts["s"][:3] == ["f32", "fed_from_wide", "e"]
    assert facts["e"][3] == [0, "Infinity"]
    assert data["estimate"] is data["calibration"] is data["verify"] is None


def test_a_guarded_op_names_its_hazard():
    op = get_op(report(rotary()), "a")
    assert (op["type"], op["ground"], op["hazard"]) == ("f32", "guard", "angle")


def test_casts_and_tensors_are_counted_in_bytes():
    text = "g (float[8,8] x) => (float[8,500] y) { y = MatMul(x, K) }"
    data = report(build(text, K=noise(8, 500)))
    assert data["casts"] == [
        {"source": "y", "readers": ["y"], "from": "f16", "to": "f32", "bytes": 24000},
        {"source": "x", "readers": ["y"], "from": "f32", "to": "f16", "bytes": 384},
    ]
    assert data["summary"]["tensor_bytes_before"] == 4000 * 4
    assert data["summary"]["tensor_bytes_after"] == 64 * 2 + 4000 * 2 + 4000 * 4


def test_a_script_can_read_a_failed_verdict():
    data = report(overflowing(), "--verify", "s.npz", status=3)
    assert (data["status"], data["verify"]["passed"]) == ("missed", False)
    (output,) = data["verify"]["outputs"]
    assert (output["name"], output["passed"]) == ("y", False)
    assert math.isinf(float(output["error"]))
    fault = data["verify"]["fault"]
    assert (fault["node"], fault["kind"]) == ("big", "inf")
    assert fault["result_range"] == [240000, 240000]


def test_calibration_gives_measured_ranges():
    data = report(overflowing(), "--calibrate", "s.npz", "--verify", "s.npz")
    assert data["verify"]["passed"] and data["verify"]["fault"] is None
    assert data["calibration"]["samples"] == 1
    y = np.full((8, 8), 240000) @ noise(8, 8)
    assert get_op(data, "y")["measured"] == pytest.approx([y.min(), y.max()], 1e-4)


def test_the_estimate_says_that_it_is_one():
    estimate = report(mixed(), "--target", "sm_90")["estimate"]
    assert "estimate" in estimate["basis"]
    assert estimate["target"] == "sm_90"
    assert 0 < estimate["mixed_seconds"] <= estimate["f32_seconds"]


def test_names_are_kept_as_far_as_json_allows():
    names = [op["name"] for op in report(hostile()[0])["ops"]]
    assert names[0] == "</script><script>window.hacked=1</script>"
    assert names[-2:] == ["bell\x07\x00\x1b[2J\nline", "bad\ufffd\ufffd"]


@pytest.mark.parametrize("flag", ["--check-only", "--repair-only"])
def test_without_painting_there_are_no_grounds(flag):
    data = report(mixed(), flag)
    assert {(op["type"], op["ground"]) for op in data["ops"]} == {("f32", None)}
    summary = data["summary"]
    assert summary["tensor_bytes_before"] == summary["tensor_bytes_after"] == 6 * 256


def test_failed_passes_leave_no_decisions():
    data = report(square("y = MatMul(x, K)", K=noise(5, 8)), status=1)
    assert (data["status"], data["ops"], data["casts"]) == ("error", [], [])
    assert data["diagnostics"][0]["node"] == "y"
