"""Everything that amp_opt needs of TensorFlow and Keras and that they keep private.

No other module names a private API. test/TensorFlow/Training/test_internals.py pins
what this one assumes.
"""

import contextlib
import copy
import functools
import inspect
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

import tensorflow as tf
from tensorflow.core.protobuf import rewriter_config_pb2
from tensorflow.python.autograph.core import ag_ctx
from tensorflow.python.autograph.operators import control_flow
from tensorflow.python.distribute import distribute_utils
from tensorflow.python.eager import context
from tensorflow.python.eager.polymorphic_function import (
    atomic_function,
    concrete_function,
    polymorphic_function,
    tracing_compilation,
)
from tensorflow.python.ops import (
    gradients_util,
    handle_data_util,
    resource_variable_ops,
)
from tensorflow.python.saved_model import save_context
from tensorflow.python.util import tf_stack

from amp_opt import Error

AnyFunction = Callable[..., Any]
F = TypeVar("F", bound=AnyFunction)


def unconverted(function: F) -> F:
    """Keep AutoGraph out of `function`, but not out of the layers that it calls."""
    function.autograph_info__ = None  # type: ignore[attr-defined]
    return function


# Hooks

_TF = "tensorflow.python."
_TRACING = _TF + "eager.polymorphic_function.tracing_compilation:"
_TAPE = _TF + "eager.backprop:GradientTape."
_KERAS_LAYER = "keras.src.layers.layer:Layer."
_KERAS_OPTIMIZER = "keras.src.optimizers.base_optimizer:BaseOptimizer."
_KERAS_SCALER = "keras.src.optimizers.loss_scale_optimizer:LossScaleOptimizer."
_TF_KERAS_LAYER = "tf_keras.src.engine.base_layer:Layer."
_TF_KERAS_SCALERS = "tf_keras.src.mixed_precision.loss_scale_optimizer:"

# What may be hooked, as "module:attribute" by purpose.
HOOK_POINTS = {
    "look up a trace": [_TRACING + "_maybe_define_function"],
    "trace": [_TRACING + "_create_concrete_function"],
    "build an op": [_TF + "framework.op_def_library:_apply_op_helper"],
    "add a node": [_TF + "framework.ops:_create_c_op"],
    "dispatch a failed call": [_TF + "util.dispatch:dispatch"],
    "call back": [_TF + "ops.script_ops:FuncRegistry.__call__"],
    "find an override": [_TF + "autograph.utils.type_registry:TypeRegistry.lookup"],
    "tape gradient": [_TAPE + "gradient"],
    "symbolic gradient": [_TF + "ops.gradients_util:_GradientsHelper"],
    "vectorize": [
        _TAPE + "jacobian",
        _TAPE + "batch_jacobian",
        _TF + "ops.parallel_for.control_flow_ops:_pfor_impl",
    ],
    "compute dtype": [
        _KERAS_LAYER + "compute_dtype",
        _TF_KERAS_LAYER + "compute_dtype",
        _TF_KERAS_LAYER + "_compute_dtype",
    ],
    "call a layer": [
        "keras.src.ops.operation:Operation.__call__",
        "keras.src.ops.operation:Operation.symbolic_call",
        _KERAS_LAYER + "__call__",
        _TF_KERAS_LAYER + "__call__",
    ],
    "build for fit": ["keras.src.trainers.trainer:BaseTrainer._symbolic_build"],
    "scale a loss": [
        _KERAS_OPTIMIZER + "scale_loss",
        _KERAS_SCALER + "scale_loss",
        _TF_KERAS_SCALERS + "LossScaleOptimizer.get_scaled_loss",
        _TF_KERAS_SCALERS + "LossScaleOptimizerV3.get_scaled_loss",
        _TF + "training.experimental.loss_scale_optimizer:"
        "MixedPrecisionLossScaleOptimizer._scale_loss",
    ],
    "apply": [_KERAS_OPTIMIZER + "apply"],
    "unscale and apply": [_KERAS_SCALER + "apply"],
    "check finite": [_KERAS_SCALER + "check_finite"],
    "apply pairs": [
        "tf_keras.src.optimizers.optimizer:Optimizer.apply_gradients",
        "tf_keras.src.optimizers.legacy.optimizer_v2:OptimizerV2.apply_gradients",
        _TF_KERAS_SCALERS + "LossScaleOptimizer.apply_gradients",
        _TF_KERAS_SCALERS + "LossScaleOptimizerV3.apply_gradients",
        _TF + "training.optimizer:Optimizer.apply_gradients",
    ],
}
# A Keras is hooked once it is loaded, which its layers' module shows.
_LOADED = {
    "tensorflow": "tensorflow",
    "keras": "keras.src.layers.layer",
    "tf_keras": "tf_keras.src.engine.base_layer",
}
_hooked: set[tuple[str, AnyFunction]] = set()
_hooking = threading.RLock()


def find_hook_point(point: str) -> tuple[Any, str]:
    """Return the module or class that defines `point`, and its name there."""
    module, path = point.split(":")
    *classes, name = path.split(".")
    try:
        __import__(module)
        owner = functools.reduce(getattr, classes, sys.modules[module])
        vars(owner)[name]
    except (ImportError, AttributeError, KeyError) as error:
        package = sys.modules[point.split(".")[0]]
        raise Error(
            f"{package.__name__} {package.__version__} has no {point}, which amp_opt "
            "needs; it is tested with TensorFlow 2.22, Keras 3.16 and tf-keras 2.22"
        ) from error
    return owner, name


def _loaded_points(purpose: str) -> list[str]:
    return [p for p in HOOK_POINTS[purpose] if _LOADED[p.split(".")[0]] in sys.modules]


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
        for point in _loaded_points(purpose):
            if (point, around) not in _hooked:
                owner, name = find_hook_point(point)
                setattr(owner, name, _wrap(vars(owner)[name], around))
                _hooked.add((point, around))
                if point == _TF_KERAS_LAYER + "_compute_dtype":
                    _follow_compute_dtype(owner)


def _follow_compute_dtype(layer_class: Any) -> None:
    """Make the copy of compute_dtype that a tf-keras layer caches obey the hook."""

    def get(layer: Any) -> Any:
        return layer._compute_dtype and tf.as_dtype(layer._compute_dtype)

    layer_class._compute_dtype_object = property(get, lambda layer, value: None)


# Tracing


def tracing_kind(options: Any) -> str:
    """Say what is being traced: a "function", a "dataset" function or a "helper"."""
    if "_tf_data_function" in (options.attributes or ()):
        return "dataset"
    # fn_with_cond is the first call of a tf.function whose variables depend on it.
    if (
        options.scope_type is tracing_compilation.ScopeType.NO_SCOPE
        and options.name != "fn_with_cond"
    ):
        return "helper"
    return "function"


class _KeyedScope(NamedTuple):
    scope: Any
    key: object


def with_cache_key(options: Any, key: object) -> Any:
    """Return tracing options whose traces are cached apart, under `key`."""
    keyed = copy.copy(options)
    keyed.scope_type = _KeyedScope(options.scope_type, key)
    return keyed


def cache_key(options: Any) -> object:
    """Return the key that `with_cache_key` gave, or None."""
    scope = options.scope_type
    return scope.key if isinstance(scope, _KeyedScope) else None


def is_saving() -> bool:
    """Whether a SavedModel is being written."""
    return bool(save_context.in_save_context())


def enclosing_graphs(graph: Any = None) -> Iterator[Any]:
    """Yield `graph`, or the default one, and the graphs around it."""
    graph = graph or tf.compat.v1.get_default_graph()
    while graph is not None:
        yield graph
        graph = getattr(graph, "outer_graph", None)


def new_graph(name: str) -> Any:
    """Return a graph that may capture variables, as a tf.function's does."""
    return tf.__internal__.FuncGraph(name)


def holds_loops(registry: Any) -> bool:
    """Whether `registry` is where AutoGraph finds how to loop over a value."""
    return registry is control_flow.for_loop_registry


def loop_with_iterator(dataset: Any, *arguments: Any) -> Any:
    """Emit AutoGraph's loop over `iter(dataset)`."""
    return control_flow.for_stmt(iter(dataset), *arguments)


def with_autograph(function: AnyFunction) -> Any:
    """Return `function` as tf.function would trace it."""
    enabled = ag_ctx.ControlStatusCtx(status=ag_ctx.Status.ENABLED)
    return tf.__internal__.autograph.tf_convert(function, enabled)


def within(polymorphic: Any, scope: Callable[[], Any]) -> Any:
    """Make a tf.function, its bound methods and its clones run in `scope()`."""

    class Function(polymorphic_function.Function):  # type: ignore[misc]
        def _call(self, *args: Any, **kwargs: Any) -> Any:
            with scope():
                return super()._call(*args, **kwargs)

        def _get_concrete_function_garbage_collected(
            self, *args: Any, **kwargs: Any
        ) -> Any:
            with scope():
                return super()._get_concrete_function_garbage_collected(*args, **kwargs)

        def _clone(self, python_function: Any) -> Any:
            clone = super()._clone(python_function)
            clone.__class__ = Function
            return clone

    polymorphic.__class__ = Function
    return polymorphic


def tf_function_arguments(polymorphic: Any) -> dict[str, Any] | None:
    """Return the arguments that made a tf.function, or None if it is not one."""
    if not isinstance(polymorphic, polymorphic_function.Function):
        return None
    return {
        "func": polymorphic.python_function,
        "input_signature": polymorphic.input_signature,
        "autograph": polymorphic._autograph,
        "jit_compile": polymorphic._jit_compile,
        "reduce_retracing": polymorphic._reduce_retracing,
        "experimental_attributes": polymorphic._attributes,
        "experimental_autograph_options": polymorphic._experimental_autograph_options,
    }


# Graphs and functions


def function_graphs(graph: Any) -> dict[str, Any]:
    """Return the graph of each function in the library of `graph`, by name."""
    functions = graph._functions.items()
    return {name: f.graph for name, f in functions if hasattr(f, "graph")}


def handle_contents(tensor: Any) -> list[Any]:
    """Return the `dtype` and `shape` of each thing that a resource holds, if known."""
    return list(handle_data_util.get_resource_handle_data(tensor).shape_and_type)


def source_frames(op: Any) -> list[Any]:
    """Return the stack that made `op`, outermost first, with AutoGraph undone."""
    return list(op.traceback or ())


def current_frames() -> list[Any]:
    """Return the present stack, as `source_frames` would for an op made now."""
    return list(tf_stack.extract_stack())


class _Redirected(concrete_function.ConcreteFunction):  # type: ignore[misc]
    def _call_flat(self, tensor_inputs: Any, captured_inputs: Any) -> Any:
        def call(target: Any) -> Any:
            base = concrete_function.ConcreteFunction
            return base._call_flat(target, tensor_inputs, captured_inputs)

        for variable in self.variables:
            resource_variable_ops.variable_accessed(variable)
        taped = (
            gradients_util.PossibleTapeGradientTypes(tensor_inputs + captured_inputs)
            != gradients_util.POSSIBLE_GRADIENT_TYPES_NONE
        )
        return self._amp_opt_router(self, call, taped)


def redirect(concrete: Any, router: AnyFunction) -> None:
    """Hand each call of `concrete` to `router(concrete, call, taped)`.

    `call(function)` runs `concrete` or a replacement on the call's arguments, and
    `taped` says whether a GradientTape is recording it.
    """
    concrete.__class__ = _Redirected
    concrete._amp_opt_router = router


class _Replacement(atomic_function.AtomicFunction):  # type: ignore[misc]
    """A function whose run-time errors show the source lines of its original."""

    original: Any

    @property
    def graph_debug_info(self) -> Any:
        return self.original.graph_debug_info


def replacement(concrete: Any, library: Any, names: dict[str, str]) -> Any:
    """Register `library`, and return its version of `concrete`.

    `names` maps the old names of its functions to the new. The functions are
    unregistered when the result is collected.
    """
    eager = context.context()
    for definition in library.function:
        eager.add_function_def(definition)
    original = concrete.inference_fn
    name = names[original.name.decode()]
    inner = {names[f.name.decode()]: f for f in original.children if _known(f, names)}
    children = [
        atomic_function.AtomicFunction(
            new, eager, getattr(inner.get(new), "function_type", None)
        )
        for new in names.values()
        if new != name
    ]
    atomic = _Replacement(
        name,
        eager,
        original.function_type,
        children,
        original.call_options,
        cached_graph=concrete.graph,
    )
    atomic.original = original
    return concrete_function.ConcreteFunction(atomic)


def _known(function: Any, names: dict[str, str]) -> bool:
    return isinstance(function.name, bytes) and function.name.decode() in names


@functools.cache
def _without_rewrite(config: bytes) -> Any:
    parsed = tf.compat.v1.ConfigProto.FromString(config)
    passes = parsed.graph_options.rewrite_options
    names = [
        field.name
        for field, value in passes.ListFields()
        if field.name.startswith("auto_mixed_precision")
        and value != rewriter_config_pb2.RewriterConfig.OFF
    ]
    for name in names:
        passes.ClearField(name)
    return parsed if names else None


@contextlib.contextmanager
def without_grappler_mixed_precision() -> Iterator[None]:
    """Turn TensorFlow's own rewrite off for the calls that this thread makes."""
    eager = context.context()
    options = eager.function_call_options
    if config := _without_rewrite(options.config_proto_serialized):
        eager.function_call_options = context.FunctionCallOptions(
            options.executor_type, config
        )
    try:
        yield
    finally:
        eager.function_call_options = options


# Variables and replicas


def master_variables(values: Iterable[Any]) -> list[Any]:
    """Return the one tf.Variable behind each variable among `values`."""
    masters = []
    for value in values:
        keras = sys.modules.get("keras")
        if keras and isinstance(value, keras.Variable):
            value = value._value
        if type(value).__name__.startswith("AutoCast"):
            value = value._variable
        if isinstance(value, tf.Variable):
            masters.append(distribute_utils.value_container(value))
    return masters


def variables_read(graph: Any) -> list[Any]:
    """Return the master variables that a function's graph has used so far."""
    return master_variables(getattr(graph, "_watched_variables", ()))


def local_variable(value: Any, dtype: Any, name: str) -> Any:
    """Make a variable on the current device, unseen by strategies and tf.function."""
    with tf.init_scope():
        return resource_variable_ops.ResourceVariable(
            value, dtype=dtype, name=name, trainable=False
        )


def local_replica() -> int:
    """Return the current replica's index among those of this process."""
    return getattr(threading.current_thread(), "replica_id", 0)


def replicas_can_meet() -> bool:
    """Whether other replicas can be waited for: not in a nested function or loop."""
    graph = getattr(threading.current_thread(), "graph", None)
    return graph is tf.compat.v1.get_default_graph()


def needs_merge_call() -> bool:
    """Whether a branch that holds an all-reduce must be taken outside the replicas."""
    return not tf.__internal__.distribute.strategy_supports_no_merge_call()


# Keras


def keras_of(value: Any) -> Any:
    """Return the Keras package that the layer `value` belongs to, or None."""
    for name in ("keras", "tf_keras"):
        package = sys.modules.get(name)
        if package and isinstance(value, package.layers.Layer):
            return package
    return None


def has_default_train_step(model: Any) -> bool:
    """Whether `model` trains by Keras's own step, which scales its loss."""
    step = getattr(model.train_step, "__func__", None)
    return step is inspect.getattr_static(keras_of(model).Model, "train_step")


def set_optimizer(model: Any, optimizer: Any) -> None:
    """Replace a compiled model's optimizer, in what it saves too."""
    if keras_of(model).__name__ == "keras":
        # As in compile(): the optimizer's variables are not among the model's.
        with sys.modules["keras.src.utils.tracking"].DotNotTrackScope():
            model.optimizer = optimizer
    else:
        model.optimizer = optimizer
    model._compile_config.config["optimizer"] = optimizer


def optimizer_variables(optimizer: Any) -> list[Any]:
    """Return the variables that a Keras 3 optimizer was built for."""
    return list(optimizer._trainable_variables)


def call_unchecked(layer: Any, args: Any, kwargs: Any) -> Any:
    """Emit a layer's ops without the checks that Keras makes on their shapes."""
    keras = keras_of(layer)
    if hasattr(layer, "_merge_function"):
        return layer._merge_function(*args or kwargs.values())
    if keras and isinstance(layer, keras.layers.Reshape):
        (tensor,) = args or kwargs.values()
        batch = tensor.shape[0] or tf.shape(tensor)[0]
        return tf.reshape(tensor, [batch, *layer.target_shape])
    if keras and not layer.built and hasattr(layer, "kernel_size"):
        # A convolution checks the size of its output before it makes its kernel.
        vars(layer)["compute_output_shape"] = lambda shape: shape
        try:
            layer.build(args[0].shape)
        finally:
            del vars(layer)["compute_output_shape"]
    return layer.call(*args, **kwargs)


def is_scratch(graph: Any) -> bool:
    """Whether Keras made `graph`, or one around it, only to infer shapes."""
    names = (getattr(outer, "name", "") for outer in enclosing_graphs(graph))
    return any("scratch_graph" in name for name in names)
