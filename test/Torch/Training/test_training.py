"""Short forms of `./dev bench training`."""

import functools
import math
from dataclasses import replace

import pytest
from judging import contraction_types

from bench.training import suite
from bench.training.hazards import HAZARDS
from bench.training.measure import F32, Way, hazard_errors, held_out_loss, measure
from bench.training.networks import TASKS

STEPS, BATCHES = 30, 16
SHALLOW = {name: replace(task, depth=task.depth - 1) for name, task in TASKS.items()}


@functools.cache
def baseline(name, way):
    return measure(SHALLOW[name], way, STEPS if way == F32 else 0, BATCHES)


@pytest.mark.parametrize("name", TASKS)
@pytest.mark.parametrize(
    "way", [Way("eager"), Way("eager", "bf16"), Way("inductor")], ids=str
)
def test_it_trains_as_f32_does_and_costs_no_more_than_autocast(name, way):
    task = SHALLOW[name]
    found = measure(task, way, STEPS, BATCHES)
    f32, autocast = baseline(name, F32), baseline(name, Way("autocast", way.dtype))
    assert contraction_types() == {way.dtype}
    assert f32.loss < 0.8 * held_out_loss(task.build(), task)
    assert found.loss == pytest.approx(f32.loss, rel=suite.MAX_LOSS_CHANGE)
    assert found.gradient_error <= suite.MAX_GRADIENT_RATIO * autocast.gradient_error
    assert 0 < found.saved_bytes <= autocast.saved_bytes


@pytest.mark.parametrize("name", HAZARDS)
def test_what_autocast_breaks_stays_accurate(name, backend):
    assert not any(map(math.isfinite, hazard_errors(name, Way("autocast"))))
    for error in hazard_errors(name, Way(backend)):
        assert error < suite.MAX_HAZARD_ERROR
    assert "f16" in contraction_types()
