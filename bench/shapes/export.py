"""Writes an architecture's graph, its weights and its sample."""

import contextlib
import sys
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor

from bench.models.export import write_model
from bench.models.networks import TOKEN_AXES, Network
from bench.shapes.catalog import MODEL, SAMPLE, WEIGHTS, Architecture
from bench.shapes.networks import BUILDERS, Specimen

IMAGE_AXES = {0: "batch", 2: "height", 3: "width"}


def describe(specimen: Specimen, dynamic: bool) -> Network:
    def call(**inputs: Tensor) -> tuple[Tensor, ...]:
        result = specimen.module(**inputs)
        return tuple(result[field] for field in specimen.fields) or (result,)

    axes = {
        name: (IMAGE_AXES if tensor.ndim == 4 else TOKEN_AXES) if dynamic else {}
        for name, tensor in specimen.sample.items()
    }
    outputs = [f"output_{field}" for field in specimen.fields] or ["output"]
    return Network(specimen.module, call, axes, outputs, lambda _: [specimen.sample])


def export(architecture: Architecture, folder: Path) -> None:
    print(f"bench: exporting {architecture.title} to {folder}", file=sys.stderr)
    file = folder / MODEL
    with torch.no_grad(), contextlib.redirect_stdout(sys.stderr):
        torch.manual_seed(0)
        specimen = BUILDERS[architecture.name]()
        # The exporters merge equal weights and drop zeros, as in no trained model.
        for parameter in specimen.module.eval().parameters():
            parameter.add_(torch.randn_like(parameter), alpha=0.01)
        network = describe(specimen, architecture.dynamic)
        write_model(architecture.exporter, network, specimen.sample, file)
    onnx.save(onnx.load(file), file, save_as_external_data=True, location=WEIGHTS)
    np.savez(folder / SAMPLE, **{n: t.numpy() for n, t in specimen.sample.items()})
