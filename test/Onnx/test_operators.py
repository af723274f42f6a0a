"""ONNX's own test models, which between them use every operator."""

import warnings

import numpy as np
import onnx
import pytest
from harness import convert
from onnx.backend.test.case.node import collect_testcases

with warnings.catch_warnings(), np.errstate(all="ignore"):
    warnings.simplefilter("ignore")
    # The expanded forms repeat the same few operators at great length.
    CASES = {c.name: c for c in collect_testcases(None) if "expanded" not in c.name}
ERRORS = (onnx.checker.ValidationError, onnx.shape_inference.InferenceError)


def is_valid(model):
    try:
        onnx.checker.check_model(model, full_check=True)
    except ERRORS:
        return False
    return True


@pytest.mark.parametrize("name", CASES)
def test_it_converts_with_every_op_allowed(name, tmp_path):
    model = CASES[name].model
    result, _ = convert(tmp_path, model, "--allow", "*")
    assert result.graph.input == model.graph.input
    assert result.graph.output == model.graph.output
    assert is_valid(result) or not is_valid(model)
