"""Finds the constants behind a node's operands, and changes one for that node alone."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import GraphProto, NodeProto, TensorProto, helper, numpy_helper

# The operand to follow at each node, from a node back to a constant.
Route = tuple[int, ...]

# Ops that compute sizes from all their operands, and from the first alone.
ARITHMETIC = {"Add", "Sub", "Mul", "Div", "Concat"}
MOVEMENT = {"Identity", "Cast", "Floor", "Ceil", "Reshape", "Squeeze", "Unsqueeze"}


def get_attribute(node: NodeProto, name: str, default: Any = None) -> Any:
    found = (helper.get_attribute_value(a) for a in node.attribute if a.name == name)
    return next(found, default)


def set_attribute(node: NodeProto, name: str, value: Any) -> None:
    others = [attribute for attribute in node.attribute if attribute.name != name]
    del node.attribute[:]
    node.attribute.extend([*others, helper.make_attribute(name, value)])


class Graph:
    """An index of a graph that has no subgraphs, and a name for each node."""

    def __init__(self, proto: GraphProto, folder: Path) -> None:
        """`folder` holds the external data."""
        self.proto = proto
        self.folder = folder
        self.index()

    def index(self) -> None:
        nodes = self.proto.node
        self.nodes = {node.name: node for node in nodes}
        self.producers = {name: node for node in nodes for name in node.output}
        self.constants: dict[str, TensorProto] = {
            tensor.name: tensor for tensor in self.proto.initializer
        }
        self.readers: dict[str, list[NodeProto]] = defaultdict(list)
        for node in nodes:
            for name in node.input:
                self.readers[name].append(node)
            if node.op_type == "Constant" and node.attribute[0].HasField("t"):
                self.constants[node.output[0]] = node.attribute[0].t

    def list_routes(self, node: NodeProto, operand: int) -> Iterator[Route]:
        """Yield the way to each constant that an operand is, or is computed from."""
        name = node.input[operand] if operand < len(node.input) else ""
        if name in self.constants:
            yield (operand,)
        elif (source := self.producers.get(name)) and (
            source.op_type in ARITHMETIC | MOVEMENT
        ):
            for index in range(1 if source.op_type in MOVEMENT else len(source.input)):
                for rest in self.list_routes(source, index):
                    yield (operand, *rest)

    def follow(self, node: NodeProto, route: Route) -> TensorProto:
        for operand in route[:-1]:
            node = self.producers[node.input[operand]]
        return self.constants[node.input[route[-1]]]

    def read(self, node: NodeProto, route: Route) -> NDArray[Any]:
        copy = TensorProto()  # Reading external data moves it into the tensor.
        copy.CopyFrom(self.follow(node, route))
        return np.array(numpy_helper.to_array(copy, str(self.folder)))

    def write(self, node: NodeProto, route: Route, array: NDArray[Any]) -> None:
        """Replace a constant, after copying whatever else reads along the route."""
        reader = node
        for operand in route:
            name = reader.input[operand]
            if len(self.readers[name]) > 1:
                reader.input[operand] = name = self.duplicate(name)
                self.index()
            reader = self.producers.get(name, reader)
        tensor = self.follow(node, route)
        tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))

    def duplicate(self, name: str) -> str:
        """Copy an initializer, or the node that gives one value; name the new value."""
        fresh = self.make_name(name)
        if source := self.producers.get(name):
            node = NodeProto()
            node.CopyFrom(source)
            node.name = self.make_name(source.name)
            node.output[0] = fresh
            self.proto.node.insert([*self.nodes].index(source.name), node)
        else:
            self.proto.initializer.append(self.constants[name])
            self.proto.initializer[-1].name = fresh
        return fresh

    def make_name(self, name: str) -> str:
        while name in self.nodes or name in self.producers or name in self.constants:
            name += "_"
        return name
