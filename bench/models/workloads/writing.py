"""What the workloads' exporters share."""

import contextlib
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from bench.arrays import Arrays, measure_error, open_session, run_session
from bench.cache import BenchError


def save(folder: Path, kind: str, arrays: Arrays, index: int = 0) -> None:
    (folder / kind).mkdir(exist_ok=True)
    np.savez(folder / kind / f"{index}.npz", allow_pickle=False, **arrays)


def save_sample(folder: Path, feeds: Arrays) -> Arrays:
    """Save the inputs that judge a model, and ONNX Runtime's answers to them."""
    expected = run_session(open_session(folder / "model.onnx", optimize=False), feeds)
    save(folder, "samples", feeds)
    save(folder, "expected", expected)
    return expected


def trace(
    module: Any,
    example: Arrays,
    outputs: list[str],
    folder: Path,
    axes: dict[str, dict[int, str]] | None = None,
) -> None:
    """Export a PyTorch module that takes the example's arrays in order."""
    import torch

    with (
        torch.no_grad(),
        warnings.catch_warnings(action="ignore"),
        contextlib.redirect_stdout(sys.stderr),
    ):
        torch.onnx.export(
            module.eval(),
            tuple(map(torch.from_numpy, example.values())),
            folder / "model.onnx",
            input_names=list(example),
            output_names=outputs,
            dynamic_axes=axes,
            dynamo=False,
            opset_version=17,
        )


def check_against_pytorch(module: Any, feeds: Arrays, expected: Arrays) -> None:
    """Tracing can freeze a size or a branch of the example."""
    import torch

    with torch.no_grad():
        results = module(*map(torch.from_numpy, feeds.values()))
    original = {n: t.numpy() for n, t in zip(expected, results, strict=True)}
    if (error := measure_error(expected, original)) > 1e-3:
        raise BenchError(f"the export is {error:.1e} from PyTorch")
