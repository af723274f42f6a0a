"""DistributedDataParallel, on two local processes that start once for all tests."""

import copy
import dataclasses

import amp_opt.torch
import pytest
import torch
from judging import contraction_types, run
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from bench.training import parallel, suite
from bench.training.hazards import MaskedAttention
from bench.training.measure import F32, Way, relative_error
from bench.training.networks import TASKS
from bench.training.parallel import Job

STEPS = 20


class SharedMask(nn.Module):
    """Makes its mask once, so that later pieces of the graph take it as an input."""

    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(32, 32) for _ in range(3))

    def forward(self, x, present):
        mask = (1 - present[:, None, :]) * -1e9
        for layer in self.layers:
            y = layer(x)
            x = (y @ y.mT / 8 + mask).softmax(-1) @ y
        return x


def split_with_a_mask():
    torch.manual_seed(0)
    plain, inputs = SharedMask(), MaskedAttention.draw()
    shared = DistributedDataParallel(copy.deepcopy(plain), bucket_cap_mb=0.002)
    before = len(amp_opt.torch.reports())
    model = torch.compile(shared, backend="amp_opt", options={"backend": "eager"})
    error = relative_error(run(model, *inputs)[1], run(plain, *inputs)[1])
    return error, len(amp_opt.torch.reports()) - before, contraction_types()


def too_late_to_restore():
    try:
        amp_opt.torch.mixed_precision(DistributedDataParallel(nn.Linear(2, 2).half()))
    except ValueError as error:
        return str(error)


def work(job, rank):
    return job() if callable(job) else parallel.run_job(job, rank)


def shallow(name):
    return dataclasses.replace(TASKS[name], depth=2)


JOBS = {
    "mask": split_with_a_mask,
    "too late": too_late_to_restore,
    ("resnet", "f32"): Job(shallow("resnet"), F32, STEPS),
    ("resnet", "converted"): Job(shallow("resnet"), Way("eager"), STEPS, False),
    ("transformer", "f32"): Job(shallow("transformer"), F32, STEPS),
    ("transformer", "converted"): Job(shallow("transformer"), Way("eager"), STEPS),
}


@pytest.fixture(scope="module")
def outcomes():
    return dict(zip(JOBS, parallel.run_jobs(list(JOBS.values()), work), strict=True))


@pytest.mark.parametrize("name", TASKS)
def test_it_trains_as_f32_does_in_either_order_of_wrapping(outcomes, name):
    found, f32 = outcomes[name, "converted"], outcomes[name, "f32"]
    assert found.graphs and found.ranks_agree
    assert found.loss != f32.loss
    assert found.loss == pytest.approx(f32.loss, rel=suite.MAX_LOSS_CHANGE)


def test_dynamo_still_splits_the_graph_at_the_buckets(outcomes):
    assert outcomes["transformer", "converted"].graphs > 1


def test_a_mask_from_an_earlier_piece_is_guarded(outcomes):
    error, graphs, types = outcomes["mask"]
    assert graphs > 1 and "f16" in types
    assert error < 1e-2


def test_low_parameters_cannot_be_restored_under_ddp(outcomes):
    assert "call mixed_precision before it" in outcomes["too late"]
