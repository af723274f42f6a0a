"""Gets a step traced, whatever its policy is and however its loss mixes types.

A mixed policy is set aside, so that the compiler sees f32 ops and unrounded constants.
Operands that still disagree are widened, since TensorFlow would refuse the op. Which
ops then go low is the compiler's choice.
"""

import contextlib
import re
import sys
import threading
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from amp_opt.tensorflow import _hooks, _internals, _scope

_LOW = (tf.float16, tf.bfloat16)
_NAMES_LOW_TYPE = re.compile(r"float16|\bhalf\b")


class _Forced(threading.local):
    on = False


_forced = _Forced()


@contextlib.contextmanager
def capturing() -> Iterator[None]:
    """Trace as a step is traced, in graphs that will not be converted."""
    install()
    before, _forced.on = _forced.on, True
    try:
        yield
    finally:
        _forced.on = before


def _active() -> bool:
    return _forced.on or _scope.current_trace() is not None


def _compute_dtype(original: Any, layer: Any) -> Any:
    dtype = original(layer)
    mixed = dtype in ("float16", "bfloat16") and layer.variable_dtype == "float32"
    return "float32" if mixed and _active() else dtype


def _widened(operands: Any, error: BaseException | None) -> Any:
    """Return `operands` in f32 if `error` refused their mixed types, or else None."""
    if not (_NAMES_LOW_TYPE.search(str(error)) and _active()):
        return None
    flat = tf.nest.flatten(operands)
    types = [x.dtype if isinstance(x, tf.Tensor | tf.Variable) else None for x in flat]
    if len(set(types) & {tf.float32, *_LOW}) < 2:
        return None
    wide = [
        tf.cast(x, tf.float32, name="amp_opt_widen") if dtype in _LOW else x
        for x, dtype in zip(flat, types, strict=True)
    ]
    return tf.nest.pack_sequence_as(operands, wide)


def _build_op(original: Any, *args: Any, **operands: Any) -> Any:
    try:
        return original(*args, **operands)
    except TypeError as error:
        if (wide := _widened(operands, error)) is None:
            raise
    return original(*args, **wide)


def _dispatch(original: Any, op: Any, args: Any, kwargs: Any) -> Any:
    """Retry a function that compares types itself, as division and clipping do."""
    if (wide := _widened((args, kwargs), sys.exception())) is None:
        return original(op, args, kwargs)
    return op(*wide[0], **wide[1])


def _find_override(original: Any, registry: Any, value: Any) -> Any:
    """Keep the body of `for x in dataset` in the step, and out of the pipeline."""
    is_loop = isinstance(value, tf.data.Dataset) and _internals.holds_loops(registry)
    if is_loop and _active():
        return _internals.loop_with_iterator
    return original(registry, value)


def explain(error: Exception) -> None:
    """Add to an error about types that the policy was set aside."""
    if _NAMES_LOW_TYPE.search(str(error)) or "TensorList" in str(error):
        error.add_note(
            "amp_opt traces layers in float32 whatever their policy, and chooses types "
            "afterwards; where the code asks for a low type, use the tensor's own dtype"
        )


def install() -> None:
    """Hook TensorFlow, and each Keras that is loaded."""
    _hooks.hook("compute dtype", _compute_dtype)
    _hooks.hook("build an op", _build_op)
    _hooks.hook("dispatch a failed call", _dispatch)
    _hooks.hook("find an override", _find_override)
