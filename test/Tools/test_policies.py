"""Policy files, and the choices that a converted model carries."""

import json
import os
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import build, noise, tool

CHAIN = """g (float[8,8] x) => (float[8,8] y) {
    [first] a = MatMul(x, W0)  [act] b = Relu(a)
    [second] c = MatMul(b, W1)  [third] y = MatMul(c, W2) }"""
MATMULS = {"first", "second", "third"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(build(CHAIN), "m.onnx")


def run(*args, model="m.onnx", out="out.onnx", policy=None, **options):
    """Convert; return the names of the wide MatMuls, and what the tool said."""
    if policy is not None:
        Path("p.json").write_text(json.dumps(policy, indent=1))
        args += ("--policy", "p.json")
    done = tool("amp-opt", model, "-o", out, "--report", "r.json", *args, **options)
    ops = json.loads(Path("r.json").read_text())["ops"]
    wide = [op["name"] for op in ops if op["op"] == "MatMul" and op["type"] == "f32"]
    return set(wide), done.stderr


def same(a, b):
    return Path(a).read_bytes() == Path(b).read_bytes()


def get_metadata(path):
    return {entry.key: entry.value for entry in onnx.load(path).metadata_props}


@pytest.mark.parametrize(
    ("policy", "flags", "wide"),
    [
        ({}, "", set()),
        ({"deny": ["second"]}, "", {"second"}),
        ({"unlist": ["MatMul"]}, "", MATMULS),
        ({"pins": {"*d": "f32"}}, "", {"second", "third"}),
        ({"pins": {"third": "f16", "*d": "f32"}}, "", {"second"}),
        ({"pins": [{"node": "*d", "index": 1, "type": "f32"}]}, "", {"third"}),
        ({"deny": ["MatMul"], "pins": {"first": "f16"}}, "", {"second", "third"}),
        ({"allow": ["MatMul"], "pins": {"first": "f32"}}, "", {"first"}),
        # Flags win, even where the file's match is the closer one.
        ({"deny": ["MatMul"]}, "--allow MatMul", set()),
        ({"deny": ["second"]}, "--allow Mat*", set()),
        ({"deny": ["MatMul"]}, "--allow *d", {"first"}),
        ({"pins": {"first": "f32", "third": "f32"}}, "--allow th*", {"first"}),
    ],
)
def test_lists_and_pins(policy, flags, wide):
    flags = flags.split()
    got, said = run(*flags, "--save-policy", "saved.json", policy=policy)
    assert got == wide
    assert "warning" not in said
    run("--policy", "saved.json", out="replayed.onnx")
    assert same("out.onnx", "replayed.onnx")
    for again in [[], [*flags, "--policy", "p.json"]]:
        run(*again, model="out.onnx", out="again.onnx")
        assert same("out.onnx", "again.onnx")


def test_options_come_from_the_file_unless_a_flag_gives_them():
    def get_input_type():
        return onnx.load("out.onnx").graph.input[0].type.tensor_type.elem_type

    policy = {"dtype": "bf16", "low_io": ["x"], "lists_only": True}
    run(policy=policy)
    assert get_input_type() == onnx.TensorProto.BFLOAT16
    assert json.loads(get_metadata("out.onnx")["amp.policy"])["lists_only"]
    run("--dtype", "f16", "--lists-only=false", policy=policy)
    assert get_input_type() == onnx.TensorProto.FLOAT16
    assert "lists_only" not in get_metadata("out.onnx")["amp.policy"]

    policy = {"deny": ["first"], "min_low_share": 0.9, "target": "sm_80"}
    run(policy=policy, status=3)
    run("--min-low-share", "0", "--save-policy", "s.json", policy=policy)
    assert json.loads(Path("s.json").read_text())["target"] == "sm_80"


def test_a_tolerance_in_the_file_judges_verify():
    run("--verify", "random", policy={"tolerance": {"y": 1e-6}}, status=3)
    run("--verify", "random", "--tolerance", "0.1", policy={"tolerance": {"y": 1e-6}})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_from_windows_works(encoding):
    mark = "\ufeff" if encoding == "utf-16-be" else ""
    text = mark + '{\r\n "deny": [\r\n  "second",\r\n  "modèle"]\r\n}\r\n'
    Path("p.json").write_bytes(text.encode(encoding))
    wide, said = run("--policy", "p.json")
    assert wide == {"second"}
    assert "'modèle' (p.json:4) matches no node" in said


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ('{\n"deny": ["a",\n]\n}', 3, "remove the comma"),
        ('{\n"deny": ["a"]\n"allow": []}', 3, "expected '}'"),
        ('{\n// why\n"deny": []}', 2, "no comments"),
        ('{\n"deny": ["a"', 2, "end of input"),
        ('{\n"version": 1e999}', 2, "overflow"),
        ("{}\n{}", 2, "expected end of input"),
        ("\n[]", 2, "a policy must be an object, not an array"),
        ('{\r\n\r\n"denny": []}', 3, "the nearest key is 'deny'"),
        ('{\n"deny": "Exp"}', 2, "must be an array of names, not the string 'Exp'"),
        ('{"deny": [\n"a",\n3\n]}', 3, "not the number 3"),
        ('{\n"deny": [],\n"deny": []}', 3, "'deny' is given twice"),
        ('{"allow": ["a"],\n"deny": ["a"]}', 2, "both 'allow' (line 1) and 'deny'"),
        ('{\n"dtype": "f8"}', 2, "must be f16 or bf16"),
        ('{\n"target": "sm_50"}', 2, "from sm_75 on"),
        ('{\n"lists_only": 1\n}', 2, "true or false"),
        ('{\n"min_low_share": 90}', 2, "from 0 to 1"),
        ('{"tolerance": {\n"y": -1}}', 2, "from 0 on"),
        ('{"novelty": 0,\n"version": 2}', 2, "needs a newer amp-opt"),
        ('{"pins": {\n"a": "f64"}}', 2, "f32, f16 or bf16"),
        ('{"pins": [\n{"node": "a"}]}', 2, "has no 'type'"),
        ('{"pins": [{\n"nodes": "a"}]}', 2, "the nearest key is 'node'"),
        ('{"pins": [{"node": "a", "type": "f32",\n"index": 0.5}]}', 2, "whole number"),
        (
            '{"pins": [{"node": "a", "type": "f32"},\n{"node": "a", "type": "f16"}]}',
            2,
            "both f32 (line 1) and f16",
        ),
        pytest.param("[" * 100000, 1, "nested too deeply", id="deep"),
        ("{}\0junk", None, "zero bytes"),
        ("", None, "is empty"),
    ],
)
def test_a_wrong_file_gives_its_line_and_the_cause(text, line, cause):
    Path("p.json").write_bytes(text.encode())
    _, said = run("--policy", "p.json", status=1)
    assert said.startswith(f"p.json:{line}: error: " if line else "p.json: error: ")
    assert cause in said
    assert not Path("out.onnx").exists()


@pytest.mark.parametrize(
    ("flags", "policy", "nearest"),
    [
        ("--deny Matmul", None, "MatMul"),
        ("--unlist secnod", None, "second"),
        ("--allow frist*", None, "first"),
        ("", {"infer": ["Rellu"]}, "Relu"),
        ("", {"pins": {"thrid": "f32"}}, "third"),
    ],
)
def test_what_matches_nothing_is_a_warning_with_the_nearest(flags, policy, nearest):
    _, said = run(*flags.split(), policy=policy)
    assert re.search(f"warning: .* matches no .*\n  help: [a-z ]* '{nearest}'", said)
    assert not get_metadata("out.onnx")


def test_pins_find_nodes_with_awkward_names_again():
    text = """g (float[8,8] x, bool c) => (float[8,8] y) {
        a = MatMul(x, W0)  b = MatMul(a, W1)  d = MatMul(b, W2)  e = MatMul(d, W3)
        f = If(c) <then_branch = t () => (float[8,8] r) { r = MatMul(e, W4) },
                   else_branch = u () => (float[8,8] r) { r = MatMul(e, W5) }>
        y = MatMul(f, W6) }"""
    model = build(text)
    for node, name in zip(model.graph.node, ["m[*]", "m*", "m*", "BAD"], strict=False):
        node.name = name
    Path("m.onnx").write_bytes(model.SerializeToString().replace(b"BAD", b"\xff[\xfe"))

    def get_types():
        ops = json.loads(Path("r.json").read_text())["ops"]
        return [op["type"] for op in ops if op["op"] == "MatMul"]

    for wanted in [[0, 2, 5], [1, 3, 4, 6]]:
        # No name of its own reaches each of these alone; the If is the fifth op.
        pins = [{"node": "*", "index": i + (i > 3), "type": "f32"} for i in wanted]
        run("--low-io", "y", "--save-policy", "s.json", policy={"pins": pins})
        assert get_types() == ["f32" if i in wanted else "f16" for i in range(7)]
        assert '"node": "*"' not in Path("s.json").read_text()
        for args, source in [(["--policy", "s.json"], "m.onnx"), ([], "out.onnx")]:
            _, said = run(*args, model=source, out="again.onnx")
            assert "warning" not in said
            assert same("out.onnx", "again.onnx")


def test_what_samples_showed_is_kept_without_them():
    onnx.save(build(CHAIN, W1=noise(8, 8) * 3e3, W2=noise(8, 8) * 1e-2), "m.onnx")
    np.savez("in.npz", x=noise(8, 8, seed=7) * 1e3)
    assert not run()[0]
    wide, _ = run("--calibrate", "in.npz", "--save-policy", "s.json")
    assert "second" in wide
    assert run("--policy", "s.json", out="replayed.onnx")[0] == wide
    assert run(model="out.onnx", out="again.onnx")[0] == wide
    assert same("out.onnx", "replayed.onnx")
    assert same("out.onnx", "again.onnx")


@pytest.mark.parametrize("suffix", ["onnx", "mlir"])
def test_new_flags_win_over_saved_choices(suffix):
    first, second = f"first.{suffix}", f"second.{suffix}"
    run("--deny", "first", policy={"pins": {"third": "f32"}}, out=first)
    for flags, wide in [
        ("", {"first", "third"}),
        ("--deny second", MATMULS),
        ("--allow first", {"third"}),
        ("--allow MatMul", set()),
        ("--ignore-saved", set()),
    ]:
        assert run(*flags.split(), model=first, out=second)[0] == wide, flags
    assert "amp.policy" not in Path(second).read_text(errors="replace")


def test_an_unnamed_node_keeps_its_list_though_its_output_is_renamed():
    onnx.save(build("g (float[8,8] x) => (float[8,8] y) { y = Exp(x) }"), "m.onnx")
    run("--allow", "y")
    assert len(onnx.load("out.onnx").graph.node) == 3
    assert "warning" not in run(model="out.onnx", out="again.onnx")[1]
    assert same("out.onnx", "again.onnx")


@pytest.mark.parametrize("damage", ['{"deny": ["fir', '{"version": 9}', "", "[1]"])
def test_damaged_metadata_is_a_warning(damage):
    model = build(CHAIN)
    onnx.helper.set_model_props(model, {"amp.policy": damage, "author": "me"})
    onnx.save(model, "m.onnx")
    wide, said = run()
    assert not wide
    assert "warning: ignoring the choices saved in the model" in said
    assert get_metadata("out.onnx") == {"author": "me"}


def test_a_policy_is_saved_only_on_success_and_never_over_an_input():
    Path("s.json").write_text("earlier")
    run("--deny", "*", "--min-low-share", "1", "--save-policy", "s.json", status=3)
    assert Path("s.json").read_text() == "earlier"
    Path("s.json").write_text("{}")
    np.savez("in.npz", x=noise(8, 8))
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for flags in [
        "m.onnx --save-policy m.onnx",
        "m.onnx --policy s.json --save-policy s.json",
        "m.onnx --calibrate in.npz --save-policy in.npz",
        "missing.onnx --policy s.json --report s.json",
    ]:
        assert "overwrite" in tool("amp-opt", *flags.split(), status=1).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_amp_run_takes_the_policy_and_the_saved_choices():
    def get_output(*args):
        inputs = ["--inputs", "random", "--device", "cpu", "--threads", "1"]
        tool("amp-run", *args, *inputs, "--output", "y.npz")
        return np.load("y.npz")["y"]

    run(policy={"deny": ["*"]})
    exact = get_output("m.onnx")
    assert not np.array_equal(get_output("m.onnx", "--amp"), exact)
    assert np.array_equal(get_output("m.onnx", "--amp", "--policy", "p.json"), exact)
    assert np.array_equal(get_output("out.onnx", "--amp"), exact)


def test_tensorflows_variables_are_answered_with_the_flags():
    prefix = "TF_AUTO_MIXED_PRECISION_GRAPH_REWRITE_"
    changes = {
        prefix + "ALLOWLIST_REMOVE": "MatMul,Conv",
        prefix + "BLACKLIST_ADD": "MatMul",
    }
    wide, said = run(env=os.environ | changes)
    assert not wide
    flags = re.search("the equivalent is (.*)", said)[1].split()
    assert flags == ["--deny", "MatMul", "--unlist", "Conv"]
    assert run(*flags)[0] == MATMULS


def test_a_second_policy_is_refused():
    command = ["amp-opt", "m.onnx", "--policy", "a.json", "--policy", "b.json"]
    assert "takes one file" in tool(*command, status=2).stderr


def test_both_kinds_of_report_come_from_one_run():
    assert not run("--report", "r.html")[0]
    assert Path("r.html").read_text().lower().startswith("<!doctype html>")


@pytest.mark.parametrize("victim", ["weights.json", "samples/0.npz"])
def test_a_bad_policys_report_replaces_no_input(victim):
    external = {"location": "weights.json", "size_threshold": 0}
    onnx.save(build(CHAIN), "m.onnx", save_as_external_data=True, **external)
    Path("samples").mkdir()
    np.savez("samples/0.npz", x=noise(8, 8))
    Path("p.json").write_text("{")
    before = Path(victim).read_bytes()
    flags = ["--policy", "p.json", "--verify", "samples", "--report", victim]
    assert "would overwrite" in tool("amp-opt", "m.onnx", *flags, status=1).stderr
    assert Path(victim).read_bytes() == before
