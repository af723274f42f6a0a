"""Keeps the aliasing that AOTAutograd recorded true of the converted graph.

A cast copies, and its copy of a view has strides of its own. That matters to outputs
that share memory, which AOTAutograd rebuilds from their strides, to `as_strided`, and
to attention's mask. Those views are taken again, of a cast of the whole tensor.
"""

import operator
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import fx

from amp_opt.torch._archive import named_arguments
from amp_opt.torch._edits import cast_at_source, inherited, set_argument

aten = torch.ops.aten
_STRIDED = (aten.as_strided, aten.as_strided_copy, aten.as_strided_scatter)


def is_view(node: fx.Node) -> bool:
    if node.target is operator.getitem:
        return is_view(node.args[0])
    unsafe = node.target is aten._unsafe_view.default
    return unsafe or bool(getattr(node.target, "is_view", False))


class _Views(NamedTuple):
    """A tensor that owns its memory, and the views that lead from it to another."""

    root: fx.Node
    chain: tuple[fx.Node, ...]


def _views(node: fx.Node) -> _Views:
    chain = []
    while is_view(node):
        chain.append(node)
        node = node.args[0]
    return _Views(node, tuple(reversed(chain)))


def _strided_argument(node: fx.Node) -> str | None:
    """Name the argument whose strides matter to the node, if it has one."""
    packet = getattr(node.target, "overloadpacket", None)
    if packet in _STRIDED:
        return "self"
    # PyTorch pads and slices a mask to align its rows for CUDA's kernels.
    is_attention = getattr(packet, "__name__", "").startswith("_scaled_dot_product")
    return "attn_bias" if is_attention else None


def _tensor_outputs(graph: fx.Graph) -> dict[int, fx.Node]:
    return {
        index: node
        for index, node in enumerate(graph.output_node().args[0])
        if isinstance(node, fx.Node)
        and isinstance(node.meta.get("val", torch.Tensor), torch.Tensor | type)
    }


def stride_over_whole_tensors(graph: fx.Graph) -> None:
    """Give `as_strided` the tensor that its operand is a view of.

    That tensor may become a cast, of which Inductor would compute only the view.
    """
    for node in graph.find_nodes(op="call_function", target=aten.as_strided.default):
        root, chain = _views(node.args[0])
        if not chain or root.op != "call_function":
            continue
        given, view = named_arguments(node), chain[-1].meta["val"]
        offset = given.get("storage_offset")
        offset = view.storage_offset() if offset is None else offset
        if root.meta["val"].dtype == view.dtype and isinstance(offset, int | fx.Node):
            node.args, node.kwargs = (root, given["size"], given["stride"], offset), {}


class Aliases:
    """Make it before the edits, and call `restore` after them."""

    def __init__(self, graph: fx.Graph) -> None:
        self._graph = graph
        self._outputs = {i: _views(n) for i, n in _tensor_outputs(graph).items()}
        self._strided = {
            (node, name): _views(operand)
            for node in graph.nodes
            if (name := _strided_argument(node))
            and (operand := named_arguments(node).get(name))
        }
        self._roots: dict[tuple[fx.Node, torch.dtype], fx.Node] = {}

    def restore(
        self, removed: set[fx.Node], dtype_of: Callable[[fx.Node], torch.dtype]
    ) -> None:
        def rebuild(views: _Views, now: fx.Node, reader: fx.Node) -> fx.Node:
            if _views(now) == views:
                return now
            dtype = dtype_of(now)
            key = views.root, dtype
            if key not in self._roots:
                source = views.root
                while source in removed:
                    source = source.args[0]
                same = source is views.root and dtype_of(source) == dtype
                self._roots[key] = source if same else cast_at_source(source, dtype)
            return self._replay(views.chain, self._roots[key], reader)

        for (node, name), views in self._strided.items():
            set_argument(node, name, rebuild(views, named_arguments(node)[name], node))
        output = self._graph.output_node()
        results = list(output.args[0])
        sharing = Counter(views.root for views in self._outputs.values())
        for index, views in self._outputs.items():
            if sharing[views.root] > 1 or views.root.op == "placeholder":
                results[index] = rebuild(views, results[index], output)
        self._separate(results, sharing)
        output.update_arg(0, type(output.args[0])(results))

    def _replay(
        self, chain: tuple[fx.Node, ...], value: fx.Node, reader: fx.Node
    ) -> fx.Node:
        with self._graph.inserting_before(reader):
            for view in chain:
                args = (value, *view.args[1:])
                value = self._graph.call_function(view.target, args, dict(view.kwargs))
                value.meta = inherited(view)
        return value

    def _separate(self, results: list[fx.Node], sharing: Counter[fx.Node]) -> None:
        """Copy an output that has come to share memory, since its cast is gone."""
        alone = [
            index
            for index, views in self._outputs.items()
            if sharing[views.root] == 1 and views.root.op != "placeholder"
        ]
        owners = Counter(_views(results[index]).root for index in self._outputs)
        for index in alone:
            value = results[index]
            root = _views(value).root
            if owners[root] > 1 or root.op in ("placeholder", "get_attr"):
                owners[root] -= 1
                with self._graph.inserting_before(self._graph.output_node()):
                    copy = self._graph.call_function(aten.clone.default, (value,))
                copy.meta = inherited(self._outputs[index].root)
                results[index] = copy
