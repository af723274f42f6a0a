"""Named arrays: reading them, getting them from ONNX Runtime, and comparing them."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray
from onnx import ModelProto

Arrays = dict[str, NDArray[Any]]


def load_arrays(path: Path) -> Arrays:
    with np.load(path) as archive:
        return dict(archive)


def open_session(
    model: ModelProto | Path,
    *,
    optimize: bool,
    order: ort.ExecutionOrder = ort.ExecutionOrder.DEFAULT,
) -> ort.InferenceSession:
    """Load a model into ONNX Runtime on one CPU thread."""
    options = ort.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    options.execution_order = order
    if not optimize:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    source = model if isinstance(model, Path) else model.SerializeToString()
    return ort.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def run_session(session: ort.InferenceSession, feeds: Arrays) -> Arrays:
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, feeds), strict=True))


def measure_error(got: Arrays, want: Arrays) -> float:
    """Return the largest relative L2 error of an output; inf if one is not finite."""
    worst = 0.0
    for name, expected in want.items():
        actual, exact = got[name].astype(np.float64), expected.astype(np.float64)
        if actual.shape != exact.shape:
            raise ValueError(f"'{name}' has shape {actual.shape}, not {exact.shape}")
        if not (np.isfinite(actual).all() and np.isfinite(exact).all()):
            return math.inf
        distance = np.linalg.norm(actual - exact) / (np.linalg.norm(exact) or 1)
        worst = max(worst, float(distance))
    return worst
