"""The three ways to run a model on the CPU, each in a process of its own."""

import argparse
import json
import math
import os
import platform
import re
import sys
import time
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

import numpy as np

from bench.arrays import Arrays, load_arrays, measure_error
from bench.performance.catalog import read_count
from bench.performance.report import Verdict
from bench.programs import call

PEER = "ONNX Runtime"
OURS = {"f32": [], "f16": ["--amp"]}
TOLERANCES = {"f32": 1e-4, "f16": 1e-2}


@dataclass
class Trial:
    """A model and its inputs. The peer runs first, as its outputs judge ours."""

    model: Path
    folder: Path
    threads: int
    errors: dict[str, float] = field(default_factory=dict)  # the worst of any run

    def set_inputs(self, inputs: Arrays) -> None:
        self.folder.mkdir()
        np.savez(self.folder / "inputs.npz", allow_pickle=False, **inputs)

    def run(self, contender: str, bench: bool, cache: Path) -> dict[str, float]:
        """Return the figures that it prints, and the process's `wall_ms`."""
        expected, got = self.folder / "expected.npz", self.folder / "got.npz"
        words = [self.model, "--inputs", self.folder / "inputs.npz"]
        words += [f"--threads={self.threads}", *["--bench"] * bench]
        if contender == PEER:
            words = [sys.executable, "-m", f"{__package__}.peer", *words]
            words += [] if expected.exists() else ["--output", expected]
        else:
            words = ["amp-run", *words, "--device=cpu", *OURS[contender]]
            words += ["--output", got, *["--json"] * bench]
        start = time.perf_counter()
        printed = call(*words, cache=cache).stdout
        wall_ms = 1000 * (time.perf_counter() - start)
        if contender != PEER:
            try:
                error = measure_error(load_arrays(got), load_arrays(expected))
            except (KeyError, ValueError):  # An output is missing or misshapen.
                error = math.inf
            self.errors[contender] = max(self.errors.get(contender, 0), error)
            got.unlink()
        return {"wall_ms": wall_ms, **json.loads(printed or "{}")}


def judge_outputs(errors: list[dict[str, float]]) -> list[Verdict]:
    verdicts = []
    for contender, tolerance in TOLERANCES.items():
        worst = max(each[contender] for each in errors)
        limit = f"our {contender} outputs are within {tolerance:.0e} of {PEER}'s"
        verdicts.append(Verdict(limit, worst <= tolerance, f"{worst:.1e}"))
    return verdicts


def add_trial_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--threads",
        type=read_count,
        default=len(os.sched_getaffinity(0)),
        metavar="N",
        help="for every contender (default: every core)",
    )
    parser.add_argument(
        "--rounds",
        type=read_count,
        default=3,
        metavar="N",
        help="take the median of up to this many (default: %(default)s)",
    )


def describe_machine(threads: int) -> str:
    facts = Path("/proc/cpuinfo").read_text()
    fields = dict(re.findall(r"^(.+?)\s*: (.*)$", facts, re.MULTILINE))
    name = fields.get("model name", platform.machine())
    if "cpu family" in fields:
        name += f" (family {fields['cpu family']}, model {fields['model']})"
    notable = ["avx2", "avx512f", "avx512_bf16", "avx512_fp16", "amx_bf16", "amx_fp16"]
    if flags := [flag for flag in notable if flag in fields.get("flags", "").split()]:
        name += f" with {', '.join(flags)}"
    return f"{name}; threads: {threads}; {PEER} {version('onnxruntime')}."
