"""Runs one case of the back-end suite and judges it. It needs only NumPy."""

from __future__ import annotations

import json
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np


def compare(
    actual: np.ndarray, expected: np.ndarray, tolerance: float, each: bool = False
) -> str | None:
    """Why `actual` is wrong, if it is.

    Floats may be off by `tolerance` in relative L2 norm, or with `each` in every
    element. All else, and the places of NaN and infinity, must match exactly.
    """
    if actual.shape != expected.shape:
        return f"has shape {actual.shape}, not {expected.shape}"
    if actual.dtype != expected.dtype:
        return f"has type {actual.dtype}, not {expected.dtype}"

    def first(wrong: np.ndarray) -> str:
        at = tuple(int(i) for i in np.argwhere(wrong)[0])
        return f"is {actual[at]} at {at}, not {expected[at]}"

    if expected.dtype.kind != "f":
        return first(actual != expected) if (actual != expected).any() else None
    for kind in (np.isnan, np.isposinf, np.isneginf):
        if (kind(actual) != kind(expected)).any():
            return first(kind(actual) != kind(expected))

    finite = np.isfinite(expected)
    wanted = np.where(finite, expected, 0).astype(np.float64)
    error = np.abs(np.where(finite, actual, 0) - wanted)
    if each:
        wrong = error > tolerance * np.abs(wanted) + np.finfo(expected.dtype).tiny
        return first(wrong) if wrong.any() else None
    distance, norm = np.linalg.norm(error), np.linalg.norm(wanted)
    if distance <= tolerance * norm:
        return None
    return (
        f"is off by {distance:.3g} in a norm of {norm:.3g}, beyond {tolerance:g}; "
        f"it {first(error == error.max())}"
    )


def run_case(
    amp_run: str | Path, case_folder: str | Path, extra_args: Sequence[str]
) -> str | None:
    """Why the case fails under `amp_run` with these arguments, or None."""
    folder = Path(case_folder)
    case = json.loads((folder / "case.json").read_text())
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "out.npz")
        command = [amp_run, folder / "model.onnx", "--inputs", folder / "inputs.npz"]
        command += ["--output", output, *case["args"], *extra_args]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            return f"amp-run exited with {done.returncode}: {done.stderr.strip()}"
        # A run may survive a failed capture, and the double's leaks and refusals.
        if "cuda double: " in done.stderr or "not as a CUDA Graph" in done.stderr:
            return done.stderr.strip()
        with np.load(output) as arrays:
            actual = dict(arrays)

    with np.load(folder / "expected.npz") as arrays:
        expected = dict(arrays)
    if actual.keys() != expected.keys():
        return f"the outputs are {sorted(actual)}, not {sorted(expected)}"
    faults = [
        f"output '{name}' {fault}"
        for name, wanted in expected.items()
        if (fault := compare(actual[name], wanted, case["tolerance"], case["each"]))
    ]
    return "\n".join(faults) or None
