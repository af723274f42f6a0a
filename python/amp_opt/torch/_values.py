"""Recomputes the fake values of an edited graph, and decomposes it for Inductor.

Tracing the whole graph again would do both, but takes seconds and loses the tags that
guide the partitioner. Here each distinct call is traced once, and copied into place.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, fx

from amp_opt.torch import _internals
from amp_opt.torch._edits import ResultTypes, inherited
from amp_opt.torch._repair import FLOATS

aten = torch.ops.aten
_SYMBOLS = (torch.SymInt, torch.SymFloat, torch.SymBool)
_VIEWS = (aten.view.default, aten._unsafe_view.default)
_STRIDED = (aten.as_strided.default, aten.as_strided_scatter.default)


def _layout(tensor: Tensor) -> str:
    """Spell a tensor's layout, without the strides that no index multiplies."""
    sizes = map(str, tensor.shape)
    steps = [(n, n != "1" and s) for n, s in zip(sizes, tensor.stride(), strict=True)]
    return f"{steps} {tensor.storage_offset()}"


def _outline(value: Any) -> Any:
    """Return all that a decomposition can know of a value."""
    if isinstance(value, Tensor):
        strided = value.layout is torch.strided
        where = (value.stride(), value.storage_offset()) if strided else value.layout
        return value.dtype, value.device, value.shape, where
    return type(value), value


def _cast(value: Any, dtype: torch.dtype | None) -> Any:
    is_ours = isinstance(value, Tensor) and value.dtype in FLOATS
    return value.to(dtype) if is_ours and dtype else value


def _gives(template: fx.GraphModule, wanted: Sequence[torch.dtype | None]) -> bool:
    results = template.graph.output_node().args[0]
    return all(
        result is None or dtype not in FLOATS or result.meta["val"].dtype == dtype
        for result, dtype in zip(results, wanted, strict=True)
    )


class _Evaluator:
    def __init__(
        self, graph: fx.Graph, table: _internals.Decompositions, types: ResultTypes
    ) -> None:
        self._graph, self._table, self._types = graph, table, types
        self._templates: dict[str, fx.GraphModule] = {}

    def run(self) -> None:
        with _internals.faking(self._graph) as self._mode:
            for node in list(self._graph.nodes):
                if node.op == "get_attr" and "val" not in node.meta:
                    self._fake_constant(node)
                if node.op != "call_function":
                    continue
                try:
                    self._visit(node)
                except Exception as error:
                    error.add_note(f"at {node.format_node()}")
                    raise

    def _fake_constant(self, node: fx.Node) -> None:
        value = operator.attrgetter(node.target)(self._graph.owning_module)
        if isinstance(value, Tensor):
            node.meta["val"] = self._mode.from_tensor(value, static_shapes=True)

    def _visit(self, node: fx.Node) -> None:
        if node.target is operator.getitem:
            whole, index = node.args
            if isinstance(whole, list | tuple):
                # What made the tuple has been decomposed.
                self._replace(node, whole[index])
            elif "val" in whole.meta:
                _internals.set_value(node, whole.meta["val"][index])
        elif _internals.is_operator(node.target) and not self._is_scalar(node):
            if node.target in _VIEWS:
                self._make_viewable(node)
            if node.target in self._table and not _internals.has_new_symbols(node):
                self._decompose(node)
            else:
                self._evaluate(node)

    @staticmethod
    def _is_scalar(node: fx.Node) -> bool:
        return isinstance(node.meta.get("val"), (*_SYMBOLS, int, float))

    @staticmethod
    def _call(node: fx.Node) -> Any:
        args, kwargs = fx.node.map_arg(
            (node.args, node.kwargs), lambda n: n.meta["val"]
        )
        return node.target(*args, **kwargs)

    def _evaluate(self, node: fx.Node) -> None:
        value = self._call(node)
        if _internals.has_new_symbols(node):
            # Later nodes know the sizes by their first symbols.
            old = node.meta["val"]
            if isinstance(old, Tensor):
                value = old.to(value.dtype)
            else:
                value = [o.to(n.dtype) for o, n in zip(old, value, strict=True)]
        _internals.set_value(node, value)

    def _make_viewable(self, view: fx.Node) -> None:
        """Copy an operand whose strides have changed, if it needs it to be viewed."""
        operand = view.args[0]
        if _internals.can_view(operand.meta["val"], self._sizes(view)):
            return
        with self._graph.inserting_before(view):
            dense = {"memory_format": torch.contiguous_format}
            copy = self._graph.call_function(aten.clone.default, (operand,), dense)
        copy.meta = inherited(view)
        view.update_arg(0, copy)
        self._visit(copy)

    @staticmethod
    def _sizes(view: fx.Node) -> Any:
        return fx.node.map_arg(view.args[1], lambda node: node.meta["val"])

    def _template(self, node: fx.Node, operands: list[fx.Node]) -> fx.GraphModule:
        """Return a graph from `operands` to the node's result, in Inductor's ops."""
        values = [each.meta["val"] for each in operands]
        arguments = node.args, node.kwargs
        form = fx.node.map_arg(arguments, lambda each: {"#": operands.index(each)})
        wanted = self._types.get(node.name, ())
        key = repr((node.target, form, [_outline(each) for each in values], wanted))

        def call(*given: Any) -> Any:
            values = dict(zip(operands, given, strict=True))
            args, kwargs = fx.node.map_arg(arguments, values.__getitem__)
            return node.target(*args, **kwargs)

        def call_wide(*given: Any) -> Any:
            results = call(*(_cast(each, torch.float32) for each in given))
            return [_cast(*pair) for pair in zip(results, wanted, strict=True)]

        def trace(function: Callable[..., Any]) -> fx.GraphModule:
            # The tracer tells tensors apart by identity.
            fresh = [v.detach() if isinstance(v, Tensor) else v for v in values]
            return _internals.trace_decomposed(function, fresh, self._table)

        if key not in self._templates:
            template = trace(call)
            # A norm's decomposition need not give the types that its kernel does.
            if len(wanted) > 1 and not _gives(template, wanted):
                template = trace(call_wide)
            self._templates[key] = template
        return self._templates[key]

    def _decompose(self, node: fx.Node) -> None:
        operands = node.all_input_nodes
        template = self._template(node, operands)
        inputs = template.graph.find_nodes(op="placeholder")
        copies = dict(zip(inputs, operands, strict=True))
        with self._graph.inserting_before(node):
            for part in template.graph.nodes:
                if part.op in ("call_function", "get_attr"):
                    copies[part] = self._copy(part, template, copies, node)
        result = fx.node.map_arg(template.graph.output_node().args[0], copies.get)
        if isinstance(result, list | tuple) and not self._has_parts(node):
            (result,) = result
        self._replace(node, result)

    @staticmethod
    def _has_parts(node: fx.Node) -> bool:
        returns = node.target._schema.returns
        return len(returns) != 1 or isinstance(returns[0].type, torch.ListType)

    def _copy(
        self,
        part: fx.Node,
        template: fx.GraphModule,
        copies: dict[fx.Node, fx.Node],
        original: fx.Node,
    ) -> fx.Node:
        if part.op == "get_attr":
            name = f"_{original.name}_{part.target}"
            constant = getattr(template, part.target)
            self._graph.owning_module.register_buffer(name, constant)
            copy = self._graph.get_attr(name)
        else:
            args, kwargs = fx.node.map_arg((part.args, part.kwargs), copies.__getitem__)
            copy = self._graph.call_function(part.target, args, kwargs)
        copy.meta = {**part.meta, **inherited(original)}
        if part.op == "get_attr":
            self._fake_constant(copy)
        elif not self._is_scalar(part):
            # Inductor finds aliases by their storage, so a value cannot be shared.
            self._evaluate(copy)
        return copy

    def _replace(self, node: fx.Node, result: Any) -> None:
        for user in list(node.users):
            swap = lambda each: result if each is node else each  # noqa: E731
            user.args = fx.node.map_arg(user.args, swap)
            user.kwargs = fx.node.map_arg(user.kwargs, swap)
        self._graph.erase_node(node)


def strided_layouts(graph: fx.Graph) -> dict[fx.Node, str]:
    """Return the layout of the operand of each op that reads memory by strides."""
    return {
        node: _layout(node.args[0].meta["val"])
        for target in _STRIDED
        for node in graph.find_nodes(op="call_function", target=target)
    }


def evaluate(
    graph: fx.Graph, table: _internals.Decompositions, types: ResultTypes
) -> None:
    """Give each node its value, after replacing those that `table` decomposes."""
    _Evaluator(graph, table, types).run()
    graph.eliminate_dead_code()
