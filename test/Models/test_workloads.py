"""The models that are cut into pieces. `./dev bench models` runs the slower rest."""

import numpy as np
import pytest

from bench.models.workloads.catalog import WORKLOADS, get_workload_export
from bench.models.workloads.judging import (
    TOLERANCES,
    get_file,
    measure,
    measure_detector,
)


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("name", ["ssdlite", "piper"])
def test_a_model_with_shapes_from_data(name, dtype):
    workload = WORKLOADS[name]
    error = measure(get_workload_export(workload), get_file(workload, dtype))
    assert error < TOLERANCES[dtype]


def test_boxes_may_change_places_but_nothing_else():
    want = {
        "boxes": np.float32([[0, 0, 9, 9], [5, 5, 20, 20]]),
        "scores": np.float32([0.9, 0.8]),
        "labels": np.int64([3, 4]),
    }
    assert measure_detector({n: a[::-1] for n, a in want.items()}, want) == 0
    for name, array in want.items():
        assert measure_detector(want | {name: array + 1}, want) > 0.05
