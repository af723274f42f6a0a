"""The private functions of TensorFlow and Keras that amp_opt stands in for.

test/TensorFlow/Training/test_internals.py pins their parameters.
"""

import functools
import importlib
import sys
import threading
from collections.abc import Callable
from typing import Any, TypeVar

import tensorflow as tf

from amp_opt._versions import KERAS_2, KERAS_3, TENSORFLOW, TF_KERAS, Framework

AnyFunction = Callable[..., Any]
F = TypeVar("F", bound=AnyFunction)


def unconverted(function: F) -> F:
    """Keep AutoGraph out of `function`, but not out of the layers that it calls."""
    function.autograph_info__ = None  # type: ignore[attr-defined]
    return function


_TRACING = "eager.polymorphic_function.tracing_compilation:"
_TAPE = "eager.backprop:GradientTape."

# What may be hooked, by purpose. Each is "module:attribute", below the package's
# private root. A class that was renamed has both its names.
_IN_TENSORFLOW = {
    "look up a trace": [_TRACING + "_maybe_define_function"],
    "trace": [_TRACING + "_create_concrete_function"],
    "build an op": ["framework.op_def_library:_apply_op_helper"],
    "add a node": ["framework.ops:_create_c_op"],
    "dispatch a failed call": ["util.dispatch:dispatch"],
    "call back": ["ops.script_ops:FuncRegistry.__call__"],
    "find an override": ["autograph.utils.type_registry:TypeRegistry.lookup"],
    "tape gradient": [_TAPE + "gradient"],
    "symbolic gradient": ["ops.gradients_util:_GradientsHelper"],
    "vectorize": [
        _TAPE + "jacobian",
        _TAPE + "batch_jacobian",
        "ops.parallel_for.control_flow_ops:_pfor_impl",
    ],
    "scale a loss": [
        "training.experimental.loss_scale_optimizer:"
        "MixedPrecisionLossScaleOptimizer._scale_loss"
    ],
    "apply pairs": ["training.optimizer:Optimizer.apply_gradients"],
}
_SCALERS = "mixed_precision.loss_scale_optimizer:"
_IN_KERAS_2 = {
    "compute dtype": [
        "engine.base_layer:Layer.compute_dtype",
        "engine.base_layer:Layer._compute_dtype",
    ],
    "call a layer": ["engine.base_layer:Layer.__call__"],
    "scale a loss": [
        _SCALERS + "LossScaleOptimizer.get_scaled_loss",
        _SCALERS + "LossScaleOptimizerV3.get_scaled_loss",
    ],
    "apply pairs": [
        "optimizers.optimizer:Optimizer.apply_gradients",
        "optimizers.legacy.optimizer_v2:OptimizerV2.apply_gradients",
        _SCALERS + "LossScaleOptimizer.apply_gradients",
        _SCALERS + "LossScaleOptimizerV3.apply_gradients",
    ],
}
_OPTIMIZER = "optimizers.base_optimizer:BaseOptimizer."
_SCALER = "optimizers.loss_scale_optimizer:LossScaleOptimizer."
_IN_KERAS_3 = {
    "compute dtype": ["layers.layer:Layer.compute_dtype"],
    "call a layer": [
        "ops.operation:Operation.__call__",
        "ops.operation:Operation.symbolic_call",
        "layers.layer:Layer.__call__",
    ],
    "build for fit": ["trainers.trainer:BaseTrainer|Trainer._symbolic_build"],
    "scale a loss": [_OPTIMIZER + "scale_loss", _SCALER + "scale_loss"],
    "apply": [_OPTIMIZER + "apply"],
    "unscale and apply": [_SCALER + "apply"],
    "check finite": [_SCALER + "check_finite"],
}
HOOK_POINTS = {
    TENSORFLOW: _IN_TENSORFLOW,
    KERAS_2: _IN_KERAS_2,
    TF_KERAS: _IN_KERAS_2,
    KERAS_3: _IN_KERAS_3,
}

_hooked: set[tuple[Framework, str, AnyFunction]] = set()
_hooking = threading.RLock()


def loaded_frameworks() -> list[Framework]:
    """Return TensorFlow, and each Keras that the program has imported."""
    loaded = [TENSORFLOW]
    # A Keras that is still being imported has no version yet.
    if version := getattr(sys.modules.get("keras"), "__version__", None):
        loaded.append(KERAS_2 if version.startswith("2.") else KERAS_3)
    if hasattr(sys.modules.get("tf_keras"), "__version__"):
        loaded.append(TF_KERAS)
    return loaded


def find_hook_point(framework: Framework, point: str) -> tuple[Any, str]:
    """Return the module or class that defines `point`, and its name there."""
    root = f"{framework.module}.{'python' if framework is TENSORFLOW else 'src'}"
    module, path = point.split(":")
    classes, _, name = path.rpartition(".")
    with framework.reaching_in():
        found = importlib.import_module(f"{root}.{module}")
    for each in classes.split("|"):
        owner = getattr(found, each, None) if each else found
        if owner and name in vars(owner):
            return owner, name
    raise framework.lacks(f"{root}.{point}")


def _wrap(original: Any, around: AnyFunction) -> Any:
    if isinstance(original, property):
        return original.getter(_wrap(original.fget, around))

    @functools.wraps(original)
    def hooked(*args: Any, **kwargs: Any) -> Any:
        return around(original, *args, **kwargs)

    return unconverted(hooked)


def hook(purpose: str, around: AnyFunction) -> None:
    """Route calls to `around(original, ...)` from now on. Repeating it is harmless."""
    with _hooking:
        for framework in loaded_frameworks():
            for point in HOOK_POINTS[framework].get(purpose, ()):
                if (framework, point, around) in _hooked:
                    continue
                owner, name = find_hook_point(framework, point)
                setattr(owner, name, _wrap(vars(owner)[name], around))
                _hooked.add((framework, point, around))
                if name == "_compute_dtype":
                    _follow_compute_dtype(owner)


def _follow_compute_dtype(layer_class: Any) -> None:
    """Make the copy of compute_dtype that a Keras 2 layer caches obey the hook."""

    def get(layer: Any) -> Any:
        return layer._compute_dtype and tf.as_dtype(layer._compute_dtype)

    layer_class._compute_dtype_object = property(get, lambda layer, value: None)
