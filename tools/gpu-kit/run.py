#!/usr/bin/env python3
"""Checks amp-opt on this machine's GPU, then times it beside PyTorch."""

import argparse
import contextlib
import importlib
import math
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from kit.context import Context, KitError
from kit.lineup import FULL_BATCHES
from kit.results import Results

SPEED = {
    "precompile": ("precompile",),
    **{f"speed-{name}": ("speed", name) for name in FULL_BATCHES},
    "summary": ("summary",),
}
# Correctness first. Each is a module of `kit`, and the arguments of its `run`.
PARTS = {
    "device": ("device",),
    "suite-eager": ("suite", "eager"),
    "suite-replay": ("suite", "replay"),
    "check-resnet50": ("check", "resnet50"),
    "check-bert": ("check", "bert"),
    **SPEED,
    "time-resnet50": ("timing", "resnet50"),
    "time-bert": ("timing", "bert"),
    "train-resnet50": ("training", "resnet50", "eager", "amp_opt", "autocast", "f32"),
    "train-bert": ("training", "bert", "eager", "amp_opt", "autocast", "f32"),
    # Compiling three training steps could take longer than one part has.
    "inductor-resnet50": ("training", "resnet50", "inductor", "amp_opt"),
    "inductor-bert": ("training", "bert", "inductor", "amp_opt"),
    "inductor-peers-resnet50": ("training", "resnet50", "inductor", "autocast", "f32"),
    "inductor-peers-bert": ("training", "bert", "inductor", "autocast", "f32"),
}
GROUPS = {"speed": ["device", *SPEED]}
# These run again on resuming: the machine may be another, and there are more results.
REPEATED = ("device", "precompile", "summary")
DEADLINE_SECONDS = 450
# A worker's exit status when it ran to its end and has recorded a failure.
CHECKS_FAILED = 3


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "parts",
        nargs="*",
        metavar="PART",
        help=f"default: {' '.join(PARTS)}; 'speed' means {' '.join(GROUPS['speed'])}",
    )
    add("--out", type=Path, default=Path("results"), help="the results folder")
    add("--device", choices=["cuda", "cpu"], default="cuda")
    add("--small", action="store_true", help="tiny models, to try the kit")
    add(
        "--deadline",
        type=float,
        default=DEADLINE_SECONDS,
        metavar="SECONDS",
        help="stop a part after this long (default: %(default)s)",
    )
    add(
        "--budget",
        type=float,
        default=math.inf,
        metavar="SECONDS",
        help="stop after this long in all, and summarise what there is",
    )
    add("--resume", action="store_true", help="skip what has passed in --out")
    add(
        "--amp-run-arg",
        action="append",
        default=[],
        metavar="ARG",
        help="pass ARG to every amp-run, as in --amp-run-arg=--threads=4",
    )
    add("--worker", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_intermixed_args()
    named = [part for word in arguments.parts for part in GROUPS.get(word, [word])]
    for part in named:
        if part not in PARTS:
            parser.error(f"unknown part '{part}'; the parts are {', '.join(PARTS)}")
    arguments.parts = [part for part in PARTS if part in (named or PARTS)]
    return arguments


def work(arguments: argparse.Namespace) -> int:
    """Runs one part in this process."""
    part, scratch = arguments.worker
    results = Results(arguments.out, part, arguments.device, arguments.small)
    module, *rest = PARTS[part]
    try:
        context = Context(
            results, Path(scratch), arguments.amp_run_arg, arguments.resume
        )
        importlib.import_module(f"kit.{module}").run(context, *rest)
    except ModuleNotFoundError as error:
        results.record("set-up", error=f"this part needs the package '{error.name}'")
    except KitError as error:
        results.record("set-up", error=str(error))
    return CHECKS_FAILED if results.failures else 0


def supervise(part: str, arguments: argparse.Namespace, deadline: float) -> str | None:
    """Runs one part in a process of its own, and says how it failed.

    A GPU fault lasts as long as its process, and a hang has to be killed.
    """
    with (
        tempfile.TemporaryDirectory(prefix="amp-gpu-kit-") as scratch,
        open(arguments.out / "log.txt", "a", encoding="utf-8") as log,
    ):
        print(f"== {part}", file=log, flush=True)
        worker = subprocess.Popen(
            [sys.executable, __file__, "--worker", part, scratch, *sys.argv[1:]],
            stderr=log,
            start_new_session=True,
        )
        try:
            status = worker.wait(deadline)
        except subprocess.TimeoutExpired:
            return f"stopped at the deadline of {round(deadline, 1):g} s"
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(worker.pid, signal.SIGKILL)
            worker.wait()
    if status == CHECKS_FAILED:
        return "not every check passed"
    return f"ended with status {status}; see log.txt" if status else None


def has_passed(results: Results) -> bool:
    """Whether the part passed when it last ran."""
    key = (results.part, "end")
    ends = [line for line in results.read() if (line["part"], line["name"]) == key]
    return bool(ends and ends[-1]["ok"])


def main() -> int:
    arguments = parse_arguments()
    if arguments.worker:
        return work(arguments)
    try:
        arguments.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        sys.exit(f"cannot make the results folder: {error}")
    # Leaves through the `finally` that stops the worker.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    failed, left = [], []
    end = time.monotonic() + arguments.budget
    for part in arguments.parts:
        results = Results(arguments.out, part, arguments.device, arguments.small)
        if arguments.resume and part not in REPEATED and has_passed(results):
            continue
        started = time.monotonic()
        # The summary takes no time, and is wanted most when the rest was cut short.
        remaining = math.inf if part == "summary" else end - started
        if remaining <= 0:
            left.append(part)
            continue
        why = supervise(part, arguments, min(arguments.deadline, remaining))
        results.record("end", error=why, seconds=round(time.monotonic() - started))
        if why:
            failed.append(part)
    if failed:
        print(f"failed: {' '.join(failed)}")
    if left:
        print(f"no time was left for: {' '.join(left)}; --resume goes on from here")
    if not failed and not left:
        print("every part passed")
    return 1 if failed or left else 0


if __name__ == "__main__":
    sys.exit(main())
