"""Readies a Dynamo graph: notes what the joint graph will not show, and repairs it."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, fx

from amp_opt.torch import (
    _calls,
    _crossings,
    _enclosing,
    _internals,
    _places,
    _repair,
    _summary,
)

# AOTAutograd copies a node's meta["custom"] to the nodes that it traces from it.
_KEY = "amp_opt"
_FUSED_LAYERS = ("_transformer_encoder_layer_fwd", "_native_multi_head_attention")
_CASTS = ("float", "half", "bfloat16", "to", "type", "type_as")


@dataclasses.dataclass
class Site:
    """What is known of a call in the user's program."""

    stack_trace: str
    module: str
    autocast_off: bool
    cast: str | None = None
    """The method, if the call is the user's cast from one float type to another."""


def _value(argument: Any) -> Any:
    return fx.node.map_arg(argument, lambda node: node.meta.get("example_value"))


def _trace(node: fx.Node) -> str:
    return node.meta.get("stack_trace") or ""


def _is_float(argument: Any) -> bool:
    value = _value(argument)
    return isinstance(value, Tensor) and value.is_floating_point()


def _call_name(node: fx.Node) -> str:
    if node.op == "call_method":
        return str(node.target)
    plain = node.op == "call_function" and not _internals.is_operator(node.target)
    return getattr(node.target, "__name__", "") if plain else ""


def _is_float_cast(node: fx.Node) -> bool:
    if node.op != "call_method" or node.target not in _CASTS:
        return False
    if not (_is_float(node) and _is_float(node.args[0])):
        return False
    # `to` also moves a tensor between devices.
    given = _value([*node.args[1:], *node.kwargs.values()])
    return node.target != "to" or any(
        isinstance(each, torch.dtype | Tensor) for each in given
    )


def _module_path(node: fx.Node) -> str:
    stack = list((node.meta.get("nn_module_stack") or {}).values())
    return _places.readable(stack[-1][0]) if stack else ""


def graphs_in(module: fx.GraphModule) -> Iterator[fx.GraphModule]:
    return (each for each in module.modules() if isinstance(each, fx.GraphModule))


def forget_sites(graph: fx.Graph) -> None:
    """Remove our notes, which would keep Inductor from merging equal nodes."""
    for node in graph.nodes:
        if _KEY in (custom := node.meta.get("custom") or {}):
            node.meta["custom"] = {k: v for k, v in custom.items() if k != _KEY}
            if not node.meta["custom"]:
                del node.meta["custom"]


class Prepared:
    """A Dynamo graph that traces without type errors, and its sites by number."""

    def __init__(
        self, module: fx.GraphModule, inputs: Sequence[Any], low: torch.dtype | None
    ) -> None:
        """Change `module` in place. Attention gets operands of type `low`, if any."""
        self.module = module
        self.sites: list[Site] = []
        self.lowered: dict[int, fx.Node] = {}
        """The calls of attention that get low operands, by site."""
        self._low = low
        self._seen: set[fx.GraphModule] = set()
        nodes = (node for each in graphs_in(module) for node in each.graph.nodes)
        values = [node.meta.get("example_value") for node in nodes]
        self._is_mixed = len({each.dtype for each in _repair.floats_in(values)}) > 1
        off = _enclosing.guard_autocast_off()
        ambient = "on" if _internals.is_any_autocast_enabled() else None
        self._visit(module, "off" if off else ambient, inlined=True)
        self._resume_casts(inputs)

    def returned_casts(self) -> dict[int, Site]:
        """Return the user's casts to f32 among the graph's results, by position."""
        found = {}
        results = self.module.graph.output_node().args[0]
        for position, node in enumerate(results if isinstance(results, tuple) else ()):
            number = self.site_number(node) if isinstance(node, fx.Node) else None
            site = None if number is None else self.sites[number]
            if site and site.cast and _value(node).dtype == torch.float32:
                found[position] = site
        return found

    def _resume_casts(self, inputs: Sequence[Any]) -> None:
        placeholders = self.module.graph.find_nodes(op="placeholder")
        for node, value in zip(placeholders, inputs, strict=True):
            if site := _crossings.cast_that_made(value):
                alias = self._follow_with_alias(node, placeholders[-1])
                alias.meta = {"example_value": node.meta["example_value"]}
                self._add_site(alias, site)
                self.module.recompile()

    def _add_site(self, node: fx.Node, site: Site) -> int:
        node.meta["custom"] = {**(node.meta.get("custom") or {}), _KEY: len(self.sites)}
        self.sites.append(site)
        return len(self.sites) - 1

    def site_number(self, node: fx.Node) -> int | None:
        """Return the site that a node of the joint graph was traced from."""
        number: int | None = (node.meta.get("custom") or {}).get(_KEY)
        return number

    def keep_wide(self, sites: set[int]) -> None:
        """Leave those calls of attention as the user wrote them."""
        for site in sites:
            node = self.lowered.pop(site)
            node.target, node.args = _calls.well_typed, (node.args[0], *node.args[2:])
        for each in graphs_in(self.module):
            each.recompile()

    def _visit(
        self, module: fx.GraphModule, autocast: str | None, inlined: bool
    ) -> None:
        if module in self._seen:
            return
        self._seen.add(module)
        blocks = [autocast]
        # The block that `custom_bwd` opens only says that autocast was not in use.
        is_decorated = _internals.is_under_custom_bwd(module.graph)
        for node in list(module.graph.nodes):
            switch = _internals.autocast_switch(node)
            if switch == "exit":
                blocks = blocks[:-1] or [None]
            elif switch == "off" and is_decorated and len(blocks) == 1:
                blocks.append(autocast)
            elif switch:
                blocks.append(switch)
            elif node.op in ("call_function", "call_method", "call_module"):
                wide = _internals.is_under_cast_inputs(_trace(node))
                block = "off" if wide else blocks[-1]
                self._visit_bodies(node, block, inlined)
                self._visit_call(node, block, inlined)
        module.recompile()

    def _visit_bodies(self, node: fx.Node, autocast: str | None, inlined: bool) -> None:
        first = len(self.sites)
        for operand in node.all_input_nodes:
            if operand.op == "get_attr":
                body = getattr(node.graph.owning_module, str(operand.target), None)
                if isinstance(body, fx.GraphModule):
                    reached = inlined and _internals.is_inlined(node.target)
                    self._visit(body, autocast, reached)
                    # A written-out backward has no op-by-op link to its forward.
                    wide = any(site.autocast_off for site in self.sites[first:])
                    if wide and _internals.is_autograd_function(node.target):
                        autocast = "off"

    def _visit_call(self, node: fx.Node, autocast: str | None, inlined: bool) -> None:
        trace = _trace(node)
        site = Site(
            _places.without_our_frames(trace), _module_path(node), autocast == "off"
        )
        number = self._add_site(node, site)
        name = _call_name(node)
        if name in _FUSED_LAYERS:
            _summary.warn_of_fused_layers()
        elif name in _repair.STRICT:
            if autocast != "on":
                self._announce_repair(node, name, site)
            attends = node.target in _calls.ATTENTION
            if attends and self._low and inlined and not site.autocast_off:
                call = self._redirect(node, _calls.low_attention, self._low)
                self.lowered[number] = call
            elif self._is_mixed:
                self._redirect(node, _calls.well_typed)
        elif _is_float_cast(node) and not _places.ends_in(trace, _repair.__file__):
            site.cast = name
            # A cast that changes nothing leaves no node of its own in the joint graph.
            alias = self._follow_with_alias(node, node)
            alias.meta = dict(node.meta)
            # The program may assign it to a module, which takes only a parameter.
            if isinstance(_value(node), torch.nn.Parameter):
                node.graph.output_node().replace_input_with(alias, node)

    def _announce_repair(self, node: fx.Node, name: str, site: Site) -> None:
        def as_written(operand: fx.Node) -> Any:
            trace = _trace(operand)
            widened = operand.target == "to" and _places.ends_in(
                trace, _repair.__file__
            )
            return _value(operand.args[0] if widened else operand)

        if not self._is_mixed:
            return
        args, kwargs = fx.node.map_arg((node.args, node.kwargs), as_written)
        if _repair.common_type(name, args, kwargs):
            operands = _repair.floats_in([*args, *kwargs.values()])
            _summary.repaired(_places.traced_line(site.stack_trace), name, operands)

    @staticmethod
    def _redirect(node: fx.Node, function: Any, *settings: Any) -> fx.Node:
        graph = node.graph
        args = (_calls.name_of(node.target), *settings, *node.args)
        with graph.inserting_after(node):
            call = graph.call_function(function, args, dict(node.kwargs))
        call.meta = node.meta
        node.replace_all_uses_with(call)
        graph.erase_node(node)
        return call

    @staticmethod
    def _follow_with_alias(value: fx.Node, after: fx.Node) -> fx.Node:
        with value.graph.inserting_after(after):
            alias = value.graph.call_function(torch.ops.aten.alias.default, (value,))
        value.replace_all_uses_with(alias, lambda user: user is not alias)
        return alias
