"""What amp_opt calls of TensorFlow and Keras and that they keep private.

Only this module and _hooks name private APIs.
test/TensorFlow/Training/test_internals.py pins what they assume.
"""

import contextlib
import copy
import functools
import inspect
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import tensorflow as tf
from tensorflow.core.protobuf import rewriter_config_pb2
from tensorflow.python.autograph.core.ag_ctx import ControlStatusCtx, Status
from tensorflow.python.autograph.operators.control_flow import (
    for_loop_registry,
    for_stmt,
)
from tensorflow.python.distribute.distribute_utils import value_container
from tensorflow.python.eager.context import FunctionCallOptions, context
from tensorflow.python.eager.polymorphic_function.atomic_function import AtomicFunction
from tensorflow.python.eager.polymorphic_function.concrete_function import (
    ConcreteFunction,
)
from tensorflow.python.eager.polymorphic_function.polymorphic_function import Function
from tensorflow.python.eager.polymorphic_function.tracing_compilation import ScopeType
from tensorflow.python.ops.gradients_util import (
    POSSIBLE_GRADIENT_TYPES_NONE,
    PossibleTapeGradientTypes,
)
from tensorflow.python.ops.handle_data_util import get_resource_handle_data
from tensorflow.python.ops.resource_variable_ops import (
    ResourceVariable,
    variable_accessed,
)
from tensorflow.python.saved_model.save_context import in_save_context
from tensorflow.python.util.tf_stack import extract_stack

from amp_opt._versions import KERAS_3
from amp_opt.tensorflow._hooks import AnyFunction, loaded_frameworks

# A subclass would not notice that what it overrides is gone.
_OVERRIDDEN = (
    Function._call,
    Function._clone,
    Function._get_concrete_function_garbage_collected,
    ConcreteFunction._call_flat,
    AtomicFunction.graph_debug_info,
)

# Tracing


def tracing_kind(options: Any) -> str:
    """Say what is being traced: a "function", a "dataset" function or a "helper"."""
    if "_tf_data_function" in (options.attributes or ()):
        return "dataset"
    # fn_with_cond is the first call of a tf.function whose variables depend on it.
    if options.scope_type is ScopeType.NO_SCOPE and options.name != "fn_with_cond":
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
    return bool(in_save_context())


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
    return registry is for_loop_registry


def loop_with_iterator(dataset: Any, *arguments: Any) -> Any:
    """Emit AutoGraph's loop over `iter(dataset)`."""
    return for_stmt(iter(dataset), *arguments)


def with_autograph(function: AnyFunction) -> Any:
    """Return `function` as tf.function would trace it."""
    enabled = ControlStatusCtx(status=Status.ENABLED)
    return tf.__internal__.autograph.tf_convert(function, enabled)


def within(polymorphic: Any, scope: Callable[[], Any]) -> Any:
    """Make a tf.function, its bound methods and its clones run in `scope()`."""

    class Scoped(Function):  # type: ignore[misc]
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
            clone.__class__ = Scoped
            return clone

    polymorphic.__class__ = Scoped
    return polymorphic


def tf_function_arguments(polymorphic: Any) -> dict[str, Any] | None:
    """Return the arguments that made a tf.function, or None if it is not one."""
    if not isinstance(polymorphic, Function):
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
    return list(get_resource_handle_data(tensor).shape_and_type)


def source_frames(op: Any) -> list[Any]:
    """Return the stack that made `op`, outermost first, with AutoGraph undone."""
    return list(op.traceback or ())


def current_frames() -> list[Any]:
    """Return the present stack, as `source_frames` would for an op made now."""
    return list(extract_stack())


class _Redirected(ConcreteFunction):  # type: ignore[misc]
    def _call_flat(self, tensor_inputs: Any, captured_inputs: Any) -> Any:
        def call(target: Any) -> Any:
            return ConcreteFunction._call_flat(target, tensor_inputs, captured_inputs)

        for variable in self.variables:
            variable_accessed(variable)
        taped = (
            PossibleTapeGradientTypes(tensor_inputs + captured_inputs)
            != POSSIBLE_GRADIENT_TYPES_NONE
        )
        return self._amp_opt_router(self, call, taped)


def redirect(concrete: Any, router: AnyFunction) -> None:
    """Hand each call of `concrete` to `router(concrete, call, taped)`.

    `call(function)` runs `concrete` or a replacement on the call's arguments, and
    `taped` says whether a GradientTape is recording it.
    """
    concrete.__class__ = _Redirected
    concrete._amp_opt_router = router


class _Replacement(AtomicFunction):  # type: ignore[misc]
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
    eager = context()
    for definition in library.function:
        eager.add_function_def(definition)
    original = concrete.inference_fn
    name = names[original.name.decode()]
    inner = {names[f.name.decode()]: f for f in original.children if _known(f, names)}
    children = [
        AtomicFunction(new, eager, getattr(inner.get(new), "function_type", None))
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
    return ConcreteFunction(atomic)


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
    eager = context()
    options = eager.function_call_options
    if config := _without_rewrite(options.config_proto_serialized):
        eager.function_call_options = FunctionCallOptions(options.executor_type, config)
    try:
        yield
    finally:
        eager.function_call_options = options


# Variables and replicas


def master_variables(values: Iterable[Any]) -> list[Any]:
    """Return the one tf.Variable behind each variable among `values`."""
    masters = []
    keras = _keras_3()
    for value in values:
        if keras and isinstance(value, keras.Variable):
            value = value._value
        if type(value).__name__.startswith("AutoCast"):
            value = value._variable
        if isinstance(value, tf.Variable):
            masters.append(value_container(value))
    return masters


def variables_read(graph: Any) -> list[Any]:
    """Return the master variables that a function's graph has used so far."""
    return master_variables(getattr(graph, "_watched_variables", ()))


def local_variable(value: Any, dtype: Any, name: str) -> Any:
    """Make a variable on the current device, unseen by strategies and tf.function."""
    with tf.init_scope():
        return ResourceVariable(value, dtype=dtype, name=name, trainable=False)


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


def _keras_3() -> Any:
    return sys.modules["keras"] if KERAS_3 in loaded_frameworks() else None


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
    if keras_of(model) is _keras_3():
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
