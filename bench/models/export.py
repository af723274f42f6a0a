"""Writes a model's ONNX file, its samples and the answers to them."""

import contextlib
import shutil
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from torch import Tensor

from bench.arrays import measure_error, open_session, run_session
from bench.cache import BenchError
from bench.models.catalog import Model
from bench.models.inputs import CALIBRATION, JUDGING
from bench.models.networks import LOADERS, Batch, Network


class Positional(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    """The exporters want tensors in a fixed order, both in and out."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.model = network.module
        self.network = network

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return self.network.call(**dict(zip(self.network.axes, inputs, strict=True)))


def write_model(exporter: str, network: Network, example: Batch, path: Path) -> None:
    options: dict[str, Any]
    if exporter == "tracing":
        options = {"dynamo": False, "opset_version": 17, "dynamic_axes": network.axes}
    elif exporter == "dynamo":
        shapes = (tuple(network.axes.values()),)
        options = {"dynamo": True, "external_data": False, "dynamic_shapes": shapes}
    else:
        shutil.copyfile(hf_hub_download(exporter, "onnx/model.onnx"), path)
        return
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            Positional(network).eval(),
            tuple(example[name] for name in network.axes),
            path,
            input_names=list(network.axes),
            output_names=network.outputs,
            verbose=False,
            **options,
        )


def save(folder: Path, index: int, arrays: dict[str, Any]) -> None:
    folder.mkdir(exist_ok=True)
    np.savez(folder / f"{index}.npz", **arrays)


def export(model: Model, folder: Path) -> None:
    print(f"bench: exporting {model.source} to {folder}", file=sys.stderr)
    with torch.no_grad(), contextlib.redirect_stdout(sys.stderr):
        network = LOADERS[model.name](model.source)
        network.module.eval()
        calibration = network.prepare(CALIBRATION)
        for index, batch in enumerate(calibration):
            save(folder / "calibration", index, {n: batch[n] for n in network.axes})
        write_model(model.exporter, network, calibration[0], folder / "model.onnx")

        session = open_session(folder / "model.onnx", optimize=False)
        for index, batch in enumerate(network.prepare(JUDGING)):
            inputs = {name: batch[name] for name in network.axes}
            feeds = {name: tensor.numpy() for name, tensor in inputs.items()}
            expected = run_session(session, feeds)
            # Tracing can freeze a size or a branch of the example.
            outputs = (tensor.numpy() for tensor in network.call(**inputs))
            original = dict(zip(network.outputs, outputs, strict=True))
            if (error := measure_error(expected, original)) > 1e-3:
                raise BenchError(f"{model.name}'s export is {error:.1e} from PyTorch")
            save(folder / "samples", index, feeds)
            save(folder / "expected", index, expected)
