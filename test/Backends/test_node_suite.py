"""ONNX's node tests against their stored outputs, at the suite's own tolerances."""

from collections import defaultdict

import numpy as np
import pytest
from node_suite import ROUTES, find_fault, load_node_cases, merge, run_cases, run_model
from onnx import TensorProto, helper
from operator_table import PAGE, write_page


def group(fate, since=0):
    """Cases of the same opsets run as one model, which costs far less than many."""
    groups = defaultdict(list)
    for case in load_node_cases():
        if case.fate == fate and dict(case.opsets).get("", 0) >= since:
            name = "+".join(f"{domain or 'onnx'}-{v}" for domain, v in case.opsets)
            groups[name].append(case)
    return pytest.mark.parametrize("cases", groups.values(), ids=groups.keys())


def test_nine_in_ten_are_to_pass():
    fates = [case.fate for case in load_node_cases()]
    assert fates.count("passes") >= 0.9 * len(fates) > 1000


@pytest.mark.parametrize("route", ROUTES)
@group("passes")
def test_stored_outputs(cases, route):
    outputs, said = run_cases(cases, *ROUTES[route])
    assert outputs, said
    assert not list(filter(None, (find_fault(case, outputs) for case in cases)))
    assert ("running on the GPU" in said) == (route == "cuda")
    assert "op by op" not in said
    assert "warning" not in said


@group("passes", since=7)
def test_stored_outputs_where_shapes_are_known_only_at_run_time(cases):
    """Each input is reshaped to sizes from data, so its op is planned in a piece."""
    model, feeds, nodes = merge(cases), {}, []
    given = {name: array for case in cases for name, array in case.feeds.items()}
    for value in list(model.graph.input):
        name, sizes = value.name, f"{value.name}.sizes"
        value.name = f"{name}.given"
        feeds |= {value.name: given[name], sizes: np.int64(given[name].shape)}
        model.graph.input.append(
            helper.make_tensor_value_info(sizes, TensorProto.INT64, [given[name].ndim])
        )
        nodes.append(helper.make_node("Reshape", [value.name, sizes], [name]))
    nodes += model.graph.node
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    outputs, said = run_model(model, feeds, *ROUTES["cpu"])
    assert outputs, said
    assert not list(filter(None, (find_fault(case, outputs) for case in cases)))
    assert "op by op" not in said


@pytest.mark.parametrize("route", ["cpu", "cuda"])
@group("refused")
def test_the_rest_are_refused_by_name(cases, route):
    outputs, said = run_cases(cases, *ROUTES[route])
    assert outputs is None
    for case in cases:
        # Dropout's mode is data, so it is found only by running.
        dropout = case.name.startswith("training_dropout")
        alone = run_cases([case], *ROUTES[route])[1] if dropout else said
        node = case.model.graph.node[-1]
        assert any(
            "cannot run" in line and f"{node.op_type} '{node.name}'" in line
            for line in alone.splitlines()
        ), alone


@pytest.mark.parametrize("route", ROUTES)
@group("disputed")
def test_a_disputed_result_comes_with_a_warning(cases, route):
    outputs, said = run_cases(cases, *ROUTES[route])
    for case in cases:
        assert find_fault(case, outputs)
        node = case.model.graph.node[-1]
        assert f"warning: {node.op_type} '{node.name}'" in said


@pytest.mark.parametrize("route", ["cpu", "cuda"])
@group("noisy")
def test_an_inverse_transform_is_nearer_than_the_stored_one(cases, route):
    outputs, _ = run_cases(cases, *ROUTES[route])
    for case in cases:
        signal = next(iter(case.feeds.values())).astype(np.float64)
        exact = np.fft.ifft(signal[..., 0] + 1j * signal[..., 1], axis=1)
        exact = np.stack([exact.real, exact.imag], -1)
        ((name, stored),) = case.expected.items()
        np.testing.assert_allclose(outputs[name], exact, **case.tolerances)
        assert not np.allclose(stored, exact, **case.tolerances)


@pytest.mark.parametrize("route", ["cpu", "cuda"])
@group("random")
def test_a_random_result_has_the_right_form(cases, route):
    outputs, _ = run_cases(cases, *ROUTES[route])
    for name, expected in (item for case in cases for item in case.expected.items()):
        assert (outputs[name].dtype, outputs[name].shape) == (
            expected.dtype,
            expected.shape,
        )
        assert np.isin(outputs[name], [0, 1]).all()


def test_the_table_of_operators_is_current():
    hint = "run ./dev python test/support/operator_table.py"
    assert PAGE.read_text() == write_page(), hint
