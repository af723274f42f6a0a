"""An independent reference that really stores low tensors in their types.

ONNX Runtime on a CPU computes most f16 graphs in float32 from end to end, which hides
overflow. `Evaluator` runs one node at a time in float32, as a GPU accumulates, and
rounds each result to the type it is stored in.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import ml_dtypes
import numpy as np
import onnx
import onnx.inliner
import onnxruntime as ort
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel

Value = Any  # an array, a list of arrays (a sequence) or None (an omitted operand)

FLOAT32 = np.dtype(np.float32)
LOW_TYPES = {"f16": np.dtype(np.float16), "bf16": np.dtype(ml_dtypes.bfloat16)}
LOW_CODES = (TensorProto.FLOAT16, TensorProto.BFLOAT16)


def walk(graph: GraphProto) -> Iterator[NodeProto]:
    """Yield every node of a graph and of the graphs nested in it."""
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from walk(attribute.g)


def open_session(model: ModelProto, *, optimize: bool) -> ort.InferenceSession:
    """Load a model into ONNX Runtime on one CPU thread."""
    options = ort.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    if not optimize:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    return ort.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )


def isolate(
    node: NodeProto, types: Mapping[str, int], parent: ModelProto
) -> ModelProto:
    """Build a model of one node, given its operands' element types."""
    inputs = [helper.make_tensor_value_info(n, t, None) for n, t in types.items()]
    graph = helper.make_graph([node], "node", inputs, [])
    return helper.make_model(
        graph, opset_imports=parent.opset_import, ir_version=max(parent.ir_version, 4)
    )


def result_types(
    node: NodeProto, types: Mapping[str, int], parent: ModelProto
) -> dict[str, int]:
    """Infer the element types of a node's tensor results, where ONNX knows them."""
    inferred = onnx.shape_inference.infer_shapes(
        isolate(node, types, parent), check_type=True, strict_mode=True
    )
    return {v.name: v.type.tensor_type.elem_type for v in inferred.graph.value_info}


def _element_types(arrays: Mapping[str, np.ndarray]) -> dict[str, int]:
    return {n: helper.np_dtype_to_tensor_dtype(a.dtype) for n, a in arrays.items()}


def _widen(array: np.ndarray) -> np.ndarray:
    return array.astype(FLOAT32) if array.dtype in LOW_TYPES.values() else array


def _widen_attributes(node: NodeProto) -> NodeProto:
    wide = NodeProto()
    wide.CopyFrom(node)
    for attribute in wide.attribute:
        if attribute.HasField("t"):
            array = _widen(numpy_helper.to_array(attribute.t))
            attribute.t.CopyFrom(numpy_helper.from_array(array))
        elif attribute.name in {"to", "dtype", "output_dtype"}:
            attribute.i = TensorProto.FLOAT if attribute.i in LOW_CODES else attribute.i
    return wide


class Evaluator:
    """Runs a model with every f16 or bf16 tensor really stored in that type."""

    def __init__(self, model: ModelProto) -> None:
        """Prepare to run `model`; its local functions are inlined."""
        self.model = (
            onnx.inliner.inline_local_functions(model) if model.functions else model
        )
        self.trace: list[tuple[NodeProto, list[Value], list[Value]]] = []

    def run(self, feeds: Mapping[str, Value]) -> dict[str, Value]:
        """Return the outputs; `trace` gets each node with its operands and results."""
        graph = self.model.graph
        with np.errstate(all="ignore"):
            results = self._graph(graph, {}, feeds)
        return dict(zip((v.name for v in graph.output), results, strict=True))

    def _graph(
        self, graph: GraphProto, outer: Mapping[str, Value], feeds: Mapping[str, Value]
    ) -> list[Value]:
        weights = {t.name: numpy_helper.to_array(t) for t in graph.initializer}
        scope = {**outer, **weights, **feeds}
        for node in graph.node:
            operands = [scope[name] if name else None for name in node.input]
            results = self._node(node, operands, scope)
            self.trace.append((node, operands, results))
            scope.update(zip(filter(None, node.output), results, strict=True))
        return [scope[v.name] for v in graph.output]

    def _call(
        self, body: GraphProto, scope: Mapping[str, Value], arguments: Sequence[Value]
    ) -> list[Value]:
        names = (v.name for v in body.input)
        return self._graph(body, scope, dict(zip(names, arguments, strict=True)))

    def _node(
        self, node: NodeProto, operands: list[Value], scope: Mapping[str, Value]
    ) -> list[Value]:
        attributes = {a.name: helper.get_attribute_value(a) for a in node.attribute}
        if node.op_type == "If":
            branch = "then_branch" if operands[0].item() else "else_branch"
            return self._call(attributes[branch], scope, [])
        if node.op_type == "Loop":
            return self._loop(attributes["body"], operands, scope)
        if node.op_type == "Scan":
            return self._scan(attributes, operands, scope)
        feeds = {name: scope[name] for name in node.input if name}
        if "Sequence" in node.op_type or any(isinstance(v, list) for v in operands):
            return list(ReferenceEvaluator(node).run(None, feeds))  # only moves data
        return self._compute(node, feeds)

    def _loop(
        self, body: GraphProto, operands: list[Value], scope: Mapping[str, Value]
    ) -> list[Value]:
        limit, going, *state = operands
        going = np.array(True) if going is None else going
        rows: list[list[Value]] = []
        while going.item() and (limit is None or len(rows) < limit.item()):
            step = np.array(len(rows), np.int64)
            going, *results = self._call(body, scope, [step, going, *state])
            state, row = results[: len(state)], results[len(state) :]
            rows.append(row)
        return state + [np.stack(column) for column in zip(*rows, strict=True)]

    def _scan(
        self,
        attributes: Mapping[str, Any],
        operands: list[Value],
        scope: Mapping[str, Value],
    ) -> list[Value]:
        if any(any(v) for name, v in attributes.items() if name.startswith("scan_")):
            raise NotImplementedError("Scan other than forwards along axis 0")
        count = len(operands) - attributes["num_scan_inputs"]
        state, rows = operands[:count], []
        for items in zip(*operands[count:], strict=True):
            results = self._call(attributes["body"], scope, [*state, *items])
            state = results[:count]
            rows.append(results[count:])
        return state + [np.stack(column) for column in zip(*rows, strict=True)]

    def _compute(self, node: NodeProto, feeds: dict[str, np.ndarray]) -> list[Value]:
        types = _element_types(feeds)
        stored = result_types(node, types, self.model)
        names = [name for name in node.output if name]
        wide = {name: _widen(array) for name, array in feeds.items()}
        single = isolate(_widen_attributes(node), _element_types(wide), self.model)
        single.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
        try:
            results = open_session(single, optimize=False).run(None, wide)
        except NoKernel:
            results = ReferenceEvaluator(single).run(None, wide)
        rounded = []
        for name, result in zip(names, map(np.asarray, results), strict=True):
            # An operator that ONNX does not define follows its first operand.
            code = stored.get(name) or types[node.input[0]]
            narrow = result.dtype == FLOAT32 and code in LOW_CODES
            dtype = helper.tensor_dtype_to_np_dtype(code) if narrow else result.dtype
            rounded.append(result.astype(dtype))
        return rounded
