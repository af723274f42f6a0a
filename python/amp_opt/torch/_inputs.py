"""Describes a graph's inputs to the compiler: their roles, and their ranges now."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, fx

from amp_opt.torch import _internals, _pieces, _places
from amp_opt.torch._archive import Json, number


def example_range(tensor: Any) -> Json:
    """Return the entry for a float tensor's finite range and its infinities."""
    if not _internals.has_values(tensor) or tensor.layout is not torch.strided:
        return {}
    if not tensor.is_floating_point() or tensor.itemsize < 2 or not tensor.numel():
        return {}
    with _internals.really_computing():
        ends = [float(end) for end in tensor.aminmax()]
        if not all(map(math.isfinite, ends)):
            finite = tensor[tensor.isfinite()]
            ends = [float(end) for end in finite.aminmax()] if len(finite) else [0, 0]
            ends += [end for end in (-math.inf, math.inf) if (tensor == end).any()]
    return {"example": [number(end) for end in ends]}


def _describe(placeholder: fx.Node, given: Any, computed: Mapping[str, Any]) -> Json:
    real = computed.get(placeholder.name, _internals.real_input(placeholder))
    value = given if real is None else real
    source = _internals.input_source(placeholder)
    entry = {"name": _places.readable(source)} if source else {}
    if isinstance(value, torch.nn.Parameter):
        return {"role": "parameter", **entry}
    role = "buffer" if "._buffers[" in source else "input"
    return {"role": role, **entry, **example_range(value)}


def describe_inputs(graph: fx.Graph, inputs: Sequence[Any]) -> list[Json]:
    """Return the `amp_inputs` entry of each input of a Dynamo graph."""
    placeholders = graph.find_nodes(op="placeholder")
    computed = _pieces.values_from_earlier_pieces(graph)
    pairs = zip(placeholders, inputs, strict=True)
    return [_describe(placeholder, given, computed) for placeholder, given in pairs]


def positions(graph: fx.Graph) -> dict[str, int]:
    """Say which input of the Dynamo graph each input of a joint graph is."""
    found = (
        (node.name, _internals.input_position(node))
        for node in graph.find_nodes(op="placeholder")
    )
    return {name: position for name, position in found if position is not None}


def describe_own_inputs(module: fx.GraphModule) -> dict[str, Json]:
    """Return the entries of a joint graph's gradients and constants, by name."""
    entries: dict[str, Json] = {}
    for node in module.graph.nodes:
        if node.op == "placeholder" and _internals.is_gradient_input(node):
            entries[node.name] = {"role": "gradient"}
        elif node.op == "get_attr":
            value = getattr(module, str(node.target), None)
            if isinstance(value, Tensor):
                entries[node.name] = {"role": "buffer", **example_range(value)}
    return entries
