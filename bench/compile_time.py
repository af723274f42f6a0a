"""`./dev bench compile`: what amp_opt adds to torch.compile's time on BERT-base."""

import argparse
import contextlib
import dataclasses
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

from bench.cache import BenchError

PEERS = ("f32", "autocast")
MAX_RATIO = 1.2
# The compiler's work hardly depends on these, and f16 is slow on most CPUs.
BATCH, TOKENS = 2, 16


@dataclasses.dataclass
class Cost:
    """Seconds of the first forward and backward pass, less those of the second."""

    wall: float
    cpu: float
    ours: float


class Stopwatch:
    """Adds up the time in some functions, but for that in others which they call."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._running = False
        self._since = 0.0

    def _switch(self, running: bool) -> bool:
        now, was = time.perf_counter(), self._running
        self.seconds += (now - self._since) * was
        self._running, self._since = running, now
        return was

    def wrap(self, function: Callable[..., Any], counts: bool) -> Callable[..., Any]:
        def timed(*arguments: Any, **keywords: Any) -> Any:
            was = self._switch(counts)
            try:
                return function(*arguments, **keywords)
            finally:
                self._switch(was)

        return timed


def _watch_backend(stopwatch: Stopwatch) -> None:
    """Our backend calls Inductor, which calls our pass on the joint graph."""
    from amp_opt.torch import _backend, _inductor, _internals

    for module, name, counts in [
        (_backend, "_convert", True),
        (_internals, "compile_with_inductor", False),
        (_inductor, "_run_joint_pass", True),
    ]:
        setattr(module, name, stopwatch.wrap(getattr(module, name), counts))


def _cpu_seconds() -> float:
    """Count the children too: the C++ compiler, Triton's workers and amp-opt."""
    return sum(os.times()[:4])


def _measure_here(contender: str, layers: int) -> Cost:
    import torch
    import transformers

    device = "cuda" if torch.cuda.is_available() else "cpu"
    config = transformers.BertConfig(num_hidden_layers=layers)
    model = transformers.BertModel(config).to(device).train()
    tokens = torch.randint(config.vocab_size, (BATCH, TOKENS), device=device)
    stopwatch = Stopwatch()

    def step() -> None:
        # Not `enabled=False`, which asks amp_opt for f32.
        low = torch.autocast(device, torch.float16)
        with low if contender == "autocast" else contextlib.nullcontext():
            outputs = compiled(tokens, attention_mask=torch.ones_like(tokens))
        outputs.pooler_output.float().square().mean().backward()
        if device == "cuda":
            torch.cuda.synchronize()

    wall, cpu = time.perf_counter(), _cpu_seconds()
    if contender == "amp_opt":
        stopwatch.wrap(_watch_backend, True)(stopwatch)
    backend = "inductor" if contender in PEERS else contender
    compiled = torch.compile(model, backend=backend)
    step()
    first_wall = time.perf_counter() - wall
    # A child's time counts only when it has ended.
    torch._inductor.async_compile.shutdown_compile_workers()
    first_cpu = _cpu_seconds() - cpu
    model.zero_grad()
    wall, cpu = time.perf_counter(), _cpu_seconds()
    step()
    wall, cpu = time.perf_counter() - wall, _cpu_seconds() - cpu
    if contender == "amp_opt":
        _require_conversion()
    return Cost(first_wall - wall, first_cpu - cpu, stopwatch.seconds)


def _require_conversion() -> None:
    from amp_opt.torch import reports

    if not any(each.summary.low_ops for each in reports().values()):
        sys.exit("the model ran unconverted")


def measure(contender: str, layers: int, caches: str) -> Cost:
    """Compile in a new process, which finds what earlier ones left in `caches`."""
    # Inductor keeps its precompiled headers in the temporary folder.
    names = ("TMPDIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR")
    done = subprocess.run(
        [sys.executable, "-m", __name__, contender, str(layers)],
        env=os.environ | dict.fromkeys(names, caches),
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        raise BenchError(f"compiling for {contender} failed: {done.stderr[-2000:]}")
    return Cost(**json.loads(done.stdout.splitlines()[-1]))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--layers", type=int, default=12, help="BERT-base has 12")


def run(options: argparse.Namespace) -> int:
    """Print the times, and return 3 if we add too much to a compile from nothing."""
    costs: dict[str, dict[str, Cost]] = {"empty": {}, "warm": {}}
    for contender in (*PEERS, "amp_opt"):
        with tempfile.TemporaryDirectory() as caches:
            for state, row in costs.items():
                print(f"{contender}, {state} caches", file=sys.stderr, flush=True)
                row[contender] = measure(contender, options.layers, caches)
    print("| Caches | Compiled as | Wall, s | CPU, s | In amp_opt, s | Ours / this |")
    print("| --- " * 6 + "|")
    for state, row in costs.items():
        for contender, cost in row.items():
            ratio = row["amp_opt"].wall / cost.wall
            last = f"| {ratio:.2f}" if contender in PEERS else f"{cost.ours:.1f} |"
            times = f"{cost.wall:.1f} | {cost.cpu:.1f}"
            print(f"| {state} | {contender} | {times} | {last} |")
    cold = costs["empty"]
    missed = [p for p in PEERS if cold["amp_opt"].wall > MAX_RATIO * cold[p].wall]
    for peer in missed:
        print(f"bench: missed: over {MAX_RATIO} times {peer}'s time", file=sys.stderr)
    return 3 if missed else 0


if __name__ == "__main__":
    print(json.dumps(vars(_measure_here(sys.argv[1], int(sys.argv[2])))))
