"""Runs a model so that every result is really rounded to its stored type.

ONNX Runtime on a CPU computes most f16 graphs in f32 from end to end, which hides
overflow. Here each node that touches a low tensor is rewritten to widen its operands,
compute in f32 as a GPU accumulates, and narrow its results. Nothing of amp-opt is used.
"""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import onnx
import onnx.inliner
import onnxruntime as ort
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

from bench.arrays import Arrays, open_session, run_session

LOW_TYPES = (TensorProto.FLOAT16, TensorProto.BFLOAT16)
PREFIX = "faithful:"


@dataclass(frozen=True)
class Run:
    outputs: Arrays
    shapes: dict[str, tuple[int, ...]]  # of every tensor of the main graph


def list_bodies(node: NodeProto) -> list[GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def walk_graphs(graph: GraphProto) -> Iterator[GraphProto]:
    yield graph
    for node in graph.node:
        for body in list_bodies(node):
            yield from walk_graphs(body)


def infer_types(model: ModelProto) -> GraphProto:
    """Return the graph without its weights, annotated afresh. Ill-typed ones raise."""
    source = model.graph
    declared = {value.name for value in source.input}
    weights = [
        helper.make_tensor_value_info(weight.name, weight.data_type, weight.dims)
        for weight in source.initializer
        if weight.name not in declared
    ]
    bare = helper.make_model(
        helper.make_graph(
            source.node, "bare", [*source.input, *weights], source.output
        ),
        opset_imports=model.opset_import,
        ir_version=model.ir_version,
    )
    for graph in walk_graphs(bare.graph):
        del graph.value_info[:]  # Converters leave stale ones.
    inferred = onnx.shape_inference.infer_shapes(
        bare, check_type=True, strict_mode=True
    )
    return inferred.graph


def read_types(graph: GraphProto) -> dict[str, int]:
    """Map each value to its element type, or to UNDEFINED if it is no tensor."""
    values = [*graph.input, *graph.value_info, *graph.output]
    types = {value.name: value.type.tensor_type.elem_type for value in values}
    return types | {weight.name: weight.data_type for weight in graph.initializer}


def widen_attributes(node: NodeProto) -> None:
    for attribute in node.attribute:
        if attribute.HasField("t") and attribute.t.data_type in LOW_TYPES:
            array = numpy_helper.to_array(attribute.t).astype("float32")
            attribute.t.CopyFrom(numpy_helper.from_array(array))
        elif attribute.name in {"dtype", "output_dtype"} and attribute.i in LOW_TYPES:
            attribute.i = TensorProto.FLOAT


def compute_wide(
    node: NodeProto, types: Mapping[str, int], names: Iterator[str]
) -> list[NodeProto]:
    """Make `node` compute in f32, and return it between the casts that it needs."""
    before, after = [], []
    for index, name in enumerate(node.input):
        if name and types[name] in LOW_TYPES:
            node.input[index] = wide = next(names)
            before.append(
                helper.make_node("Cast", [name], [wide], to=TensorProto.FLOAT)
            )
    for index, name in enumerate(node.output):
        if name and types[name] in LOW_TYPES:
            node.output[index] = wide = next(names)
            after.append(helper.make_node("Cast", [wide], [name], to=types[name]))
    widen_attributes(node)
    return [*before, node, *after]


def rewrite(
    graph: GraphProto, typed: GraphProto, outer: Mapping[str, int], names: Iterator[str]
) -> None:
    """Rewrite `graph`, given its twin from `infer_types`."""
    types = {**outer, **read_types(typed)}
    nodes: list[NodeProto] = []
    for node, twin in zip(graph.node, typed.node, strict=True):
        if unknown := [name for name in node.output if name and name not in types]:
            raise ValueError(f"ONNX cannot infer the type of '{unknown[0]}'")
        bodies = list_bodies(node)
        for body, typed_body in zip(bodies, list_bodies(twin), strict=True):
            rewrite(body, typed_body, types, names)
        only_stores = node.op_type in {"Cast", "Constant"} or "Sequence" in node.op_type
        nodes += [node] if bodies or only_stores else compute_wide(node, types, names)
    rewritten = GraphProto(node=nodes)
    del graph.node[:], graph.value_info[:]
    graph.node.extend(rewritten.node)


class FaithfulSession:
    """Takes over `model`. `graph` and `types` describe it as it was."""

    def __init__(self, model: ModelProto) -> None:
        if model.functions:
            model = onnx.inliner.inline_local_functions(model)
        self.graph = infer_types(model)
        self.types = read_types(self.graph)
        names = (f"{PREFIX}{number}" for number in itertools.count())
        rewrite(model.graph, self.graph, {}, names)

        self.probes = {next(names): name for name, code in self.types.items() if code}
        for probe, name in self.probes.items():
            model.graph.node.append(helper.make_node("Shape", [name], [probe]))
            model.graph.output.append(helper.make_empty_tensor_value_info(probe))
        # This order runs each probe at once, so that its tensor can be freed.
        order = ort.ExecutionOrder.PRIORITY_BASED
        self.session = open_session(model, optimize=False, order=order)

    def run(self, feeds: Arrays) -> Run:
        outputs = run_session(self.session, feeds)
        shapes = {
            name: tuple(outputs.pop(probe).tolist())
            for probe, name in self.probes.items()
        }
        return Run(outputs, shapes)
