"""Runs a converted graph op by op, or an inference graph on our own runtime."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

from torch import Tag, fx
from torch.utils.checkpoint import CheckpointPolicy

from amp_opt.torch import _internals, _runtime, _summary
from amp_opt.torch._aliases import is_view
from amp_opt.torch._conversion import Conversion, Unconvertible, WideAttention
from amp_opt.torch._edits import CAST
from amp_opt.torch._metadata import Metadata

# A key of a node's meta, which the casts that are made for the node inherit.
_WRITTEN_OUT = "amp_opt_written_out_backward"


def _is_backward(node: fx.Node) -> bool:
    return _internals.is_backward(node) or _WRITTEN_OUT in node.meta


def _is_read_backward(node: fx.Node) -> bool:
    return any(
        _is_backward(user) or (is_view(user) and _is_read_backward(user))
        for user in node.users
    )


def _limit_recomputation(graph: fx.Graph) -> None:
    """Let only views, widening casts and the user's checkpoints be recomputed.

    The partitioner takes pointwise ops to be free, which they are only when fused.
    """
    for node in graph.nodes:
        if node.op != "call_function" or _internals.is_backward(node):
            continue
        value = node.meta.get("val")
        if "recompute" in node.meta or is_view(node) or not hasattr(value, "dtype"):
            continue
        if _WRITTEN_OUT in node.meta:
            # Or what needs no gradient would move to the forward pass, and be saved.
            if Tag.nondeterministic_seeded not in getattr(node.target, "tags", ()):
                node.meta["recompute"] = CheckpointPolicy.PREFER_RECOMPUTE
        elif node.target is not CAST:
            node.meta["recompute"] = CheckpointPolicy.MUST_SAVE
        elif value.itemsize > node.args[0].meta["val"].itemsize and _is_read_backward(
            node
        ):
            node.meta["recompute"] = CheckpointPolicy.PREFER_RECOMPUTE


def _hand_to_runtime(
    module: fx.GraphModule, conversion: Conversion
) -> _internals.Compiled:
    run = _runtime.compile_for_runtime(
        module,
        conversion.input_entries(module),
        conversion.flags,
        fallback=lambda: _convert_late(module, conversion),
        metadata=Metadata(module.graph, conversion.prepared),
        on_report=conversion.announce,
    )
    boxed: _internals.Compiled = _internals.boxed(run)
    return boxed


def _convert_late(module: fx.GraphModule, conversion: Conversion) -> fx.GraphModule:
    """Convert a copy of a graph that the runtime has refused, maybe when it ran."""
    converted = fx.GraphModule(module, copy.deepcopy(module.graph))
    try:
        conversion.convert(converted.graph, {})
    except (Unconvertible, WideAttention) as reason:
        _summary.warn(conversion.name, str(reason))
        return module
    conversion.announce_answer()
    return converted


def compile_eager(
    module: fx.GraphModule, inputs: Sequence[Any], conversion: Conversion | None
) -> _internals.Compiled:
    """Compile a Dynamo graph, as it stands if there is no `conversion`."""
    to_runtime = conversion is not None and conversion.settings.backend == "runtime"

    def convert(joint: fx.GraphModule) -> None:
        if conversion and _internals.is_outermost(joint.graph):
            conversion.convert(joint.graph, {})

    def partition(joint: fx.GraphModule, joint_inputs: Any, **keywords: Any) -> Any:
        if to_runtime:
            _runtime.warn_of_gradients()
        written_out = _internals.written_out_backward(joint.graph)
        for node in written_out:
            node.meta[_WRITTEN_OUT] = True
        convert(joint)
        _limit_recomputation(joint.graph)
        # What such a backward computes again must not be merged with the forward's.
        with _internals.merging_equal_nodes(not written_out):
            return _internals.partition(joint, joint_inputs, **keywords)

    def compile_inference(forward: fx.GraphModule, values: Any) -> Callable[..., Any]:
        if conversion and to_runtime:
            return _hand_to_runtime(forward, conversion)
        convert(forward)
        compiled: Callable[..., Any] = _internals.run_graph(forward, values)
        return compiled

    return _internals.trace_joint(
        module,
        inputs,
        fw_compiler=_internals.run_graph,
        inference_compiler=compile_inference,
        partition_fn=partition,
    )
