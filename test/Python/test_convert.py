"""convert and check: keywords in, a report or an exception out."""

import json
import pickle
import re
from pathlib import Path

import amp_opt
import numpy as np
import onnx
import pytest
from evaluator import open_session
from harness import build, noise, relative_l2, tool


def get_types(report):
    return {op.name: op.type for op in report.ops}


def test_the_result_is_the_tools_and_agrees_with_f32(mlp, tmp_path, capfd):
    report = amp_opt.convert(mlp, tmp_path / "low.onnx")
    assert capfd.readouterr() == ("", "")
    done = tool("amp-opt", mlp, "-o", tmp_path / "tool.onnx", "--report", "-")
    assert (tmp_path / "low.onnx").read_bytes() == (tmp_path / "tool.onnx").read_bytes()
    assert report.json == json.loads(done.stdout)
    assert report.text == str(report) == done.stderr.rstrip()
    assert report.headline == done.stderr.splitlines()[0]

    feeds = {"x": noise(4, 8)}
    want, got = (
        open_session(onnx.load(path), optimize=False).run(None, feeds)[0]
        for path in (mlp, tmp_path / "low.onnx")
    )
    assert 0 < relative_l2(got, want) < 1e-2


def test_the_report_is_typed(mlp):
    report = amp_opt.convert(
        mlp, deny=["second", "nothing"], input_shapes={"x": (2, 8)}
    )
    assert list(mlp.parent.iterdir()) == [mlp]
    summary = report.summary
    assert (summary.ops, summary.casts, summary.low_flops_share) == (3, 2, 0.5)
    assert summary.low_ops == list(get_types(report).values()).count("f16")
    assert "'second' stays f32" in summary.notes[0].text
    first = report.ops[0]
    assert (first.name, first.op, first.list) == ("first", "MatMul", "allow")
    assert (first.type, first.flops) == ("f16", 2 * 2 * 8 * 8)
    assert "allow list" in first.reason
    (warning,) = report.diagnostics
    assert (warning.severity, warning.kind) == ("warning", None)
    assert "of 3 ops low" in report.headline and report.headline in repr(report)
    assert report.status == "ok" and report.verify is None


def test_every_flag_has_a_keyword():
    flags = set(re.findall(r"^  --([\w-]+)", tool("amp-opt", "--help").stdout, re.M))
    flags -= {"help", "help-list", "help-hidden", "version", "check-only"}
    keywords = {k.replace("_", "-") for k in amp_opt.ConvertFlags.__annotations__}
    assert len(flags) > 15 and flags - keywords == {"input-shape"}


@pytest.mark.parametrize("name", ["allow", "infer", "clear", "deny"])
def test_lists(mlp, name):
    assert amp_opt.convert(mlp, **{name: "bend"}).ops[1].list == name


def test_other_keywords(mlp, mistyped, tmp_path):
    assert amp_opt.convert(mlp, dtype="bf16", lists_only=True).ops[0].type == "bf16"
    assert amp_opt.convert(mlp, unlist=("MatMul",), deny=None).summary.low_ops == 0
    assert amp_opt.convert(mlp, low_io={"x", "y"}).summary.casts == 0
    assert amp_opt.convert(mlp, target="sm_90").json["estimate"]["target"] == "sm_90"
    assert "Relu 'bend' is f16" in amp_opt.convert(mlp, explain="bend").text
    assert amp_opt.convert(mistyped, repair_only=True).summary.casts == 1

    files = [tmp_path / "r.json", tmp_path / "r.html"]
    report = amp_opt.convert(mlp, report=files)
    assert json.loads(files[0].read_text()) == report.json
    assert "<html" in files[1].read_text()


def test_policies(mlp, tmp_path):
    low, policy = tmp_path / "low.onnx", tmp_path / "policy.json"
    amp_opt.convert(mlp, low, deny="first", save_policy=policy)
    for given in (policy, json.loads(policy.read_text())):
        assert amp_opt.convert(mlp, policy=given).ops[0].type == "f32"
    assert amp_opt.convert(low).ops[0].type == "f32"
    assert amp_opt.convert(low, ignore_saved=True).ops[0].type == "f16"


def test_samples_from_memory_and_from_files(mlp, tmp_path):
    small, huge = {"x": noise(8, 4).T}, {"x": noise(4, 8) * 1e6}
    assert get_types(amp_opt.convert(mlp, calibrate=small))["first"] == "f16"
    report = amp_opt.convert(mlp, calibrate=iter([small, huge]), verify=huge)
    assert get_types(report)["first"] == "f32" and report.ops[0].measured[1] > 65504
    assert report.verify.passed and not report.verify.synthetic

    np.savez(tmp_path / "s.npz", **small)
    verdict = amp_opt.convert(mlp, verify=[small, tmp_path / "s.npz", "random"]).verify
    assert verdict.samples == 6 and 0 < verdict.outputs[0].error < 1e-2


def test_a_bad_sample_is_named_by_its_place_in_the_list(mlp):
    with pytest.raises(amp_opt.ShapeError, match=r"^verify\[1\]: error: the input 'x'"):
        amp_opt.convert(mlp, verify=[{"x": noise(2, 8)}, {"x": noise(2, 7)}])


@pytest.mark.parametrize("tolerance", [1e-9, {"y": 1e-9}, {"": 1e-9}])
def test_a_missed_tolerance(mlp, tmp_path, tolerance):
    with pytest.raises(amp_opt.MissedError) as caught:
        amp_opt.convert(mlp, tmp_path / "o.onnx", verify="random", tolerance=tolerance)
    (output,) = caught.value.report.verify.outputs
    assert (output.name, output.passed, output.tolerance) == ("y", False, 1e-9)
    assert not (tmp_path / "o.onnx").exists()


def test_an_overflow_has_a_fault(mlp):
    with pytest.raises(amp_opt.MissedError) as caught:
        amp_opt.convert(mlp, verify={"x": noise(4, 8) * 1e6})
    verdict = caught.value.report.verify
    assert not np.isfinite(verdict.outputs[0].error)
    assert verdict.fault.node == "first" and verdict.fault.result_range[1] > 65504


def test_a_missed_share(mlp):
    with pytest.raises(amp_opt.MissedError, match="50.00% of the FLOPs went low"):
        amp_opt.convert(mlp, deny="first", min_low_share=0.9)


@pytest.mark.parametrize("job", [amp_opt.check, amp_opt.convert])
def test_a_shape_error_carries_the_whole_diagnostic(misshapen, job):
    with pytest.raises(amp_opt.ShapeError) as caught:
        job(misshapen)
    said = tool("amp-opt", misshapen, "--check-only", status=1).stderr
    error = pickle.loads(pickle.dumps(caught.value))
    assert str(error) == said.rstrip() and "  note: " in said
    (diagnostic,) = error.report.diagnostics
    assert (diagnostic.kind, diagnostic.node) == ("shape", "product")
    assert error.report.headline == ""


def test_check_takes_input_shapes(pair):
    report = amp_opt.check(pair, input_shapes={"x": (2, 8), "z": np.array([2, 8])})
    assert "no shape or type errors in 1 op" in report.headline
    with pytest.raises(amp_opt.ShapeError, match="Concat 'join'"):
        amp_opt.check(pair, {"x": (2, 8), "z": (3, 8)})


def test_other_errors_are_not_shape_errors(mistyped, mlp, tmp_path):
    for path, words in [(mistyped, "help: converting"), (tmp_path / "shape", "cannot")]:
        with pytest.raises(amp_opt.Error, match=words) as caught:
            amp_opt.check(path)
        assert type(caught.value) is amp_opt.Error
        assert caught.value.report.status == "error"
    with pytest.raises(amp_opt.Error, match="input"):
        amp_opt.convert(mlp, mlp)


@pytest.mark.parametrize(
    ("flags", "kind", "words"),
    [
        ({"dtype": "f8"}, ValueError, "f8"),
        ({"dtype": np.float16}, TypeError, "dtype needs a str"),
        ({"denny": "x"}, TypeError, "unexpected keyword argument 'denny'"),
        ({"deny": [1]}, TypeError, "deny needs names"),
        ({"deny": "a\0b"}, ValueError, "null"),
        ({"lists_only": "no"}, TypeError, "True or False"),
        ({"min_low_share": 2}, ValueError, "from 0 to 1"),
        ({"tolerance": 0.1}, ValueError, "needs samples"),
        ({"input_shapes": {"x": (None, 8)}}, TypeError, "whole sizes"),
        ({"input_shapes": {"x": (-1, 8)}}, ValueError, "x=-1x8"),
        ({"verify": []}, ValueError, "no samples"),
        ({"verify": noise(2, 8)}, TypeError, "dicts of arrays"),
        ({"verify": {"x": ["a"]}}, TypeError, "'x' must hold"),
        ({"output": ""}, ValueError, "needs a path"),
    ],
)
def test_bad_arguments(mlp, flags, kind, words):
    with pytest.raises(kind, match=words):
        amp_opt.convert(mlp, **flags)


@pytest.mark.parametrize("name", ["-", "--help", "@list", "a \"b\" \\ 'c'\n=é"])
def test_odd_names_and_paths(save, tmp_path, monkeypatch, name):
    model = build("g (float[2,8] file) => (float[2,8] y) { y = MatMul(file, W0) }")
    model.graph.node[0].name = name
    onnx.save(model, tmp_path / name, format="protobuf")
    monkeypatch.chdir(tmp_path)
    report = amp_opt.convert(name, f"{name}2", deny=name, verify={"file": noise(2, 8)})
    assert get_types(report) == {name: "f32"} and not report.diagnostics
    assert Path(f"{name}2").exists()


def test_more_names_than_a_command_line_holds(save):
    name = "n" * 4000
    model = build("g (float[2,8] x) => (float[2,8] y) { y = MatMul(x, W0) }")
    model.graph.node[0].name = name
    assert amp_opt.convert(save(model), deny=[name] * 2000).summary.low_ops == 0
