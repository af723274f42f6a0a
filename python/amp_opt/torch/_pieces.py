"""Finds the values that pass between the pieces into which DDP splits a graph.

Those inputs are fake, so the guards would not see that a mask from the first piece is
huge. What depends on no parameter, as masks and positions do not, is computed here.
"""

import contextlib
from typing import Any

import torch
from torch import Tensor, fx

from amp_opt.torch import _internals


def _is_computable(node: fx.Node, known: dict[fx.Node, Any]) -> bool:
    if node.op not in ("call_function", "call_method"):
        return False
    # A node without a value switches a mode, and an operator may be a collective.
    if "example_value" not in node.meta or _internals.is_operator(node.target):
        return False
    return all(operand in known for operand in node.all_input_nodes)


def _compute(whole: fx.Graph, wanted: set[str]) -> dict[fx.Node, Any]:
    known: dict[fx.Node, Any] = {}
    for node in whole.nodes:
        if node.op == "placeholder":
            value = _internals.real_input(node)
            if isinstance(value, torch.SymInt):
                known[node] = value.node.hint
            elif type(value) is Tensor and _internals.has_values(value):
                # The graph may write to it.
                known[node] = value.detach().clone()
        elif _is_computable(node, known):
            args, kwargs = fx.node.map_arg((node.args, node.kwargs), known.__getitem__)
            # What fails here fails again, with its proper message, when the graph runs.
            with contextlib.suppress(Exception):
                if node.op == "call_method":
                    known[node] = getattr(args[0], node.target)(*args[1:], **kwargs)
                else:
                    known[node] = node.target(*args, **kwargs)
        wanted.discard(node.name)
        if not wanted:
            break
    return known


def values_from_earlier_pieces(piece: fx.Graph) -> dict[str, Any]:
    """Return those of a piece's inputs that can be computed, by name."""
    whole = _internals.whole_graph()
    wanted = {
        node.name
        for node in piece.find_nodes(op="placeholder")
        if _internals.real_input(node) is None
        and isinstance(value := node.meta.get("example_value"), Tensor)
        and value.is_floating_point()
        and not value.requires_grad
    }
    if whole is None or whole is piece or not wanted:
        return {}
    values = _internals.leaves([node.meta.get("example_value") for node in whole.nodes])
    gpus = {v.device.index for v in values if isinstance(v, Tensor) and v.is_cuda}
    with _internals.really_computing(), torch.random.fork_rng(gpus):
        known = _compute(whole, set(wanted))
    return {node.name: value for node, value in known.items() if node.name in wanted}
