"""The shape benchmark's mutations, its draw, and what it counts."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import build, make_feeds, noise

from bench.accuracy.converters import AMP_OPT
from bench.shapes import mutants, suite
from bench.shapes.catalog import ARCHITECTURES, Export
from bench.shapes.checkers import CHECKERS, Diagnosis, read_report
from bench.shapes.graph import Graph
from bench.shapes.keep import keep_faults
from bench.shapes.mutants import Mutant, Verdict
from bench.shapes.mutations import KINDS, Mutation, list_mutations
from bench.shapes.tables import format_results, format_share

# Two convolutions share their weights, and two reshapes a computed target.
NETWORK = """g (float[n, 4, 8, 8] x) => (float[n, 4, 5] y) {
  [left] a = Conv <pads = [1, 1, 1, 1]> (x, filter, bias)
  [alias] same = Identity (bias)
  [right] b = Conv <pads = [1, 1, 1, 1]> (x, filter, same)
  [pool] small = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (b)
  [up] large = ConvTranspose <strides = [2, 2], group = 2> (small, spread, bias)
  [resize] c = Resize (small, , scales)
  [sum] d = Sum (a, large, c)
  [batch] n = Shape <end = 1> (x)
  [rest] rest = Constant <value = int64[2] {4, 64}> ()
  [target] target = Concat <axis = 0> (n, rest)
  [flat] e = Reshape (d, target)
  [twin] f = Reshape (a, target)
  [join] g = Add (e, f)
  [project] h = MatMul (g, matrix)
  [shift] y = Add (offset, h)
}"""
CONV = "Conv inputs of 'left': [4, 4, 3, 3] to [4, 2, 3, 3]"
RESHAPE = "Reshape target, computed of 'flat': [4, 64] to [4, 32]"


@pytest.fixture
def export(tmp_path, monkeypatch):
    monkeypatch.setenv("AMP_HOME", str(tmp_path / "home"))
    model = build(
        NETWORK,
        filter=noise(4, 4, 3, 3),
        bias=noise(4),
        spread=noise(4, 2, 2, 2),
        scales=np.float32([1, 1, 2, 2]),
        matrix=noise(64, 5),
        offset=noise(5),
    )
    export = Export(ARCHITECTURES["bert"], tmp_path, "key")
    np.savez(tmp_path / "sample.npz", **make_feeds(model))
    model = onnx.shape_inference.infer_shapes(model)
    onnx.save(model, export.file, save_as_external_data=True, location="weights.data")
    return export


def get_mutations(export):
    graph = Graph(export.load_graph().graph, export.folder)
    return {str(mutation): mutation for mutation in list_mutations(graph)}


def describe_nodes(model, folder):
    """Return each node's attributes, with the constants behind its operands."""
    graph = Graph(model.graph, folder)
    return {
        name: [
            sorted(map(str, node.attribute)),
            *(
                graph.read(node, route).tolist()
                for operand in range(len(node.input))
                for route in graph.list_routes(node, operand)
            ),
        ]
        for name, node in graph.nodes.items()
        if node.op_type not in {"Constant", "Identity", "Concat"}
    }


def test_a_mutation_changes_its_node_alone(export):
    before = describe_nodes(export.load_graph(), export.folder)
    mutations = get_mutations(export).values()
    assert {mutation.kind for mutation in mutations} == {*KINDS}
    for mutation in mutations:
        model = mutants.make_model(export, mutation)
        assert not model.graph.value_info
        after = describe_nodes(model, export.folder)
        bias = {"shift"} if mutation.site == "MatMul outputs" else set()
        changed = {name for name in after if after[name] != before[name]}
        assert changed == {mutation.node, *bias}, mutation
        onnx.load_external_data_for_model(model, str(export.folder))
        onnx.checker.check_model(model)


@pytest.mark.parametrize(
    ("name", "length"),
    [
        ("Conv outputs of 'right': [4, 4, 3, 3] to [8, 4, 3, 3]", 8),
        ("ConvTranspose outputs of 'up': [4, 2, 2, 2] to [4, 3, 2, 2]", 6),
        (CONV, 4),
    ],
)
def test_a_bias_follows_the_outputs(name, length, export):
    mutation = get_mutations(export)[name]
    model = mutants.make_model(export, mutation)
    assert len(describe_nodes(model, export.folder)[mutation.node][-1]) == length


@pytest.mark.parametrize(
    ("name", "refused", "harmless"),
    [
        (CONV, True, False),
        (RESHAPE, True, False),
        ("MaxPool window of 'pool': [2, 2] to [1, 1]", False, True),
        ("MatMul outputs of 'project': [64, 5] to [64, 6]", False, False),
    ],
)
def test_onnx_runtime_gives_the_verdict(name, refused, harmless, export, tmp_path):
    judge = mutants.make_judge(export, tmp_path / "scratch")
    verdict = judge(get_mutations(export)[name])
    assert (bool(verdict.refusal), verdict.harmless) == (refused, harmless)


def test_the_draw_is_even_and_follows_the_seed():
    mutations = [
        Mutation(kind, kind, f"node{number}", "", ())
        for kind in KINDS
        for number in range(100)
    ]

    def judge(mutation):
        runs = mutation.kind == "stride" and int(mutation.node[-1]) % 2
        return Verdict(harmless=True) if runs else Verdict("refused")

    first, again, other = (mutants.draw(mutations, seed, judge) for seed in "aab")
    assert first == again != other
    refused = [mutation.kind for mutation, verdict in first if verdict.refusal]
    assert [*map(refused.count, KINDS)] == [mutants.REFUSED_EACH // 3] * 3


def test_only_whole_quoted_names_in_errors_count():
    def entry(severity, node, message, *notes):
        return {"severity": severity, "node": node, "message": message, "notes": notes}

    diagnostics = [
        entry("warning", "w", "'w' is stale", "'w' set it"),
        entry("error", "a", "'b' fails", "'c_1' set it, not d", "help: change 'e'"),
    ]
    found = read_report({"diagnostics": diagnostics}, {*"abcdew", "c_1"})
    assert (found.errors, found.helps) == (1, True)
    assert found.named == {"a", "b", "c_1", "e"}
    assert (found.noted, found.advised) == ({"c_1", "e"}, {"e"})


@pytest.mark.parametrize("checker", CHECKERS)
def test_each_checker_is_given_the_input_shapes(checker, tmp_path):
    text = "g (float[2, n] x) => (float[2, 8] y) { [product] y = MatMul (x, W0) }"
    file = tmp_path / "model.onnx"
    onnx.save(build(text), file)
    good, bad = (CHECKERS[checker](file, {"x": (2, n)}, {"product"}) for n in (8, 7))
    assert (good.errors, good.crashed) == (0, False)
    assert (bad.errors, bad.named) == (1, {"product"})


NOTED = Diagnosis(errors=1, named=frozenset("n"), noted=frozenset("n"))


def make_trial(verdict, diagnosis):
    export = Export(ARCHITECTURES["bert"], Path(), "key")
    mutant = Mutant(Mutation("size", "Pad padding", "n", "0 to 1", ()), verdict)
    return suite.Trial(export, 1, mutant, {AMP_OPT: diagnosis})


@pytest.mark.parametrize(
    ("verdict", "diagnosis", "fault"),
    [
        (Verdict("no"), NOTED, None),
        (Verdict("no"), replace(NOTED, noted=frozenset()), "not-in-notes"),
        (Verdict("no"), Diagnosis(errors=1), "unnamed"),
        (Verdict("no"), Diagnosis(), "missed"),
        (Verdict("no"), Diagnosis(crashed=True), "crash"),
        (Verdict(harmless=True), NOTED, "false-alarm"),
        (Verdict(harmless=True), Diagnosis(), None),
        (Verdict(), NOTED, None),
    ],
)
def test_faults(verdict, diagnosis, fault):
    trial = make_trial(verdict, diagnosis)
    assert suite.find_fault(trial) == fault
    assert bool(suite.list_misses([trial])) == bool(fault)


def test_one_in_ten_may_go_unnamed():
    good, bad = (make_trial(Verdict("no"), d) for d in (NOTED, Diagnosis(errors=1)))
    assert not suite.list_misses([good] * 9 + [bad])
    assert suite.list_misses([good] * 8 + [bad])
    assert format_share(8999, 10000) == "89.9%"


def test_a_whole_run_is_cached_and_can_be_kept(export, tmp_path, monkeypatch):
    trials = suite.run_trials(export, seed=0)
    assert suite.score(trials, AMP_OPT).refused == mutants.REFUSED_EACH

    monkeypatch.delattr(mutants, "make_judge")
    assert mutants.get_mutants(export, seed=0) == [trial.mutant for trial in trials]
    monkeypatch.setattr("bench.shapes.tables.version", lambda _: "1")
    assert "| stride | ONNX strict |" in format_results(trials, seed=0)

    refused = next(trial for trial in trials if trial.mutant.verdict.refusal)
    keep_faults([replace(refused, diagnoses={AMP_OPT: Diagnosis()})], tmp_path / "kept")
    (file,) = tmp_path.glob("kept/*/*-missed.onnx")
    onnx.checker.check_model(file)
    assert refused.culprit in file.with_suffix(".txt").read_text()
