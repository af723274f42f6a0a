"""A model as an ONNX file, with inputs and PyTorch's answer to them."""

import importlib.util
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from kit.context import Context, KitError
from kit.model import Model

# The largest relative L2 error of any output, against PyTorch in f32 on the CPU.
TOLERANCES = {"f32": 1e-4, "tf32": 1e-2, "f16": 1e-2}


def as_tuple(outputs: Tensor | tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return outputs if isinstance(outputs, tuple) else (outputs,)


def export(model: Model, path: Path) -> Path:
    if importlib.util.find_spec("onnx") is None:
        raise KitError("PyTorch needs the package 'onnx' to export a model")
    inputs = model.inputs(2)
    # The tracing exporter, because the newer one needs onnxscript as well.
    torch.onnx.export(
        model.network,
        tuple(inputs.values()),
        path,
        input_names=list(inputs),
        output_names=model.outputs,
        dynamic_axes={name: {0: "batch"} for name in [*inputs, *model.outputs]},
        opset_version=17,
        dynamo=False,
    )
    return path


class Sample:
    def __init__(self, context: Context, model: Model, batch: int):
        self.context = context
        self.batch = batch
        self.inputs = model.inputs(batch)
        with torch.no_grad():
            outputs = as_tuple(model.network(*self.inputs.values()))
        self.expected = {
            name: output.double().numpy()
            for name, output in zip(model.outputs, outputs, strict=True)
        }
        self.file = context.scratch / f"inputs-{batch}.npz"
        np.savez(self.file, **{name: x.numpy() for name, x in self.inputs.items()})

    def run(
        self, path: Path, precision: str, flags: list[str], facts: dict[str, object]
    ) -> str:
        """Runs amp-run, checks its outputs, and returns its stdout."""
        saved = self.context.scratch / "outputs.npz"
        saved.unlink(missing_ok=True)
        stdout, stderr = self.context.call(
            "amp-run", path, "--inputs", self.file, "--output", saved, *flags
        )
        errors = []
        with np.load(saved) as outputs:
            for name, expected in self.expected.items():
                actual = outputs[name]
                if actual.shape != expected.shape:
                    raise KitError(f"{name} is {actual.shape}, not {expected.shape}")
                if not np.isfinite(actual).all():
                    raise KitError(f"{name} is not finite")
                distance = np.linalg.norm(actual - expected)
                errors.append(float(distance / np.linalg.norm(expected)))
        facts["relative_error"] = float(f"{max(errors):.3g}")
        if max(errors) > TOLERANCES[precision]:
            raise KitError(f"the error is over {TOLERANCES[precision]:g}")
        # The runtime survives a failed capture, but the kit is here to find one.
        if "not as a CUDA Graph" in stderr:
            raise KitError("the capture failed; see log.txt")
        return stdout
