"""Makes optimizers skip their whole update, on every replica, after an overflow."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from amp_opt.tensorflow import _hooks, _internals, _loss_scale, _scalers, _scope


def _already_guarded() -> bool:
    graphs = _internals.enclosing_graphs()
    return any(hasattr(graph, "amp_opt_guarded") for graph in graphs)


def _unless(skip: Any, update: Callable[[], Any]) -> None:
    def branch() -> None:
        if not tf.executing_eagerly():
            tf.compat.v1.get_default_graph().amp_opt_guarded = True
        update()

    tf.cond(skip, lambda: None, branch)


@_hooks.unconverted
def _run(update: Callable[[], Any]) -> None:
    update()


@_hooks.unconverted
def _unless_across_replicas(strategy: Any, skip: Any, updates: Any) -> None:
    _unless(
        strategy.experimental_local_results(skip)[0],
        lambda: strategy.extended.call_for_each_replica(_run, args=(updates,)),
    )


def _guard(variables: Any, update: Callable[[], Any]) -> bool:
    """Run `update` unless the variables' gradients overflowed.

    Return False, having done nothing, if amp_opt does not scale those gradients.
    """
    masters = _internals.master_variables(variables)
    scales = _loss_scale.scales_of(masters)
    if not scales or _already_guarded() or _internals.is_saving():
        return False
    if trace := _scope.current_trace():
        trace.consulted.update(scales)
    skip = _loss_scale.on_any_replica(
        tf.reduce_any([scale.overflowed_since_update(masters) for scale in scales])
    )
    replica = tf.distribute.get_replica_context()
    if replica is not None and _internals.needs_merge_call():
        replica.merge_call(_unless_across_replicas, args=(skip, update))
    else:
        _unless(skip, update)
    return True


def _apply_pairs(
    original: Any, optimizer: Any, grads_and_vars: Any, *args: Any, **kwargs: Any
) -> Any:
    """Guard an optimizer of Keras 2 or of TensorFlow 1."""
    pairs = list(grads_and_vars)

    def update() -> Any:
        return original(optimizer, pairs, *args, **kwargs)

    if not _guard([variable for _, variable in pairs], update):
        return update()
    return optimizer.iterations if hasattr(optimizer, "iterations") else tf.no_op()


def _variables(optimizer: Any, given: Any) -> list[Any]:
    return _internals.optimizer_variables(optimizer) if given is None else list(given)


def _apply(
    original: Any, optimizer: Any, grads: Any, trainable_variables: Any = None
) -> None:
    """Guard an optimizer of Keras 3."""
    variables = _variables(optimizer, trainable_variables)

    def update() -> None:
        original(optimizer, grads, variables or None)

    if not _guard(variables, update):
        update()


def _reads_scale(optimizer: Any) -> bool:
    """Whether the step has read a LossScaleOptimizer's scale, to apply it by hand."""
    if not optimizer.built:
        return False
    graphs = _internals.enclosing_graphs()
    read = (v for graph in graphs for v in _internals.variables_read(graph))
    (scale,) = _internals.master_variables([optimizer.dynamic_scale])
    return any(variable is scale for variable in read)


def _unscale_and_apply(
    original: Any, optimizer: Any, grads: Any, trainable_variables: Any = None
) -> None:
    """Pass over a Keras 3 LossScaleOptimizer that was not given the loss to scale.

    It would divide the gradients by its scale all the same.
    """
    variables = _variables(optimizer, trainable_variables)
    trace = _scope.current_trace()
    usage = _scalers.usage_of(optimizer)
    is_scaled = usage.applies_scaled() or _reads_scale(optimizer)
    if is_scaled or (trace is None and not usage.is_ours):
        _apply(original, optimizer, grads, variables)
        return
    if trace is not None:
        remark = "its LossScaleOptimizer never sees the loss, and is passed over"
        trace.remarks.add(remark)
    if not optimizer.built:
        optimizer.build(variables)
    optimizer.inner_optimizer.apply(grads, variables)


def _check_finite(original: Any, optimizer: Any, grads: Any) -> Any:
    """Keras 3 goes by the first replica, before the gradients are summed."""
    finite = original(optimizer, grads)
    if _scope.current_trace() is None:
        return finite
    return tf.logical_not(_loss_scale.on_any_replica(tf.logical_not(finite)))


def install() -> None:
    """Hook TensorFlow, and each Keras that is loaded."""
    _hooks.hook("apply", _apply)
    _hooks.hook("apply pairs", _apply_pairs)
    _hooks.hook("unscale and apply", _unscale_and_apply)
    _hooks.hook("check finite", _check_finite)
