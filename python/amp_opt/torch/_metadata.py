"""Says of each node of a joint graph where it came from, in the archive's words."""

import torch
from torch import fx

from amp_opt.torch import _internals
from amp_opt.torch._prepare import Prepared

aten = torch.ops.aten


class Metadata:
    """Call it with a node for that node's metadata."""

    def __init__(self, graph: fx.Graph, prepared: Prepared) -> None:
        self._prepared = prepared
        # Ops that need no gradient repeat the number of the last that did.
        self._forward: dict[int, fx.Node] = {}
        # A cast's mark goes to its copy, or where there is none, to the alias after it.
        self._casts: dict[int | None, str] = {}
        for node in graph.nodes:
            if node.op != "call_function" or _internals.is_backward(node):
                continue
            if "seq_nr" in node.meta:
                self._forward.setdefault(node.meta["seq_nr"], node)
            if node.target in (aten._to_copy.default, aten.alias.default):
                self._casts.setdefault(prepared.site_number(node), node.name)

    def __call__(self, node: fx.Node) -> dict[str, str]:
        metadata = {}
        backward = _internals.is_backward(node)
        if backward:
            origin = self._forward.get(node.meta.get("seq_nr", -1))
            known = origin and not _internals.is_gradient_sum(node)
            metadata["amp_backward"] = origin.name if origin and known else ""
        number = self._prepared.site_number(node)
        if number is None:
            return metadata
        site = self._prepared.sites[number]
        metadata["stack_trace"] = site.stack_trace
        if site.module:
            metadata["nn_module_stack"] = f"{site.module},{site.module},Module"
        if site.autocast_off and not backward:
            metadata["amp_autocast"] = "off"
        if site.cast and self._casts.get(number) == node.name:
            metadata["torch_fn"] = f"{site.cast};{site.cast}"
        return metadata
