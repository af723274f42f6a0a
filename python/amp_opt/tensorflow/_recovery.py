"""Recovers the graph of a model that fails to build, with the op that was refused.

TensorFlow refuses an op as it is added, and the op is kept. Keras refuses a layer
before it emits any op, so the layer is called again without Keras's checks. A
functional model has no graph at all, so its layer calls are recorded and replayed.
"""

import contextlib
import dataclasses
import threading
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from amp_opt.tensorflow import _graph_def, _hooks, _internals


@dataclasses.dataclass
class _Refusal:
    """An op that TensorFlow's shape inference would not add."""

    graph: Any
    node: Any
    inputs: list[Any]
    frames: list[Any]
    message: str


@dataclasses.dataclass
class _LayerCall:
    """A call on KerasTensors."""

    layer: Any
    args: Any
    kwargs: Any
    frames: list[Any]
    outputs: Any = None


def is_keras_tensor(value: Any) -> bool:
    """Whether `value` is a symbolic tensor of a functional model."""
    return any(base.__name__ == "KerasTensor" for base in type(value).__mro__)


class Recorder:
    """Watches one attempt to build a model in `graph`."""

    def __init__(self) -> None:
        self.graph = _internals.new_graph("check")
        # Not each is final: an operator is retried, and a program may catch errors.
        self._refusals: list[_Refusal] = []
        self._cause: _Refusal | None = None
        self._calls: list[_LayerCall] = []
        self._failed_call: _LayerCall | None = None
        self._in_symbolic_call = False
        self._bypassed = False
        # The stack of each replayed call, which its ops take as theirs.
        self._origins: dict[Any, list[Any]] = {}

    def _is_ours(self, graph: Any) -> bool:
        inside = self.graph in _internals.enclosing_graphs(graph)
        return inside and not _internals.is_scratch(graph)

    def refuse(self, graph: Any, node: Any, inputs: Any, error: Exception) -> None:
        """Keep an op that could not be added to `graph`."""
        if self._is_ours(graph):
            frames = _internals.current_frames()
            refusal = _Refusal(graph, node, list(inputs), frames, str(error))
            self._refusals.append(refusal)

    def _cause_of(self, error: BaseException) -> _Refusal | None:
        """Return the refusal that `error` quotes, however often it was wrapped."""
        quoted = (r for r in self._refusals if r.message.split("\n")[0] in str(error))
        return next(quoted, None)

    def call_layer(self, original: Any, layer: Any, args: Any, kwargs: Any) -> Any:
        """Call a layer, and see to it that its failure leaves ops behind."""
        if not any(map(is_keras_tensor, tf.nest.flatten((args, kwargs)))):
            return self._call_on_tensors(original, layer, args, kwargs)
        if self._in_symbolic_call:
            return original(layer, *args, **kwargs)
        call = _LayerCall(layer, args, kwargs, _internals.current_frames())
        self._in_symbolic_call, self._failed_call = True, call
        try:
            call.outputs = original(layer, *args, **kwargs)
        finally:
            self._in_symbolic_call = False
        self._failed_call = None
        self._calls.append(call)
        return call.outputs

    def _call_on_tensors(
        self, original: Any, layer: Any, args: Any, kwargs: Any
    ) -> Any:
        graph = tf.compat.v1.get_default_graph()
        before = graph.version
        try:
            return original(layer, *args, **kwargs)
        except Exception as error:
            if self._is_ours(graph) and not (self._bypassed or self._cause_of(error)):
                # Outer layers need not try, once the innermost has emitted its ops.
                self._bypassed = True
                # With a dynamic batch, Keras 2 reshapes first and objects afterwards.
                last = graph.get_operations()[-1] if graph.version > before else None
                if not (last and last.type == type(layer).__name__ == "Reshape"):
                    self._call_unchecked(layer, args, kwargs)
            raise

    def _call_unchecked(self, layer: Any, args: Any, kwargs: Any) -> None:
        try:
            with tf.name_scope(layer.name):
                _internals.call_unchecked(layer, args, kwargs)
        except Exception as error:
            # Any other error only repeats Keras's, or follows from it.
            self._cause = self._cause_of(error)

    def recover(self, failure: Exception, inputs: list[Any]) -> None:
        """Bring the graph up to `failure`. `inputs` size a functional model."""
        self._cause = self._cause or self._cause_of(failure)
        if self._cause is None and self._failed_call is not None:
            self._bypassed = False
            try:
                self._replay(self._failed_call, inputs)
            except Exception as error:
                self._cause = self._cause or self._cause_of(error)

    def _replay(self, last: _LayerCall, inputs: list[Any]) -> None:
        def operands(call: _LayerCall) -> list[Any]:
            flat = tf.nest.flatten((call.args, call.kwargs))
            return list(filter(is_keras_tensor, flat))

        calls, needed = [last], {id(t): t for t in operands(last)}
        for call in reversed(self._calls):
            made = [needed.pop(id(t), None) for t in tf.nest.flatten(call.outputs)]
            if any(tensor is not None for tensor in made):
                calls.append(call)
                needed.update({id(t): t for t in operands(call)})

        values = {}
        for key, source in needed.items():
            declared = tf.TensorShape(source.shape)
            fits = [x for x in inputs if declared.is_compatible_with(x.shape)]
            shape = fits[0].shape if len(fits) == 1 else source.shape
            name = source.name.replace(":", "_")
            values[key] = tf.compat.v1.placeholder(source.dtype, shape, name)
        for call in reversed(calls):
            args, kwargs = tf.nest.map_structure(
                lambda value: values.get(id(value), value), (call.args, call.kwargs)
            )
            with self._made_at(call.frames):
                results = _internals.with_autograph(call.layer)(*args, **kwargs)
            symbols = map(id, tf.nest.flatten(call.outputs))
            values.update(zip(symbols, tf.nest.flatten(results), strict=False))

    @contextlib.contextmanager
    def _made_at(self, frames: list[Any]) -> Iterator[None]:
        first, refusals = len(self.graph.get_operations()), len(self._refusals)

        def rebased(stack: list[Any]) -> list[Any]:
            names = [(frame.filename, frame.name) for frame in stack]
            here = (__file__, "_replay")
            return frames + (stack[names.index(here) :] if here in names else [])

        try:
            yield
        finally:
            for op in self.graph.get_operations()[first:]:
                self._origins[op] = rebased(_internals.source_frames(op))
            for refusal in self._refusals[refusals:]:
                refusal.frames = rebased(refusal.frames)

    def graph_def(self) -> Any:
        """Return the graph, and after a failure the refused op with it.

        A branch or loop body that was being traced is joined to the graph around it.
        """
        refusal = self._cause
        graphs = list(
            _internals.enclosing_graphs(refusal.graph if refusal else self.graph)
        )
        graphs = graphs[graphs.index(self.graph) :: -1]
        prefixes = {graph: f"{graph.name}/" for graph in graphs} | {self.graph: ""}
        graph_def = tf.compat.v1.GraphDef(versions=self.graph.graph_def_versions)
        lines = _graph_def.SourceLines(graph_def)

        def add(node: Any, graph: Any, inputs: Any, frames: list[Any]) -> None:
            node.name = prefixes[graph] + node.name
            node.input[:] = [prefixes[tensor.graph] + tensor.name for tensor in inputs]
            graph_def.node.append(node)
            lines.add(node.name, "", frames)

        functions, function_graphs = {}, {}
        for graph in graphs:
            captured = {
                inner.op: outer
                for outer, inner in graph.captures
                if tf.is_symbolic_tensor(outer) and outer.graph in prefixes
            }
            for op in graph.get_operations():
                node, inputs = op.node_def, list(op.inputs)
                if op in captured:
                    node, inputs = (
                        type(node)(name=op.name, op="Identity"),
                        [captured[op]],
                    )
                    node.attr["T"].type = inputs[0].dtype.as_datatype_enum
                _graph_def.describe(node, op)
                frames = self._origins.get(op) or _internals.source_frames(op)
                add(node, graph, inputs, frames)
            library = graph.as_graph_def().library.function
            functions.update({f.signature.name: f for f in library})
            function_graphs.update(_internals.function_graphs(graph))
        if refusal:
            add(refusal.node, refusal.graph, refusal.inputs, refusal.frames)
        graph_def.library.function.extend(functions.values())
        _graph_def.describe_library(graph_def.library, function_graphs, lines)
        return graph_def


class _Active(threading.local):
    recorder: Recorder | None = None


_active = _Active()


def _add_node(
    original: Any, graph: Any, node: Any, inputs: Any, *args: Any, **kwargs: Any
) -> Any:
    try:
        return original(graph, node, inputs, *args, **kwargs)
    except ValueError as error:
        if _active.recorder is not None:
            _active.recorder.refuse(graph, node, inputs, error)
        raise


def _call_layer(original: Any, layer: Any, /, *args: Any, **kwargs: Any) -> Any:
    if _active.recorder is None:
        return original(layer, *args, **kwargs)
    return _active.recorder.call_layer(original, layer, args, kwargs)


@contextlib.contextmanager
def recording() -> Iterator[Recorder]:
    """Record the ops and the layer calls of this thread."""
    # tf.keras loads on first use, which may be in the builder.
    with contextlib.suppress(ImportError):
        _ = tf.keras.layers
    _hooks.hook("add a node", _add_node)
    _hooks.hook("call a layer", _call_layer)
    before, _active.recorder = _active.recorder, Recorder()
    try:
        yield _active.recorder
    finally:
        _active.recorder = before
