"""Tells the user what was converted, and what it is worth on this machine."""

import dataclasses
import logging
from typing import Any

import tensorflow as tf

from amp_opt import Report
from amp_opt._logging import History, describe_old_gpu, logger, why_not_low
from amp_opt.tensorflow import _scope


@dataclasses.dataclass
class _History(History):
    anything_low: bool = False
    # Why each function that was met stays as it is.
    unconverted: dict[str, str] = dataclasses.field(default_factory=dict)
    # The loss scales of programs that do not know of them, each with its step's name.
    unseen_scales: dict[Any, str] = dataclasses.field(default_factory=dict)


_history = _History()


def reports() -> dict[str, Report]:
    """Return the report of each tf.function's latest conversion, by its name."""
    return dict(_history.reports)


def _gpus() -> list[dict[str, Any]]:
    details = tf.config.experimental.get_device_details
    return [details(gpu) for gpu in tf.config.get_visible_devices("GPU")]


def device_remark(dtype: str) -> str | None:
    """Say why the devices in use gain nothing from `dtype`, if they do not."""
    gpus = _gpus()
    if not gpus and not tf.config.get_visible_devices("TPU"):
        return (
            f"expect no speed-up: TensorFlow sees no GPU, and runs {dtype} on the CPU"
        )
    for gpu in gpus:
        name, has = gpu.get("device_name", "the GPU"), gpu.get("compute_capability")
        if has and (remark := describe_old_gpu(name, has, dtype)):
            return remark
    return None


def announce(name: str, report: Report, trace: _scope.Trace) -> None:
    """Log the summary line of a step that was just converted."""
    settings = trace.settings
    remarks = [*sorted(trace.remarks), device_remark(settings.dtype)]
    _history.announce(name, report, settings.dtype, remarks, not settings.blanket)
    if not report.summary.low_ops:
        _history.unconverted[name] = why_not_low(report)
        return
    _history.anything_low = True
    if settings.blanket:
        _history.unseen_scales.update(dict.fromkeys(trace.added, name))


def warn(name: str, why: str) -> None:
    """Say that a function runs unconverted."""
    _history.unconverted[name] = why
    _history.say_once(logging.WARNING, f"{name}: runs unconverted: {why}")


def warn_taped(name: str) -> None:
    """Say why a function that a tape records runs in f32."""
    warn(
        name,
        "a GradientTape outside it records the call, and those gradients would have "
        "no loss scaling; convert the function that holds the tape",
    )


def warn_ignored(name: str) -> None:
    """Say that a function's own settings gave way to its caller's."""
    _history.say_once(
        logging.WARNING,
        f"{name}: is converted with the function that calls it, "
        "whose options replace its own",
    )


def warn_zeroed(name: str, scale: float) -> None:
    """Say that a step returned zeros for its gradients."""
    logger.warning(
        "amp_opt: %s: the gradients were not finite, and are zeros in this call; "
        "the loss scale is now %g",
        name,
        scale,
    )


def warn_stalled(name: str) -> None:
    """Say that no loss scale has made the gradients finite."""
    _history.say_once(
        logging.WARNING,
        f"{name}: updates are being skipped, since the gradients are not "
        "finite at any loss scale; look for a NaN, or an overflow in the forward pass",
    )


def warn_in_pipeline(name: str) -> None:
    """Say that a part of a step is beyond the compiler's reach."""
    _history.say_once(
        logging.WARNING,
        f"{name}: the layers inside Dataset.reduce or scan stay f32, and are "
        "not counted; loop over the dataset instead",
    )


def at_exit() -> None:
    """Say so if the program ends with nothing converted, or skipped updates."""
    for scale, name in _history.unseen_scales.items():
        if scale.overflows:
            message = "amp_opt: %s: updates skipped for overflow: %d; loss scale: %g"
            logger.info(message, name, scale.overflows, scale.scale)
    if _history.anything_low:
        return
    reasons = [f"{name}: {why}" for name, why in _history.unconverted.items()]
    if len(reasons) > 3:
        reasons[3:] = [f"and {len(reasons) - 3} more functions"]
    if tf.config.functions_run_eagerly():
        reasons = ["tf.config.run_functions_eagerly is on"]
    elif not tf.compat.v1.executing_eagerly_outside_functions():
        reasons = ["the program runs TensorFlow 1 graphs; convert its GraphDef instead"]
    why = "; ".join(reasons) or "no tf.function ran; eager code has no graph to convert"
    logger.warning("amp_opt: nothing was converted: %s", why)
