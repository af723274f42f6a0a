"""Writes traced graphs as GraphDefs for amp-opt, and renames what comes back."""

import contextlib
import linecache
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import tensorflow as tf

from amp_opt import Report
from amp_opt._temporary import run_on_file
from amp_opt.tensorflow import _internals

CALL = "step"
_PACKAGES = ("amp_opt", "tensorflow", "keras", "tf_keras")
# Grappler finds the cuDNN form of a recurrent layer by these attributes.
_NAMING_ATTRS = ("api_implements", "forward_function_name", "backward_function_name")


def describe(node: Any, op: Any) -> None:
    """Record on `node` the shapes that TensorFlow inferred for `op`."""
    outputs = op.outputs
    # Differentiating a call or a branch adds outputs to the op, but not to older nodes.
    if "Tout" in node.attr:
        outputs = outputs[: len(node.attr["Tout"].list.type)]
    if outputs:
        shapes = node.attr["_output_shapes"].list.shape
        del shapes[:]
        shapes.extend(output.shape.as_proto() for output in outputs)
    if node.op == "Placeholder" and outputs[0].dtype == tf.resource:
        for held in _internals.handle_contents(outputs[0]):
            node.attr["_handle_dtypes"].list.type.append(held.dtype)
            node.attr["_handle_shapes"].list.shape.append(held.shape)


class SourceLines:
    """Fills in a GraphDef's debug_info."""

    def __init__(self, graph_def: Any) -> None:
        self._info = graph_def.debug_info
        self._files: dict[str, int] = {}
        packages = (sys.modules[name] for name in _PACKAGES if name in sys.modules)
        folders = (os.path.dirname(str(p.__file__)) + os.sep for p in packages)
        self._hidden = ("<", contextlib.__file__, *folders)

    def add(self, node: str, function: str, frames: list[Any]) -> None:
        """Record the user's innermost line in the stack that made a node."""
        users = (f for f in reversed(frames) if not f.filename.startswith(self._hidden))
        if (frame := next(users, None)) is None:
            return
        file = frame.filename
        if file not in self._files:
            self._files[file] = len(self._files)
            self._info.files.append(file)
        self._info.traces[f"{node}@{function}"].file_line_cols.add(
            file_index=self._files[file],
            line=frame.lineno,
            func=frame.name,
            code=linecache.getline(file, frame.lineno).strip(),
        )


def describe_library(library: Any, graphs: dict[str, Any], lines: SourceLines) -> None:
    """Add shapes and source lines to the functions whose graphs are known."""
    for function in library.function:
        name = function.signature.name
        ops = (
            {op.name: op for op in graphs[name].get_operations()}
            if name in graphs
            else {}
        )
        for node in function.node_def:
            if (op := ops.get(node.name)) is not None and op.type == node.op:
                describe(node, op)
                lines.add(node.name, name, _internals.source_frames(op))


def export_step(concrete: Any) -> Any:
    """Return a GraphDef whose node `CALL` calls `concrete` on placeholders."""
    graph, definition = concrete.graph, concrete.function_def
    graph_def = graph.as_graph_def()
    del graph_def.node[:]
    graph_def.library.function.append(definition)
    name = definition.signature.name

    call = tf.compat.v1.NodeDef(name=CALL, op="StatefulPartitionedCall")
    call.attr["f"].func.name = name
    signature = definition.signature
    call.attr["Tin"].list.type.extend(arg.type for arg in signature.input_arg)
    call.attr["Tout"].list.type.extend(arg.type for arg in signature.output_arg)
    for arg, tensor in zip(signature.input_arg, graph.inputs, strict=True):
        node = graph_def.node.add(name=f"input/{arg.name}", op="Placeholder")
        node.attr["dtype"].type = arg.type
        node.attr["shape"].shape.CopyFrom(tensor.shape.as_proto())
        describe(node, tensor.op)
        call.input.append(node.name)
    graph_def.node.append(call)

    graphs = {**_internals.function_graphs(graph), name: graph}
    describe_library(graph_def.library, graphs, SourceLines(graph_def))
    return graph_def


def run_on(graph_def: Any, name: str, job: Callable[[Path], Report]) -> Report:
    """Run `job` on a file that holds `graph_def`, and that messages call `name`."""
    content = graph_def.SerializeToString()
    return run_on_file(name, ".pb", lambda path: path.write_bytes(content), job)


def _references(attrs: Any) -> Iterator[Any]:
    for value in attrs.values():
        for reference in [value.func] if value.HasField("func") else value.list.func:
            yield reference
            yield from _references(reference.attr)


def has_layers_in_pipeline(library: Any) -> bool:
    """Whether a dataset's reduce or scan runs a matmul or a convolution."""
    functions = {f.signature.name: f.node_def for f in library.function}
    nodes = [node for body in functions.values() for node in body]
    pending = [node for node in nodes if node.op in ("ReduceDataset", "ScanDataset")]
    while pending:
        node = pending.pop()
        if "MatMul" in node.op or "Conv" in node.op:
            return True
        for reference in _references(node.attr):
            pending += functions.pop(reference.name, ())
    return False


def rename_functions(library: Any, suffix: str) -> dict[str, str]:
    """Rename each function, since its old name is taken. Map old names to new."""
    names = {f.signature.name: f.signature.name + suffix for f in library.function}
    for function in library.function:
        function.signature.name += suffix
        for attr in _NAMING_ATTRS:
            if attr in function.attr:
                function.attr[attr].s += suffix.encode()
        for node in function.node_def:
            node.op = names.get(node.op, node.op)
            for reference in _references(node.attr):
                reference.name = names.get(reference.name, reference.name)
    return names
