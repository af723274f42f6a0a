"""A training step with amp_opt, beside f32 and autocast."""

import gc
import importlib
import logging
import sys
import time
from logging.handlers import BufferingHandler
from typing import Any

import torch
from torch import Tensor, nn

from kit.context import Context, KitError
from kit.timing import median_ms
from kit.trainer import Task, Trainer

# Our gradient error may be this many times that of eager autocast.
ERROR_RATIO = 1.2


def _unchanged(model: nn.Module) -> nn.Module:
    return model


def _round(value: float) -> float:
    return float(f"{value:.3g}")


def _error(gradient: Tensor, expected: Tensor) -> float:
    return _round(float((gradient - expected).norm() / expected.norm()))


def _measure(trainer: Trainer, expected: Tensor, facts: dict[str, Any]) -> None:
    device = trainer.task.device
    started = time.perf_counter()
    gradient = trainer.gradient()
    facts["first_run_ms"] = round(1000 * (time.perf_counter() - started))
    facts["gradient_error"] = _error(gradient, expected)
    facts["median_ms"] = median_ms(trainer.step, device)
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
        trainer.step()
        facts["peak_bytes"] = torch.cuda.max_memory_allocated()
    facts["loss_scale"] = trainer.scaler.get_scale()
    facts["saved_bytes"] = trainer.saved_bytes()
    facts["attention"] = trainer.attention()


def _measure_ours(
    task: Task, backend: str, expected: Tensor, facts: dict[str, Any]
) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        raise KitError("the amp_opt package needs Python 3.11 or later")
    adapter = importlib.import_module("amp_opt.torch")
    peer = Trainer(task, _unchanged, autocast=True, scaled=True)
    facts["tolerance"] = _round(ERROR_RATIO * _error(peer.gradient(), expected))
    attention = peer.attention()
    del peer

    def convert(model: nn.Module) -> nn.Module:
        return adapter.mixed_precision(model, backend=backend)

    said = BufferingHandler(sys.maxsize)
    logging.getLogger("amp_opt").handlers = [said, logging.StreamHandler()]
    _measure(Trainer(task, convert, autocast=False, scaled=True), expected, facts)
    # Such as of a graph that is left unconverted, which would be timed in f32.
    for record in said.buffer:
        if record.levelno >= logging.WARNING:
            raise KitError(record.getMessage())
    if facts["gradient_error"] > facts["tolerance"]:
        raise KitError(f"the gradient error is over {ERROR_RATIO} times autocast's")
    if facts["attention"] != attention:
        raise KitError(f"autocast's attention is {', '.join(attention)}")


def run(context: Context, name: str, backend: str, *contenders: str) -> None:
    task = Task(name, context.small, context.device)
    torch.backends.cudnn.benchmark = True
    # The f32 run is the reference for the gradients, so it has to be true f32.
    torch.backends.cudnn.allow_tf32 = False
    expected = Trainer(task, _unchanged, autocast=False, scaled=False).gradient()
    prepare = torch.compile if backend == "inductor" else _unchanged
    for contender in contenders:
        # The last contender's model must not count towards this one's peak.
        torch.compiler.reset()
        gc.collect()
        label, low = f"{contender} {backend}", contender == "autocast"
        with context.results.attempt(label, batch=task.size) as facts:
            if contender == "amp_opt":
                _measure_ours(task, backend, expected, facts)
            else:
                _measure(
                    Trainer(task, prepare, autocast=low, scaled=low), expected, facts
                )
