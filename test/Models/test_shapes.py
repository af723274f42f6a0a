"""The shape check on real networks, whole and with one number broken."""

import onnx
import pytest
import shape_oracle as oracle

from bench.accuracy.converters import AMP_OPT
from bench.arrays import load_arrays
from bench.models import catalog as pretrained
from bench.shapes import catalog as untrained
from bench.shapes import suite
from bench.shapes.checkers import make_shape_flags

# Of the sizes that ONNX Runtime produces, the share that must be inferred as static.
LEAST_AS_DECLARED = 0.2
LEAST_WITH_SHAPES = 0.95


def check_model(file, sample, folder):
    flags = make_shape_flags({name: array.shape for name, array in sample.items()})
    assert not oracle.list_alarms(file)
    assert not oracle.list_alarms(file, *flags)

    model, bare = onnx.load(file), folder / "model.onnx"
    oracle.strip_annotations(model)
    onnx.save(model, bare, save_as_external_data=True, location="weights.data")
    oracle.expose(model)
    observed = oracle.observe(model, sample, folder)
    for given, least in [([], LEAST_AS_DECLARED), (flags, LEAST_WITH_SHAPES)]:
        inferred, alarms = oracle.infer(bare, *given)
        assert not alarms
        result = oracle.compare(model, inferred, observed)
        print(f"\ncompared {result.compared} of {result.seen} sizes with {given}")
        assert not result.faults, "\n".join(result.faults)
        assert result.compared >= least * result.seen > 0
    (folder / "weights.data").unlink()  # pytest keeps the folders of its last runs.


@pytest.mark.parametrize("name", pretrained.MODELS)
def test_a_pretrained_model_checks_and_its_sizes_are_true(name, tmp_path):
    export = pretrained.get_export(pretrained.MODELS[name])
    check_model(export.file, load_arrays(export.samples[0]), tmp_path)


@pytest.mark.parametrize("name", untrained.ARCHITECTURES)
def test_an_architecture_checks_and_its_sizes_are_true(name, tmp_path):
    export = untrained.get_export(untrained.ARCHITECTURES[name])
    check_model(export.file, export.load_sample(), tmp_path)


def test_mutants_are_caught_and_traced_to_their_node():
    exports = map(untrained.get_export, untrained.ARCHITECTURES.values())
    trials = [trial for export in exports for trial in suite.run_trials(export, seed=0)]
    assert suite.score(trials, AMP_OPT).refused >= suite.MIN_REFUSED
    misses = suite.list_misses(trials)
    assert not misses, "\n".join(misses)
