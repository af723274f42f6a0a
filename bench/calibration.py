"""`./dev bench calibration`: what it costs that samples differ in length."""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bench.models.catalog import MODELS, get_export
from bench.programs import call

DIFFERENT = range(1, 65)
EQUAL = [32] * 64  # Slightly fewer tokens in all, so the ratio is not flattered.
MAX_RATIO = 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", choices=["minilm", "bert", "t5-encoder"], default="minilm"
    )
    parser.add_argument("--repeat", type=int, default=5, help="timed runs of each")


def write_samples(folder: Path, source: Path, lengths: Sequence[int]) -> Path:
    """Cut or repeat the first text of a sample to each length."""
    folder.mkdir()
    with np.load(source) as sample:
        for index, length in enumerate(lengths):
            arrays = {name: np.resize(a[0], (1, length)) for name, a in sample.items()}
            np.savez(folder / f"{index:02}.npz", allow_pickle=False, **arrays)
    return folder


def time_calibration(model: Path, samples: Path) -> float:
    """Return the seconds of a whole process, which loads and compiles anew."""
    start = time.perf_counter()
    call("amp-opt", model, "--calibrate", samples)
    return time.perf_counter() - start


def run(options: argparse.Namespace) -> int:
    """Print the median times, and return 3 if differing lengths cost too much."""
    export = get_export(MODELS[options.model])
    with tempfile.TemporaryDirectory() as scratch:
        folders = [
            write_samples(Path(scratch, name), export.samples[0], lengths)
            for name, lengths in [("equal", EQUAL), ("different", DIFFERENT)]
        ]
        # Taking turns spreads any change in the machine's load over both.
        times = [
            [time_calibration(export.file, folder) for folder in folders]
            for _ in range(max(options.repeat, 1))
        ]
    equal, different = map(statistics.median, zip(*times, strict=True))
    print(f"64 samples of length 32: {equal:.2f} s")
    print(f"64 samples of lengths 1 to 64: {different:.2f} s")
    print(f"ratio: {different / equal:.2f}")
    if different > MAX_RATIO * equal:
        print(f"bench: missed: the ratio is over {MAX_RATIO}", file=sys.stderr)
        return 3
    return 0
