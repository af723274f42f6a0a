"""Latency of amp-run beside PyTorch, from host inputs to host outputs."""

import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

from kit import models
from kit.context import Context
from kit.exported import Sample, as_tuple, export

FLAGS = {"f32": [], "tf32": ["--tf32"], "f16": ["--amp"]}
WARM_UPS, MIN_RUNS, MAX_RUNS, BUDGET_SECONDS = 3, 5, 200, 2.0

Network = Callable[..., Tensor | tuple[Tensor, ...]]


def median_ms(step: Callable[[], object], device: str) -> float:
    def timed() -> float:
        started = time.perf_counter()
        step()
        if device == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter() - started

    for _ in range(WARM_UPS):
        timed()
    times: list[float] = []
    while len(times) < MIN_RUNS or (
        len(times) < MAX_RUNS and sum(times) < BUDGET_SECONDS
    ):
        times.append(timed())
    return round(1000 * statistics.median(times), 4)


def upload(inputs: dict[str, Tensor], device: str) -> list[Tensor]:
    moved = [x.to(device) for x in inputs.values()]
    return [
        x.contiguous(memory_format=torch.channels_last) if x.dim() == 4 else x
        for x in moved
    ]


def place(network: nn.Module, device: str) -> nn.Module:
    """PyTorch gets what we use: channels-last images and tuned convolutions."""
    torch.backends.cudnn.benchmark = True
    return network.to(device, memory_format=torch.channels_last)


def time_torch(network: Network, sample: Sample, device: str) -> dict[str, float]:
    def host_to_host() -> list[Tensor]:
        outputs = network(*upload(sample.inputs, device))
        return [y.float().cpu() for y in as_tuple(outputs)]

    # One autocast region around all the runs keeps the narrowed weights cached.
    with torch.no_grad(), torch.autocast(device, torch.float16):
        started = time.perf_counter()
        host_to_host()
        first_ms = round(1000 * (time.perf_counter() - started))
        resident = upload(sample.inputs, device)
        return {
            "median_ms": median_ms(host_to_host, device),
            "without_copies_ms": median_ms(lambda: network(*resident), device),
            "first_run_ms": first_ms,
        }


def time_ours(
    sample: Sample, path: Path, precision: str, facts: dict[str, object], *flags: str
) -> None:
    bench = [*FLAGS[precision], "--bench", "--json", *flags]
    measured = json.loads(sample.run(path, precision, bench, facts))
    facts["ran_on"] = measured.pop("device")
    facts |= measured


def run(context: Context, name: str) -> None:
    model = models.build(name, context.small)
    path = export(model, context.scratch / "model.onnx")
    batches = (2,) if context.small else (1, 32)
    samples = [Sample(context, model, batch) for batch in batches]
    attempt = context.results.attempt

    for sample in samples:
        for precision in FLAGS:
            with attempt(f"amp-run {precision}", batch=sample.batch) as facts:
                time_ours(sample, path, precision, facts)

    network = place(model.network, context.device)
    for sample in samples:
        with attempt("torch eager autocast", batch=sample.batch) as facts:
            facts |= time_torch(network, sample, context.device)
    # Last, since compiling is what may run into the deadline.
    for sample in samples:
        with attempt("torch.compile autocast", batch=sample.batch) as facts:
            compiled = torch.compile(network, mode="reduce-overhead", dynamic=False)
            facts |= time_torch(compiled, sample, context.device)
