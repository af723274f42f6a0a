"""Every way to break one stride, size or channel count of a graph."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import NodeProto

from bench.shapes.graph import Graph, Route, get_attribute, set_attribute

KINDS = ("stride", "size", "channels")
POOLS = {"MaxPool", "AveragePool"}
SIZE_OPERANDS = {
    "Reshape": {1: "target"},
    "Resize": {2: "scale", 3: "size"},
    "Slice": {1: "start", 2: "end"},
    "Split": {1: "part"},
    "Pad": {1: "padding"},
}
# Exporters write "to the end" as a huge bound, which stays one when it is halved.
UNBOUNDED = 2**30


@dataclass(frozen=True)
class SetAttribute:
    node: str
    name: str
    values: tuple[int, ...]

    def apply(self, graph: Graph) -> None:
        set_attribute(graph.nodes[self.node], self.name, self.values)


@dataclass(frozen=True)
class SetEntry:
    node: str
    route: Route
    index: int
    value: float

    def apply(self, graph: Graph) -> None:
        array = graph.read(graph.nodes[self.node], self.route)
        array.flat[self.index] = self.value
        graph.write(graph.nodes[self.node], self.route, array)


@dataclass(frozen=True)
class SetLength:
    node: str
    route: Route
    axis: int
    length: int

    def apply(self, graph: Graph) -> None:
        array = graph.read(graph.nodes[self.node], self.route)
        array = array.take(np.arange(self.length), self.axis, mode="wrap")
        graph.write(graph.nodes[self.node], self.route, array)


@dataclass(frozen=True)
class Mutation:
    kind: str
    site: str  # such as "Conv stride"
    node: str  # the one whose attribute, weight or size operand changes
    change: str
    edits: tuple[SetAttribute | SetEntry | SetLength, ...]

    def __str__(self) -> str:
        return f"{self.site} of '{self.node}': {self.change}"

    def apply(self, graph: Graph) -> None:
        for edit in self.edits:
            edit.apply(graph)


def vary(number: int, least: int = 1) -> list[int]:
    """Return the likely slips: off by one, or by a factor of two."""
    near = {number - 1, number + 1, number // 2, number * 2} - {number}
    return sorted(other for other in near if other >= least)


def vary_attribute(
    node: NodeProto, kind: str, role: str, name: str, old: list[int], least: int = 1
) -> Iterator[Mutation]:
    """Change one axis, or all if they are alike, as `stride=2` in the source would."""
    changed = [
        (*old[:axis], number, *old[axis + 1 :])
        for axis in range(len(old))
        for number in vary(old[axis], least)
    ]
    if len(old) > 1 and len(set(old)) == 1:
        changed += [(number,) * len(old) for number in vary(old[0], least)]
    for new in changed:
        edit = SetAttribute(node.name, name, new)
        change = f"{old} to {list(new)}"
        yield Mutation(kind, f"{node.op_type} {role}", node.name, change, (edit,))


def list_window_mutations(graph: Graph, node: NodeProto) -> Iterator[Mutation]:
    window = get_attribute(node, "kernel_shape", [])
    if node.op_type in POOLS:
        # ONNX allows a window no larger than its padding; ONNX Runtime does not.
        least = max(get_attribute(node, "pads", [0])) + 1
        yield from vary_attribute(node, "size", "window", "kernel_shape", window, least)
    elif node.op_type not in {"Conv", "ConvTranspose"}:
        return
    elif route := find_weight(graph, node, 1):
        window = graph.follow(node, route).dims[2:]
    strides = get_attribute(node, "strides", [1] * len(window))
    yield from vary_attribute(node, "stride", "stride", "strides", strides)


def vary_entry(role: str, number: Any) -> list[Any]:
    if isinstance(number, float):
        return [number / 2, number * 1.5, number * 2]
    if abs(number) >= UNBOUNDED:
        return []
    if role in {"start", "end"}:
        return vary(number, -UNBOUNDED)
    if role == "padding":
        return vary(number, 0)
    return vary(number) if number > 0 else []  # 0 and -1 are not sizes.


def list_size_mutations(graph: Graph, node: NodeProto) -> Iterator[Mutation]:
    for operand, role in SIZE_OPERANDS.get(node.op_type, {}).items():
        for route in graph.list_routes(node, operand):
            site = f"{node.op_type} {role}" + (", computed" if len(route) > 1 else "")
            old = graph.read(node, route).ravel().tolist()
            # ONNX can interpolate across batch and channels; ONNX Runtime cannot.
            first = 2 if node.op_type == "Resize" and len(old) == 4 else 0
            for index, number in enumerate(old[first:], first):
                for value in vary_entry(role, number):
                    change = f"{old} to {[*old[:index], value, *old[index + 1 :]]}"
                    edit = SetEntry(node.name, route, index, value)
                    yield Mutation("size", site, node.name, change, (edit,))


def find_weight(graph: Graph, node: NodeProto, operand: int) -> Route | None:
    """Exporters share equal weights through Identity nodes."""
    name = node.input[operand] if operand < len(node.input) else ""
    if name in graph.constants:
        return (operand,)
    source = graph.producers.get(name)
    rest = source and source.op_type == "Identity" and find_weight(graph, source, 0)
    return (operand, *rest) if rest else None


def find_bias(graph: Graph, node: NodeProto) -> tuple[NodeProto, Route] | None:
    """A MatMul's bias is the constant of the Add that follows it."""
    places = [(node, 2)]
    readers = graph.readers[node.output[0]]
    if node.op_type == "MatMul" and [r.op_type for r in readers] == ["Add"]:
        places = [(readers[0], 0), (readers[0], 1)]
    for owner, operand in places:
        route = find_weight(graph, owner, operand)
        if route and len(graph.follow(owner, route).dims) == 1:
            return owner, route
    return None


def list_channel_mutations(graph: Graph, node: NodeProto) -> Iterator[Mutation]:
    if node.op_type not in {"Conv", "ConvTranspose", "Gemm", "MatMul"}:
        return
    route = find_weight(graph, node, 1)
    shape = list(graph.follow(node, route).dims) if route else []
    if not route or (node.op_type == "MatMul" and len(shape) != 2):
        return
    outputs_first = node.op_type == "Conv" or get_attribute(node, "transB")
    groups = get_attribute(node, "group", 1) if node.op_type == "ConvTranspose" else 1
    bias = find_bias(graph, node)
    for axis, role in enumerate(["outputs", "inputs"][:: 1 if outputs_first else -1]):
        for length in vary(shape[axis]):
            edits = [SetLength(node.name, route, axis, length)]
            if bias and role == "outputs":
                edits.append(SetLength(bias[0].name, bias[1], 0, length * groups))
            change = f"{shape} to {[*shape[:axis], length, *shape[axis + 1 :]]}"
            site = f"{node.op_type} {role}"
            yield Mutation("channels", site, node.name, change, tuple(edits))


def list_mutations(graph: Graph) -> list[Mutation]:
    finders = [list_window_mutations, list_size_mutations, list_channel_mutations]
    return [m for node in graph.proto.node for f in finders for m in f(graph, node)]
