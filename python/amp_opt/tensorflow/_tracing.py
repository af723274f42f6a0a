"""Decides, each time that TensorFlow traces a function, whether it is a step.

Hooking tf.function, instead of imitating it, keeps its handling of arguments,
retracing, methods and variables.
"""

import threading
from typing import Any

import tensorflow as tf

from amp_opt.tensorflow import (
    _capture,
    _conversion,
    _gradients,
    _hooks,
    _internals,
    _scope,
    _summary,
    _updates,
)


class _Callback(threading.local):
    running = False


_callback = _Callback()


def _cache_key(options: Any) -> _scope.Trace | _scope.Settings | None:
    """Return the trace that a function is part of, or the settings to convert it by.

    Either keeps its traces apart from those that were made without amp_opt.
    """
    requested = _scope.requested()
    if trace := _scope.current_trace():
        if requested and requested.options and not requested.same_as(trace.settings):
            _summary.warn_ignored(options.name)
        return trace
    if _internals.tracing_kind(options) != "function":
        return None
    if not tf.compat.v1.executing_eagerly_outside_functions():
        if requested:
            _summary.warn(options.name, "it is called in a TensorFlow 1 graph")
        return None
    if requested or tf.inside_function() or _internals.is_saving():
        return requested
    return None if _callback.running else _scope.enabled


def _call_back(original: Any, *args: Any) -> Any:
    """What a generator or a py_function calls is no step, but prepares data."""
    before, _callback.running = _callback.running, True
    try:
        return original(*args)
    finally:
        _callback.running = before


def _look_up(original: Any, args: Any, kwargs: Any, options: Any) -> Any:
    if (key := _cache_key(options)) is not None:
        options = _internals.with_cache_key(options, key)
    return original(args, kwargs, options)


def _trace(original: Any, signature: Any, types: Any, graph: Any, options: Any) -> Any:
    settings = _internals.cache_key(options)
    if not isinstance(settings, _scope.Settings):
        return original(signature, types, graph, options)
    # Keras may have been imported since the last trace.
    install()
    # What is saved stays f32, and so needs no loss scale.
    scales_loss = settings.scales_loss and not _internals.is_saving()
    trace = _scope.Trace(settings, scales_loss)
    _scope.attach(graph, trace)
    try:
        concrete = original(signature, types, graph, options)
    except (TypeError, ValueError) as error:
        _capture.explain(error)
        raise
    _internals.redirect(concrete, _conversion.Router(trace))
    return concrete


def _build_for_fit(original: Any, model: Any, *args: Any, **kwargs: Any) -> Any:
    """Under a strategy, Keras 3 traces the loss once before it traces any step."""
    if _scope.enabled is None and "amp_opt_adapter" not in vars(model):
        return original(model, *args, **kwargs)
    with _capture.capturing():
        return original(model, *args, **kwargs)


def install() -> None:
    """Hook TensorFlow, and each Keras that is loaded. Other traces are unaffected."""
    _hooks.hook("look up a trace", _look_up)
    _hooks.hook("trace", _trace)
    _hooks.hook("build for fit", _build_for_fit)
    _hooks.hook("call back", _call_back)
    _capture.install()
    _gradients.install()
    _updates.install()
