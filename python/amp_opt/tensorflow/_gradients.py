"""Scales each gradient that a converted step takes, unless the step has done so."""

import contextlib
import inspect
import threading
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

from amp_opt.tensorflow import _hooks, _internals, _loss_scale, _scalers, _scope

_RUNS_FUNCTIONS = ("PartitionedCall", "If", "Case", "While")


class _State(threading.local):
    # Set inside a backward pass: recompute_grad and the gradients of loops and calls
    # take gradients of their own there, of values that are already scaled.
    inside_gradient = False
    vectorizing = False


_state = _State()


@contextlib.contextmanager
def _setting(flag: str) -> Iterator[None]:
    before = getattr(_state, flag)
    setattr(_state, flag, True)
    try:
        yield
    finally:
        setattr(_state, flag, before)


def _scaling_trace() -> _scope.Trace | None:
    trace = _scope.current_trace()
    if trace is None or not trace.scales_loss or tf.executing_eagerly():
        return None
    return None if _state.inside_gradient else trace


def _scale_loss(original: Any, optimizer: Any, loss: Any) -> Any:
    """Note the losses that the step scales itself."""
    scaled = original(optimizer, loss)
    trace = _scope.current_trace()
    # An ordinary Keras 3 optimizer returns the loss as it is.
    if scaled is not loss:
        _scalers.usage_of(optimizer).note_scaling()
    if trace is None or scaled is loss:
        return scaled

    def note(value: Any) -> Any:
        trace.scaled_losses.append(value)
        return value

    return (lambda: note(scaled())) if callable(scaled) else note(scaled)


def _is_scaled(trace: _scope.Trace, tensors: list[Any]) -> bool:
    """Whether any of `tensors` derives from a loss that the step scaled."""
    losses = [loss for loss in trace.scaled_losses if tf.is_symbolic_tensor(loss)]
    wanted = {loss.op for loss in losses}
    # A loss that a function, a branch or a loop scaled may be any such op's result.
    around = {
        outer
        for loss in losses
        for outer in _internals.enclosing_graphs(loss.graph)
        if outer is not loss.graph
    }
    pending = [t.op for t in tensors if wanted and tf.is_symbolic_tensor(t)]
    seen = set(pending)
    while pending:
        op = pending.pop()
        if op in wanted or (op.graph in around and op.type.endswith(_RUNS_FUNCTIONS)):
            return True
        sources = list(op.inputs)
        if op.type == "Placeholder":
            captures = getattr(op.graph, "captures", ())
            sources = [outer for outer, inner in captures if inner.op is op]
        earlier = {t.op for t in sources if tf.is_symbolic_tensor(t)} - seen
        seen |= earlier
        pending += earlier
    return False


def _scaled(
    trace: _scope.Trace,
    targets: Any,
    sources: Any,
    seeds: Any,
    backward: Callable[[Any], Any],
) -> Any:
    """Return `backward(seeds)`, computed at a larger scale where that is called for."""
    targets = tf.nest.flatten(targets)
    given = [None] * len(targets) if seeds is None else tf.nest.flatten(seeds)
    variables = _internals.master_variables(tf.nest.flatten(sources))
    if _is_scaled(trace, targets + given):
        trace.remarks.add("the step scales its own loss")
    elif not variables:
        trace.remarks.add("gradients that are not of variables are not scaled")
    elif _state.vectorizing:
        trace.remarks.add("Jacobians and vectorized gradients are not scaled")
    else:
        trace.remarks.add("dynamic loss scaling added")
        scale = _loss_scale.scale_for(variables)
        trace.added.add(scale)
        # A ragged or sparse target is differentiated by its values.
        targets = [getattr(t, "flat_values", getattr(t, "values", t)) for t in targets]
        given = [getattr(seed, "flat_values", seed) for seed in given]
        with _setting("inside_gradient"):
            gradients = backward(scale.seeds(targets, given))
        return scale.unscale(gradients)
    with _setting("inside_gradient"):
        return backward(seeds)


def _tape_gradient(
    original: Any,
    tape: Any,
    target: Any,
    sources: Any,
    output_gradients: Any = None,
    *args: Any,
    **kwargs: Any,
) -> Any:
    def backward(seeds: Any) -> Any:
        return original(tape, target, sources, seeds, *args, **kwargs)

    if (trace := _scaling_trace()) is None or target is None:
        return backward(output_gradients)
    return _scaled(trace, target, sources, output_gradients, backward)


def _symbolic_gradient(original: Any, *args: Any, **kwargs: Any) -> Any:
    """Scale tf.gradients, but not the backward functions that TensorFlow builds."""
    if (trace := _scaling_trace()) is None:
        return original(*args, **kwargs)
    call = inspect.signature(original).bind(*args, **kwargs).arguments

    def backward(seeds: Any) -> Any:
        return original(**{**call, "grad_ys": seeds})

    if call.get("src_graph") is not None:
        with _setting("inside_gradient"):
            return original(*args, **kwargs)
    return _scaled(trace, call["ys"], call["xs"], call.get("grad_ys"), backward)


def _vectorize(original: Any, *args: Any, **kwargs: Any) -> Any:
    with _setting("vectorizing"):
        return original(*args, **kwargs)


def install() -> None:
    """Hook TensorFlow, and each Keras that is loaded."""
    _hooks.hook("scale a loss", _scale_loss)
    _hooks.hook("tape gradient", _tape_gradient)
    _hooks.hook("symbolic gradient", _symbolic_gradient)
    _hooks.hook("vectorize", _vectorize)
