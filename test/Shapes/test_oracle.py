"""The shape check accepts ONNX's backend test suite, and infers only true sizes."""

from collections import defaultdict
from itertools import count

import onnx
import pytest
import shape_oracle as oracle
from backend_suite import (
    copy_model,
    freeze_inputs,
    get_stored,
    is_parameter,
    list_fed,
    load_cases,
    observe_case,
)
from harness import build

BATCH = 128


@pytest.fixture(scope="module")
def cases():
    found = load_cases()
    assert len(found) > 1900
    return found


@pytest.fixture(scope="module")
def truths(cases):
    observed = {case.name: observe_case(case) for case in cases}
    assert sum(map(bool, observed.values())) > 0.9 * len(cases)
    return {case.name: observed[case.name] or get_stored(case) for case in cases}


def make_variant(case, *, constant, dynamic):
    model = copy_model(case.model)
    oracle.strip_annotations(model)
    if constant:
        freeze_inputs(model, case.inputs, is_parameter)
    symbols = (f"{case.name}_size{number}" for number in count())
    for value in list_fed(model) if dynamic else []:
        for tensor in oracle.list_shaped(value.type):
            for dim in tensor.shape.dim:
                dim.dim_param = next(symbols)
    return model


def check_together(models, check, folder):
    """Yield what `check` gives for each model: a result, and its alarms.

    A process for each would take minutes, so models of one opset share a file. Where
    that raises an alarm they are checked apart, and the model at fault is kept.
    """

    def run(names):
        merged = copy_model(models[names[0]])
        for name in names[1:]:
            merged.graph.MergeFrom(models[name].graph)
        file = folder / "batch.onnx"
        onnx.save(merged, file)
        result, alarms = check(file)
        if alarms and len(names) > 1:
            middle = len(names) // 2
            halves = run(names[:middle]) + run(names[middle:])
            if any(found for _, _, found in halves):
                return halves
        if alarms:
            file = file.rename(folder / f"{names[0].replace('/', '-')}.onnx")
        return [(name, result, [f"{file}: {a}" for a in alarms]) for name in names]

    groups = defaultdict(list)
    for name, model in models.items():
        groups[model.ir_version, str(model.opset_import)].append(name)
    for names in groups.values():
        for start in range(0, len(names), BATCH):
            yield from run(names[start : start + BATCH])


def list_false_alarms(models, folder):
    results = check_together(models, lambda f: (None, oracle.list_alarms(f)), folder)
    return [alarm for _, _, alarms in results for alarm in alarms]


def test_the_models_raise_no_alarm_as_they_are(cases, tmp_path):
    alarms = list_false_alarms({case.name: case.model for case in cases}, tmp_path)
    assert not alarms, "\n".join(alarms)


@pytest.mark.parametrize(
    ("constant", "dynamic", "least"),
    [
        pytest.param(False, False, 32_000, id="unannotated"),
        pytest.param(True, False, 33_500, id="constant-parameters"),
        pytest.param(False, True, 11_000, id="dynamic"),
        pytest.param(True, True, 13_000, id="dynamic-with-constant-parameters"),
    ],
)
def test_inferred_sizes_are_true(constant, dynamic, least, cases, truths, tmp_path):
    models = {
        c.name: make_variant(c, constant=constant, dynamic=dynamic) for c in cases
    }
    faults = list_false_alarms(models, tmp_path)
    seen = compared = 0
    for name, inferred, alarms in check_together(models, oracle.infer, tmp_path):
        result = oracle.compare(models[name], inferred, truths[name])
        faults += alarms or result.faults
        seen, compared = seen + result.seen, compared + result.compared
    print(f"\ncompared {compared} of {seen} sizes")
    assert not faults, "\n".join(dict.fromkeys(faults))
    assert compared >= least


@pytest.mark.parametrize(
    ("claim", "faults"),
    [((2, 6), 0), ((None, 6), 0), (None, 0), ((2, 3), 1), ((2, 6, None), 1)],
)
def test_the_oracle_sees_a_wrong_size_inside_a_body(claim, faults, tmp_path):
    model = build("""g () => (float[] y)
    <float[2, 3] x = {1, 2, 3, 4, 5, 6}, bool c = {1}> {
      [branch] y = If (c) <
        then_branch = a () => (float[] t) {
          [join] wide = Concat <axis = 1> (x, x)
          [sum] t = ReduceSum (wide)
        },
        else_branch = b () => (float[] e) { [other] e = ReduceSum (x) }>
    }""")
    onnx.save(model, tmp_path / "model.onnx")
    inferred, _ = oracle.infer(tmp_path / "model.onnx")
    assert inferred["join"] == [(2, 6)]
    observed = oracle.observe(model, {})
    result = oracle.compare(model, inferred | {"join": [claim]}, observed)
    assert len(result.faults) == faults
