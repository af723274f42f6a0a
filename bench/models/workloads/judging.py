"""Converts a workload, runs it, and compares it with ONNX Runtime in f32."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnx

from bench.accuracy.converters import Converter, get_conversion
from bench.arrays import Arrays, load_arrays, measure_error, open_session
from bench.cache import BenchError
from bench.models.catalog import Export
from bench.models.workloads.catalog import Workload, get_workload_export
from bench.models.workloads.stepping import decode
from bench.programs import call

TOLERANCES = {"f32": 1e-4, "f16": 1e-2}
JUDGED_BOXES = 100


def get_file(workload: Workload, dtype: str) -> Path:
    """The model in f32, or converted, checked, and loaded by ONNX Runtime."""
    export = get_workload_export(workload)
    if dtype == "f32":
        return export.file
    converter = Converter("workload", workload.title, flags=workload.flags)
    conversion = get_conversion(converter, export)
    if conversion.failure:
        raise BenchError(f"{workload.name} does not convert: {conversion.failure}")
    onnx.checker.check_model(conversion.file, full_check=True)
    open_session(conversion.file, optimize=True)
    return conversion.file


def run_once(file: Path, feeds: Arrays) -> Arrays:
    with tempfile.TemporaryDirectory() as scratch:
        sample, output = Path(scratch, "in.npz"), Path(scratch, "out.npz")
        np.savez(sample, allow_pickle=False, **feeds)
        call("amp-run", file, "--inputs", sample, "--output", output, "--device", "cpu")
        return load_arrays(output)


def measure_decoder(
    run: Callable[[Arrays], Arrays], first: Arrays, want: Arrays
) -> float:
    """The worst error of any step's logits, and of the last cache.

    It reads the reference's tokens, since one other choice would end the comparison.
    """
    errors = []
    steps = decode(run, first, want["logits"].argmax(-1))
    for (_, got), logits in zip(steps, want["logits"], strict=True):
        errors.append(measure_error({"": got["logits"][0, -1]}, {"": logits}))
    cache = {name: array for name, array in want.items() if name != "logits"}
    return max(*errors, measure_error(got, cache))


def measure_detector(got: Arrays, want: Arrays) -> float:
    """Compare each of the reference's best boxes with the nearest of its class.

    Boxes with nearly equal scores may change places, so position cannot pair them.
    """
    best = {name: array[:JUDGED_BOXES] for name, array in want.items()}
    distances = np.abs(best["boxes"][:, None] - got["boxes"]).sum(-1)
    distances[best["labels"][:, None] != got["labels"]] = np.inf
    if not distances.size or np.isinf(distances.min(1)).any():
        return np.inf
    return measure_error({n: a[distances.argmin(1)] for n, a in got.items()}, best)


def measure(export: Export, file: Path) -> float:
    """Return the largest relative L2 error; inf if a shape is wrong."""
    sample = export.samples[0]
    want = export.load_expected(sample)
    if "present.0.key" in want:
        return measure_decoder(partial(run_once, file), load_arrays(sample), want)
    got = run_once(file, load_arrays(sample))
    if "boxes" in want:
        return measure_detector(got, want)
    if any(got[name].shape != array.shape for name, array in want.items()):
        return np.inf
    return measure_error(got, want)
