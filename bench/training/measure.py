"""Measures a way of running a model against eager PyTorch in f32."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import amp_opt.torch
import torch
from torch import Tensor, nn

from bench.training.hazards import HAZARDS
from bench.training.networks import Batch, Task

DTYPES = {"f16": torch.float16, "bf16": torch.bfloat16}
# No step of training has these seeds.
_HELD_OUT, _GRADIENTS = 1_000_000, 2_000_000
_LOSS_SCALE = 1024


@dataclass(frozen=True)
class Way:
    """ "f32", "autocast", or one of amp-opt's back ends."""

    name: str
    dtype: str = "f16"

    def apply(self, model: nn.Module) -> nn.Module:
        if self.name in ("f32", "autocast"):
            return model
        return amp_opt.torch.mixed_precision(model, self.dtype, self.name)

    def call(self, model: nn.Module, batch: Batch) -> Tensor:
        if self.name != "autocast":
            return model(*batch)
        with torch.autocast("cpu", DTYPES[self.dtype]):
            return model(*batch).float()


F32 = Way("f32")


def relative_error(found: Iterable[Tensor], expected: Iterable[Tensor]) -> float:
    a, b = (torch.cat([t.detach().flatten() for t in ts]) for ts in (found, expected))
    return float((a.double() - b.double()).norm() / b.double().norm())


def train(
    model: nn.Module, task: Task, way: Way, steps: int, rank: int = 0, ranks: int = 1
) -> None:
    """Take steps of Adam, at a rate that falls to zero."""
    optimizer = torch.optim.Adam(model.parameters())
    scaler = torch.amp.GradScaler("cpu", enabled=way != F32 and way.dtype == "f16")
    for step in range(steps):
        optimizer.param_groups[0]["lr"] = 3e-3 * (1 - step / steps)
        optimizer.zero_grad()
        scaler.scale(way.call(model, task.draw(step * ranks + rank))).backward()
        scaler.step(optimizer)
        scaler.update()


def held_out_loss(model: nn.Module, task: Task) -> float:
    """Return the loss on new data, of a plain f32 model that loads `model`'s state."""
    plain = task.build().eval()
    plain.load_state_dict(model.state_dict())
    with torch.no_grad():
        return float(plain(*task.draw(_HELD_OUT, 1024)))


def gradients(model: nn.Module, task: Task, way: Way, batches: int) -> list[Tensor]:
    found = []
    for index in range(batches):
        loss = way.call(model, task.draw(_GRADIENTS + index)) * _LOSS_SCALE
        found += torch.autograd.grad(loss, list(model.parameters()))
    return found


def saved_bytes(model: nn.Module, batch: Batch, way: Way) -> int:
    """Return the size of all the memory that the backward pass holds on to."""
    storages = {}

    def note(tensor: Tensor) -> Tensor:
        storage = tensor.untyped_storage()
        storages[storage.data_ptr()] = storage
        return tensor

    # Compiling comes first, since it saves fake tensors.
    way.call(model, batch)
    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        way.call(model, batch)
    return sum(storage.nbytes() for storage in storages.values())


@dataclass(frozen=True)
class Figures:
    gradient_error: float
    saved_bytes: int
    loss: float


def measure(task: Task, way: Way, steps: int, batches: int) -> Figures:
    """Measure gradients and memory at the first weights, and then train."""
    model = way.apply(task.build())
    expected = gradients(task.build(), task, F32, batches)
    error = relative_error(gradients(model, task, way, batches), expected)
    saved = saved_bytes(model, task.draw(0), way)
    model.load_state_dict(task.build().state_dict())
    train(model, task, way, steps)
    return Figures(error, saved, held_out_loss(model, task))


def hazard_errors(name: str, way: Way) -> tuple[float, float]:
    """Return the error of a module's output and of its gradients, which may be NaN."""
    build, draw = HAZARDS[name]
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        plain, batch = build(), draw()
        weights = torch.randn_like(plain(*batch))

    def run(way: Way) -> tuple[list[Tensor], Any]:
        model = way.apply(copy.deepcopy(plain))
        output = way.call(model, batch)
        return [output], torch.autograd.grad(output, list(model.parameters()), weights)

    found, expected = run(way), run(F32)
    return relative_error(found[0], expected[0]), relative_error(found[1], expected[1])
