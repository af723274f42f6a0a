"""Trains under DistributedDataParallel, on two local processes that talk by gloo."""

import os
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import amp_opt.torch
import torch
from torch import distributed
from torch.nn.parallel import DistributedDataParallel

from bench.training.measure import Way, held_out_loss, train
from bench.training.networks import Task

RANKS = 2
# Small enough that Dynamo splits these models' graphs, as it does a large model's.
_BUCKET_MEGABYTES = 0.1


@dataclass(frozen=True)
class Job:
    task: Task
    way: Way
    steps: int
    converts_first: bool = True
    """Whether `mixed_precision` comes before DistributedDataParallel, or after it."""


@dataclass(frozen=True)
class Outcome:
    loss: float
    ranks_agree: bool
    graphs: int


def run_job(job: Job, rank: int) -> Outcome:
    model, before = job.task.build(), len(amp_opt.torch.reports())
    if job.converts_first:
        job.way.apply(model)
    shared = DistributedDataParallel(model, bucket_cap_mb=_BUCKET_MEGABYTES)
    if not job.converts_first:
        job.way.apply(shared)
    train(shared, job.task, job.way, job.steps, rank, RANKS)
    mine = torch.nn.utils.parameters_to_vector(model.parameters()).detach()
    everyone = [torch.empty_like(mine) for _ in range(RANKS)]
    distributed.all_gather(everyone, mine)
    graphs = len(amp_opt.torch.reports()) - before
    return Outcome(held_out_loss(model, job.task), torch.equal(*everyone), graphs)


def _serve(rank: int, folder: str, work: Callable[..., Any], jobs: list[Any]) -> None:
    torch.set_num_threads(1)
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    # Dynamo's first bucket is otherwise a megabyte, which holds a whole model.
    distributed._DEFAULT_FIRST_BUCKET_BYTES = 1024
    store = distributed.FileStore(f"{folder}/store", RANKS)
    distributed.init_process_group("gloo", store=store, rank=rank, world_size=RANKS)
    outcomes = [work(job, rank) for job in jobs]
    if rank == 0:
        torch.save(outcomes, Path(folder, "outcomes"))
    distributed.barrier()
    distributed.destroy_process_group()


def run_jobs(jobs: Sequence[Any], work: Callable[..., Any] = run_job) -> list[Any]:
    """Call `work(job, rank)` on each process, and return the first's results."""
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(_serve, (folder, work, list(jobs)), RANKS)
        return list(torch.load(Path(folder, "outcomes"), weights_only=False))
