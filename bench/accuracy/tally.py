"""Counts a model's work from the shapes that it really had in a run."""

import math
from collections.abc import Mapping

from onnx import GraphProto, NodeProto, TensorProto, helper

from bench.accuracy.faithful import LOW_TYPES, walk_graphs
from bench.cache import BenchError

Shapes = Mapping[str, tuple[int, ...]]
Types = Mapping[str, int]

COUNTED = {"MatMul", "Gemm", "Conv"}
UNCOUNTED = {"Attention", "ConvTranspose", "Einsum", "GRU", "LSTM", "RNN"}


def count_node_flops(node: NodeProto, shapes: Shapes) -> int:
    left, right = shapes[node.input[0]], shapes[node.input[1]]
    if node.op_type == "Conv":
        depth = math.prod(right[1:])
    elif any(a.name == "transA" and a.i for a in node.attribute):
        depth = left[0]
    else:
        depth = left[-1]
    return 2 * depth * math.prod(shapes[node.output[0]])


def count_flops(graph: GraphProto, types: Types, shapes: Shapes) -> tuple[int, int]:
    """Return the FLOPs of the low matmuls and convolutions, and of all of them."""
    for scope in walk_graphs(graph):
        unseen = UNCOUNTED if scope is graph else UNCOUNTED | COUNTED
        if missed := unseen & {node.op_type for node in scope.node}:
            raise BenchError(f"cannot count the FLOPs of {min(missed)} in {scope.name}")
    low = total = 0
    for node in graph.node:
        if node.op_type in COUNTED:
            flops = count_node_flops(node, shapes)
            total += flops
            low += flops if types[node.input[0]] in LOW_TYPES else 0
    return low, total


def count_bytes(graph: GraphProto, types: Types, shapes: Shapes) -> int:
    """Add up every tensor that a node computes: casts, integers and outputs too."""
    return sum(
        math.prod(shapes[name]) * helper.tensor_dtype_to_np_dtype(types[name]).itemsize
        for node in graph.node
        if node.op_type != "Constant"
        for name in node.output
        if name in shapes
    )


def count_casts(graph: GraphProto, types: Types) -> int:
    """Count the casts from one of f32, f16 and bf16 to another."""
    floats = {TensorProto.FLOAT, *LOW_TYPES}
    return sum(
        len({types[node.input[0]], types[node.output[0]]} & floats) == 2
        for node in graph.node
        if node.op_type in {"Cast", "CastLike"}
    )
