"""`function` and `enable`: mixed precision for one tf.function, or for all."""

import atexit
import inspect
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from amp_opt.tensorflow import _internals, _scope, _summary, _tracing


def function(
    func: Callable[..., Any] | None = None,
    input_signature: Any = None,
    *,
    dtype: str = "f16",
    loss_scaling: bool = True,
    **options: Any,
) -> Any:
    """Stand in for `tf.function`, and run the function in mixed precision.

    It takes the keywords of `tf.function`, and those of `amp_opt.convert`. `func` may
    be a tf.function already. Gradients that it takes get dynamic loss scaling.
    """
    names = inspect.signature(tf.function).parameters
    keywords = {name: options.pop(name) for name in names if name in options}
    if input_signature is not None:
        keywords["input_signature"] = input_signature
    settings = _scope.Settings(dtype, options, loss_scaling=loss_scaling)
    _tracing.install()

    def decorate(target: Callable[..., Any]) -> Any:
        arguments = _internals.tf_function_arguments(target) or {"func": target}
        polymorphic = tf.function(**{**arguments, **keywords})
        return _internals.within(polymorphic, lambda: _scope.request(settings))

    return decorate if func is None else decorate(func)


def enable(*, dtype: str = "f16", loss_scaling: bool = True, **options: Any) -> None:
    """Run every outermost `tf.function` in mixed precision from now on.

    It takes the keywords of `amp_opt.convert`. If the program then ends with nothing
    converted, a warning says so.
    """
    settings = _scope.Settings(dtype, options, blanket=True, loss_scaling=loss_scaling)
    _tracing.install()
    if _scope.enabled is None:
        atexit.register(_summary.at_exit)
    if _scope.enabled is None or not _scope.enabled.same_as(settings):
        _scope.enabled = settings


def disable() -> None:
    """Undo `enable`. It does not affect `function` or `mixed_precision`."""
    _scope.enabled = None
    atexit.unregister(_summary.at_exit)
