"""`check`: the shape check for a model that may not even build."""

import contextlib
import inspect
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

import amp_opt
from amp_opt.tensorflow import _capture, _internals, _recovery
from amp_opt.tensorflow._graph_def import run_on


def _create_eagerly(create: Any, **arguments: Any) -> Any:
    """Give a layer real weights, so that the model is usable after the check."""
    with tf.init_scope():
        return create(**arguments)


@contextlib.contextmanager
def _tracing_into(graph: Any) -> Iterator[None]:
    # Nested tf.functions are traced in line, so that a failure in one is in the graph.
    inline = tf.config.functions_run_eagerly()
    tf.config.run_functions_eagerly(True)
    try:
        with (
            graph.as_default(),
            tf.variable_creator_scope(_create_eagerly),
            _capture.capturing(),
        ):
            yield
    finally:
        tf.config.run_functions_eagerly(inline)


def _is_input(value: Any) -> bool:
    return isinstance(value, tf.Tensor | tf.TensorSpec | np.ndarray)


def _placeholders(inputs: Any) -> Any:
    def placeholder(value: Any) -> Any:
        if not (_is_input(value) or _recovery.is_keras_tensor(value)):
            return value
        dtype = tf.as_dtype(value.dtype)
        # NumPy's default type, which Keras would narrow too.
        if isinstance(value, np.ndarray) and dtype == tf.float64:
            dtype = tf.float32
        name = value.name if isinstance(value, tf.TensorSpec) else None
        return tf.compat.v1.placeholder(dtype, value.shape, name or "input")

    return tf.nest.map_structure(placeholder, inputs)


def _takes(builder: Any, inputs: tuple[Any, ...]) -> bool:
    """Whether `inputs` are for `builder` itself, and not for the model it returns."""
    signature = inspect.signature(builder)
    try:
        signature.bind(*inputs)
    except TypeError:
        return False
    if not any(map(_is_input, tf.nest.flatten(inputs))):
        return True
    # Sample data is not for a builder whose parameters all have defaults.
    return any(
        p.default is p.empty and p.kind not in (p.VAR_KEYWORD, p.KEYWORD_ONLY)
        for p in signature.parameters.values()
    )


def _build(subject: Any, inputs: tuple[Any, ...], graph: Any) -> None:
    """Trace `subject` into `graph`, after building it if it is a builder."""
    if inspect.isclass(subject) or not (
        _internals.keras_of(subject) or isinstance(subject, tf.Module)
    ):
        if not _takes(subject, inputs):
            subject = subject()
        elif not any(map(_is_input, tf.nest.flatten(inputs))):
            subject, inputs = subject(*inputs), ()
    if not inputs:
        if not (declared := getattr(subject, "inputs", None)):
            raise _NoInputs
        # A model may have been given its inputs as a dict, or as a single tensor.
        inputs = (declared[0] if len(declared) == 1 else subject.input,)
    with _tracing_into(graph):
        _internals.with_autograph(subject)(*_placeholders(inputs))


class _NoInputs(Exception):
    pass


def check(model_or_builder: Any, *inputs: Any) -> amp_opt.Report:
    """Check the shapes of a model, even of one that TensorFlow or Keras cannot build.

    `model_or_builder` is a layer, a model, a function of tensors, or a function that
    returns a model. `inputs` are arrays, tensors or `tf.TensorSpec`s, of which only
    shapes and types count; a functional model needs none.

    Raises `amp_opt.ShapeError`, which points at the source lines at fault. A failure
    that shapes do not explain is raised as it is.
    """
    if not callable(model_or_builder):
        kind = type(model_or_builder).__name__
        raise TypeError(f"check takes a model or a function, not {kind}")
    failure: Exception | None = None
    with _recovery.recording() as recorder:
        try:
            _build(model_or_builder, inputs, recorder.graph)
        except _NoInputs:
            raise TypeError(
                "check needs inputs, unless it is given a functional model or a "
                "function that returns one"
            ) from None
        except Exception as error:
            failure = error
        if failure is not None:
            samples = [x for x in tf.nest.flatten(inputs) if _is_input(x)]
            with _tracing_into(recorder.graph):
                recorder.recover(failure, samples)
    graph_def = recorder.graph_def()
    if failure is not None and not graph_def.node:
        raise failure
    names = (getattr(model_or_builder, each, None) for each in ("__name__", "name"))
    try:
        report = run_on(graph_def, next(filter(None, names), "model"), amp_opt.check)
    except amp_opt.Error as error:
        raise error from failure
    if failure is not None:
        failure.add_note("amp_opt found no shape error in the graph up to this failure")
        raise failure
    return report
