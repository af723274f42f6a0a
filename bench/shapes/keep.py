"""Saves the mutants that amp-opt fell short on, each with what was said of it."""

import shlex
from collections.abc import Sequence
from pathlib import Path

import onnx

from bench.shapes.checkers import make_shape_flags
from bench.shapes.mutants import make_model
from bench.shapes.suite import Trial, find_fault


def describe(trial: Trial, file: Path) -> str:
    flags = make_shape_flags(trial.export.get_input_shapes())
    sections = {
        "Mutant": str(trial),
        "Command": shlex.join(["amp-opt", file.name, "--check-only", *flags]),
        "ONNX Runtime": trial.mutant.verdict.refusal or "It runs.",
    }
    sections |= {name: d.text or "No error." for name, d in trial.diagnoses.items()}
    return "\n".join(f"{title}:\n{text.strip()}\n" for title, text in sections.items())


def keep_faults(trials: Sequence[Trial], root: Path) -> None:
    folders = set()
    for trial in trials:
        if not (fault := find_fault(trial)):
            continue
        folder = root / trial.export.architecture.name
        if folder not in folders:
            trial.export.copy_weights(folder)
            folders.add(folder)
        file = folder / f"{trial.number}-{fault}.onnx"
        onnx.save(make_model(trial.export, trial.mutant.mutation), file)
        file.with_suffix(".txt").write_text(describe(trial, file))
