"""Fills Inductor's cache on every core, so that the timed parts need not compile."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from kit.context import ROOT, Context
from kit.lineup import COMPILE_MODES, FULL_BATCHES, list_due

# Each holds a model and a CUDA context, and compiles Triton's kernels itself.
MOST_AT_ONCE = 14


def _compile(name: str, contender: str, batch: int, device: str, small: bool) -> None:
    # Here, since the process that starts the others has no use for PyTorch.
    import torch

    from kit import models, speed, timing

    model = models.build(name, small)
    compiled = speed.compile_peer(timing.place(model.network, device), contender)
    with torch.no_grad(), torch.autocast(device, torch.float16):
        compiled(*timing.upload(model.inputs(batch), device))


def run(context: Context) -> None:
    jobs = [
        [name, contender, str(batch), context.device, str(int(context.small))]
        for name in FULL_BATCHES
        for contender, batch in list_due(context, name)
        if contender in COMPILE_MODES
    ]
    limits = {"TORCHINDUCTOR_COMPILE_THREADS": "1"}
    if context.device == "cuda":  # Code for the CPU depends on the number of threads.
        limits["OMP_NUM_THREADS"] = "1"

    def succeeds(job: list[str]) -> bool:
        command = [sys.executable, "-m", __name__, *job]
        return not subprocess.call(command, cwd=ROOT, env=os.environ | limits)

    with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), MOST_AT_ONCE)) as pool:
        compiled = sum(pool.map(succeeds, jobs))
    # What failed here is compiled again where it is timed, and reported there.
    context.results.record("torch.compile", compiled=compiled, of=len(jobs))


if __name__ == "__main__":
    name, contender, batch, device, small = sys.argv[1:]
    _compile(name, contender, int(batch), device, small == "1")
