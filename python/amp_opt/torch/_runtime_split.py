"""Splits an inference graph into what our runtime computes and what PyTorch must do.

The runtime takes and returns dense arrays. An output that is a view has to share its
base's memory, and an input that is updated has to be written in place, so those steps
stay with PyTorch, as do assertions and sizes that are outputs.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, fx

from amp_opt.torch import _internals

_aten = torch.ops.aten
_INPUTS = ("placeholder", "get_attr")
# Attention is tagged as random, which it is only if this argument is not 0.
_DROPOUT = "dropout_p"


class Unsupported(Exception):
    """The graph is not for our runtime. The message says why."""


@dataclass(frozen=True)
class Split:
    inner: fx.Graph
    """The runtime's part. Its inputs have the names that they had in the whole."""
    outer: fx.GraphModule
    """Takes the whole graph's inputs, followed by the outputs of `inner`."""
    results: list[Tensor]
    """The outputs of `inner`, as PyTorch traced them."""


def _is_view(node: fx.Node) -> bool:
    if node.target is operator.getitem:
        return _is_view(node.all_input_nodes[0])
    return bool(getattr(node.target, "is_view", False))


def _writes(node: fx.Node) -> bool:
    return hasattr(node.target, "_schema") and bool(node.target._schema.is_mutable)


def _is_tensor(node: fx.Node) -> bool:
    return isinstance(node.meta.get("val"), Tensor)


def _stays_outside(node: fx.Node) -> bool:
    return node.op in _INPUTS or _is_view(node) or _writes(node) or not _is_tensor(node)


def _is_random(node: fx.Node) -> bool:
    if torch.Tag.nondeterministic_seeded not in getattr(node.target, "tags", ()):
        return False
    for index, argument in enumerate(node.target._schema.arguments):
        if argument.name == _DROPOUT:
            given = node.args[index] if index < len(node.args) else None
            return bool(given or node.kwargs.get(_DROPOUT))
    return True


def _refuse_effects(graph: fx.Graph) -> None:
    for node in graph.nodes:
        if _is_random(node):
            raise Unsupported(f"{node.target} draws from PyTorch's random generator")
        if _writes(node) and node.target is not _aten.copy_.default:
            raise Unsupported(f"{node.target} works in place")
        if _internals.is_higher_order(node.target):
            raise Unsupported(f"{node.target} holds a graph of its own")


def _only_restrides(node: fx.Node) -> bool:
    """Whether a node is an `as_strided` that leaves each element where it is.

    Global pooling of a channels-last image ends in one.
    """
    if node.target is not _aten.as_strided.default:
        return False
    before, after = node.all_input_nodes[0].meta["val"], node.meta["val"]

    def outline(tensor: Tensor) -> str:
        axes = zip(tensor.shape, tensor.stride(), strict=True)
        # As text, since comparing symbolic sizes would add guards.
        moving = [(size, step) for size, step in axes if str(size) != "1"]
        return str((tensor.shape, moving, tensor.storage_offset()))

    return outline(before) == outline(after)


def _reach(roots: list[fx.Node], through: Callable[[fx.Node], bool]) -> set[fx.Node]:
    """Find all that `roots` read, going on only from the nodes that pass `through`."""
    found, pending = set(roots), list(roots)
    while pending:
        node = pending.pop()
        if through(node):
            new = [each for each in node.all_input_nodes if each not in found]
            found.update(new)
            pending += new
    return found


def _size_sources(graph: fx.Graph) -> dict[str, tuple[fx.Node, int]]:
    """Map each symbol to an input tensor and an axis of that size."""
    return {
        str(size): (node, axis)
        for node in graph.find_nodes(op="placeholder")
        if _is_tensor(node)
        for axis, size in enumerate(node.meta["val"].shape)
        if isinstance(size, torch.SymInt)
    }


def _inner_graph(module: fx.GraphModule, results: list[fx.Node]) -> fx.Graph:
    needed = _reach(results, lambda node: True)
    # PyTorch passes each dynamic size as an input of its own. Read from a tensor, it
    # is known to equal that tensor's size, and a plan can be compiled for it.
    sources = _size_sources(module.graph)
    sizes = {
        node: source
        for node in module.graph.find_nodes(op="placeholder")
        if node in needed
        and not _is_tensor(node)
        and (source := sources.get(str(node.meta.get("val"))))
    }
    needed = (needed - sizes.keys()) | {tensor for tensor, _ in sizes.values()}
    nodes = [node for node in module.graph.nodes if node in needed]
    graph = fx.Graph(owning_module=module)
    copies: dict[fx.Node, fx.Node] = {}
    for node in nodes:
        if node.op in _INPUTS:
            copies[node] = graph.create_node("placeholder", node.name, name=node.name)
            copies[node].meta = dict(node.meta)
    for node, (tensor, axis) in sizes.items():
        arguments = copies[tensor], axis
        size = _aten.sym_size.int
        copies[node] = graph.create_node("call_function", size, arguments)
        copies[node].meta["val"] = node.meta["val"]
    for node in nodes:
        if _only_restrides(node):
            copies[node] = copies[node.all_input_nodes[0]]
        elif node.op not in _INPUTS:
            copies[node] = graph.node_copy(node, copies.__getitem__)
    graph.output([copies[node] for node in results])
    return graph


def split(module: fx.GraphModule) -> Split:
    """Raises Unsupported for a graph whose effects the runtime would lose."""
    whole = module.graph
    _refuse_effects(whole)
    roots = [
        node
        for node in whole.nodes
        if node.op == "output"
        or (
            node.op == "call_function"
            and (_writes(node) or (not node.users and node.meta.get("val") is None))
            and node.target is not _aten._assert_tensor_metadata.default
        )
    ]
    needed = _reach(roots, _stays_outside)
    results = [n for n in whole.nodes if n in needed and not _stays_outside(n)]

    outer = fx.Graph()
    copies = {
        node: outer.placeholder(node.name)
        for node in [*whole.find_nodes(op="placeholder"), *results]
    }
    for node in whole.nodes:
        if node in needed and node not in copies:
            copies[node] = outer.node_copy(node, copies.__getitem__)
    return Split(
        _inner_graph(module, results),
        fx.GraphModule(module, outer),
        [node.meta["val"] for node in results],
    )
