"""Applies the compiler's edits to the FX graph that it was sent."""

import operator
from typing import Any

import torch
from torch import fx
from torch.utils.checkpoint import CheckpointPolicy

from amp_opt.torch._archive import DTYPES, Archive, Json, named_arguments

# The type of each result of a call, by the call's name. None is for what is no tensor.
ResultTypes = dict[str, list[torch.dtype | None]]

CAST = torch.ops.aten._to_copy.default
# What describes a node's own result, and so is not handed on to a node made for it.
_OWN = ("val", "tensor_meta", "unbacked_bindings", "eager_input_vals", "desc")


def inherited(node: fx.Node) -> dict[str, Any]:
    """Return the meta of a node that does a part of `node`'s work."""
    return {key: value for key, value in node.meta.items() if key not in _OWN}


def cast_beside(value: fx.Node, dtype: torch.dtype, neighbour: fx.Node) -> fx.Node:
    """Add a cast at the graph's insertion point, on `neighbour`'s side of the cut."""
    cast = value.graph.call_function(CAST, (value,), {"dtype": dtype})
    if neighbour.op == "call_function":
        cast.meta = inherited(neighbour)
        cast.meta["original_aten"] = CAST
        for key in ("saved_tensor_with_no_vc_check", "has_backward_hook"):
            cast.meta.pop(key, None)
        if "recompute" in cast.meta:
            cast.meta["recompute"] = CheckpointPolicy.PREFER_RECOMPUTE
    return cast


def cast_at_source(value: fx.Node, dtype: torch.dtype) -> fx.Node:
    """Add a cast right after `value`, or after the inputs if it is one of them."""
    place = value.next
    while place.op == "placeholder":
        place = place.next
    with value.graph.inserting_before(place):
        return cast_beside(value, dtype, value)


def set_argument(node: fx.Node, name: str, value: Any) -> None:
    positional = list(named_arguments(node))[: len(node.args)]
    if name in positional:
        node.update_arg(positional.index(name), value)
    else:
        node.update_kwarg(name, value)


def _names(argument: Json) -> list[str]:
    """List the tensors of an archive's argument."""
    if "as_tensor" in argument:
        return [argument["as_tensor"]["name"]]
    if "as_tensors" in argument:
        return [each["name"] for each in argument["as_tensors"]]
    parts = argument.get("as_optional_tensors", ())
    return [name for each in parts for name in _names(each)]


class Editor:
    """Turns `graph`, which `sent` describes, into the graph `patched`."""

    def __init__(self, graph: fx.Graph, sent: Archive, patched: Json) -> None:
        self._graph, self._sent, self._patched = graph, sent, patched
        self._nodes = {node.name: node for node in graph.nodes}
        self._before = {entry["name"]: entry for entry in sent.graph["nodes"]}
        self._kept = {entry["name"] for entry in patched["nodes"]}
        # The casts that the compiler added, by the name of their result.
        self._wanted: dict[str, Json] = {}
        self._made: dict[str, fx.Node] = {}

    def apply(self) -> list[fx.Node]:
        """Return the casts that the compiler removed. Nothing reads them any more."""
        for entry in self._patched["nodes"]:
            if entry["name"] not in self._before:
                arguments = {each["name"]: each["arg"] for each in entry["inputs"]}
                self._wanted[_names(entry["outputs"][0])[0]] = arguments
            elif entry["inputs"] != self._before[entry["name"]]["inputs"]:
                self._edit_call(self._nodes[entry["name"]], entry)
        self._edit_outputs()
        return [self._nodes[name] for name in self._before if name not in self._kept]

    def dtype(self, node: fx.Node) -> torch.dtype:
        """Return the type of a tensor after the edits."""
        if "val" not in node.meta:
            return node.kwargs["dtype"]
        meta = self._patched["tensor_values"].get(node.name)
        return DTYPES[meta["dtype"]] if meta else node.meta["val"].dtype

    def result_types(self) -> ResultTypes:
        """Return the types that the compiler expects of each call's results."""

        def dtype(result: Json) -> torch.dtype | None:
            name = result.get("as_tensor", {}).get("name")
            return name and DTYPES.get(self._patched["tensor_values"][name]["dtype"])

        nodes = (
            entry for entry in self._patched["nodes"] if entry["name"] in self._before
        )
        return {entry["name"]: [*map(dtype, entry["outputs"])] for entry in nodes}

    def _value(self, name: str, reader: fx.Node) -> fx.Node:
        if name in self._made:
            return self._made[name]
        if name in self._wanted:
            arguments = self._wanted[name]
            source = self._value(_names(arguments["self"])[0], reader)
            dtype = DTYPES[arguments["dtype"]["as_scalar_type"]]
            # The outputs and the updates of inputs stand after the backward pass.
            if reader.op == "output" or reader.target is torch.ops.aten.copy_.default:
                value = cast_at_source(source, dtype)
            else:
                with self._graph.inserting_before(reader):
                    value = cast_beside(source, dtype, reader)
        else:
            value, path = self._sent.places[name]
            for index in path:
                value = self._part(value, index)
        self._made[name] = value
        return value

    @staticmethod
    def _part(whole: fx.Node, index: int) -> fx.Node:
        parts = (user for user in whole.users if user.target is operator.getitem)
        return next(part for part in parts if part.args[1] == index)

    def _replace(self, argument: Any, names: list[str], reader: fx.Node) -> Any:
        remaining = iter(names)

        def replace(old: fx.Node) -> fx.Node:
            is_tensor = isinstance(old.meta.get("val"), torch.Tensor)
            if is_tensor or old.name in self._sent.graph["tensor_values"]:
                return self._value(next(remaining), reader)
            return old

        return fx.node.map_arg(argument, replace)

    def _edit_call(self, node: fx.Node, entry: Json) -> None:
        before = {e["name"]: e["arg"] for e in self._before[node.name]["inputs"]}
        current = named_arguments(node)
        for each in entry["inputs"]:
            name, argument = each["name"], each["arg"]
            if argument == before.get(name):
                continue
            if "as_scalar_type" in argument:
                value = DTYPES[argument["as_scalar_type"]]
            else:
                value = self._replace(current[name], _names(argument), node)
            set_argument(node, name, value)

    def _edit_outputs(self) -> None:
        output = self._graph.output_node()
        results = list(output.args[0])
        pairs = zip(self._sent.graph["outputs"], self._patched["outputs"], strict=True)
        for index, (before, after) in enumerate(pairs):
            if before != after:
                results[index] = self._replace(results[index], _names(after), output)
        output.update_arg(0, type(output.args[0])(results))
