"""Asks amp-opt, and ONNX's strict shape inference, what is wrong with a model."""

import json
import re
import subprocess
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx

from bench.accuracy.converters import AMP_OPT, find_amp_opt

TIMEOUT_SECONDS = 120
ONNX_STRICT = "ONNX strict"

InputShapes = Mapping[str, Sequence[int]]


@dataclass(frozen=True)
class Diagnosis:
    text: str = ""  # as a user sees it
    errors: int = 0
    crashed: bool = False
    named: frozenset[str] = frozenset()  # nodes, anywhere in the errors
    noted: frozenset[str] = frozenset()  # in their notes, help lines included
    advised: frozenset[str] = frozenset()  # in their help lines
    helps: bool = False


def make_shape_flags(shapes: InputShapes) -> list[str]:
    return [f"--input-shape={n}={'x'.join(map(str, s))}" for n, s in shapes.items()]


def find_quoted(nodes: Collection[str], texts: Iterable[str]) -> frozenset[str]:
    text = "\n".join(texts)
    return frozenset(node for node in nodes if f"'{node}'" in text)


def read_report(report: Any, nodes: Collection[str], text: str = "") -> Diagnosis:
    errors = [found for found in report["diagnostics"] if found["severity"] == "error"]
    notes = [note for error in errors for note in error["notes"]]
    helps = [note for note in notes if note.startswith("help:")]
    subjects = {error["node"] for error in errors if error["node"] in nodes}
    named = find_quoted(nodes, [*notes, *(error["message"] for error in errors)])
    return Diagnosis(
        text,
        len(errors),
        named=named | subjects,
        noted=find_quoted(nodes, notes),
        advised=find_quoted(nodes, helps),
        helps=bool(helps),
    )


def ask_amp_opt(file: Path, shapes: InputShapes, nodes: Collection[str]) -> Diagnosis:
    command = [str(find_amp_opt()), file.name, "--check-only", "--report", "-"]
    try:
        done = subprocess.run(
            command + make_shape_flags(shapes),
            cwd=file.parent,
            capture_output=True,
            errors="replace",
            timeout=TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return Diagnosis(f"stopped after {TIMEOUT_SECONDS} s", crashed=True)
    if done.returncode in (0, 1) and done.stdout:
        diagnosis = read_report(json.loads(done.stdout), nodes, done.stderr)
        if bool(diagnosis.errors) == bool(done.returncode):
            return diagnosis
    return Diagnosis(f"exit status {done.returncode}\n{done.stderr}", crashed=True)


def ask_onnx(file: Path, shapes: InputShapes, nodes: Collection[str]) -> Diagnosis:
    model = onnx.load(file, load_external_data=False)
    for value in (value for value in model.graph.input if value.name in shapes):
        dims = value.type.tensor_type.shape.dim
        for dim, size in zip(dims, shapes[value.name], strict=True):
            dim.dim_value = size
    try:
        onnx.shape_inference.infer_shapes(
            model, check_type=True, strict_mode=True, data_prop=True
        )
    except onnx.shape_inference.InferenceError as error:
        subjects = re.findall(r"\(op_type:\w+, node name: (.*?)\):", str(error))
        named = frozenset(subjects).intersection(nodes)
        return Diagnosis(str(error), max(len(subjects), 1), named=named)
    return Diagnosis()


CHECKERS: dict[str, Callable[[Path, InputShapes, Collection[str]], Diagnosis]] = {
    AMP_OPT: ask_amp_opt,
    ONNX_STRICT: ask_onnx,
}
