"""Carries one graph to the compiler, and its edits back."""

import contextlib
import dataclasses
import functools
import hashlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import fx

import amp_opt
from amp_opt._flags import to_names
from amp_opt._temporary import run_on_file
from amp_opt.torch import _archive, _inputs, _internals, _prepare, _summary, _values
from amp_opt.torch._aliases import Aliases, stride_over_whole_tensors
from amp_opt.torch._archive import Archive, Json
from amp_opt.torch._edits import Editor
from amp_opt.torch._metadata import Metadata
from amp_opt.torch._settings import Settings

# PyTorch picks these for low operands, and they have no f32 form.
_LOW_ONLY_ATTENTION = {
    "_scaled_dot_product_flash_attention",
    "_scaled_dot_product_cudnn_attention",
    "_scaled_dot_product_fused_attention_overrideable",
}


class Unconvertible(Exception):
    """The graph is to run as it was written. `str()` says why."""


class WideAttention(Exception):
    """Some calls of attention stay f32, and must be traced again for f32 kernels."""

    def __init__(self, sites: set[int]) -> None:
        super().__init__("its attention stays f32, and was traced for a low kernel")
        self.sites = sites


@contextlib.contextmanager
def giving_up(why: str) -> Iterator[None]:
    """Take an error as a reason to run the graph as it was written."""
    try:
        yield
    except (WideAttention, _internals.Restart, amp_opt.VersionError):
        raise
    except Exception as error:
        details = "; ".join([str(error), *getattr(error, "__notes__", ())])
        raise Unconvertible(f"{why}: {type(error).__name__}: {details}") from error


@dataclasses.dataclass
class Request:
    """What the compiler is sent, but for the values of this call's inputs."""

    model: Json
    positions: dict[str, int]
    remarks: list[str]


@dataclasses.dataclass
class Answer:
    request: Request
    patched: Json
    report: amp_opt.Report

    def digest(self) -> str:
        """Return a hash that two answers share if they have the same edits."""
        edits = [(node["name"], node["inputs"]) for node in self.patched["nodes"]]
        text = json.dumps([edits, self.patched["outputs"]], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()


class Conversion:
    """The conversion of one Dynamo graph."""

    def __init__(
        self, module: fx.GraphModule, inputs: Sequence[Any], settings: Settings
    ) -> None:
        self.settings = settings
        self.name = _summary.name_next_graph()
        self.flags = {**_summary.number_files(settings.flags), "dtype": settings.dtype}
        self.inputs = _inputs.describe_inputs(module.graph, inputs)
        lowers = not settings.flags.get("repair_only")
        low = settings.low if lowers else None
        self.prepared = _prepare.Prepared(module, inputs, low)
        self.answer: Answer | None = None

    def input_entries(self, module: fx.GraphModule) -> dict[str, Json]:
        """Return the `amp_inputs` of a joint graph."""
        given = self._given(_inputs.positions(module.graph))
        return _inputs.describe_own_inputs(module) | given

    def _given(self, positions: dict[str, int]) -> dict[str, Json]:
        return {name: self.inputs[index] for name, index in positions.items()}

    def ask(self, request: Request) -> Answer:
        """Run the compiler. What is wrong with the options is raised as it is."""
        inputs = request.model["amp_inputs"] | self._given(request.positions)
        try:
            patched, report = self._run(request.model | {"amp_inputs": inputs})
        except amp_opt.MissedError as missed:
            if not missed.report or any(op.flops for op in missed.report.ops):
                raise
            # Graph breaks leave graphs that have no FLOPs to take a share of.
            del self.flags["min_low_share"]
            return self.ask(request)
        except amp_opt.Error as error:
            if self._drop_absent_explanations(error):
                return self.ask(request)
            if self._are_options_at_fault():
                raise
            raise Unconvertible(str(error)) from error
        return Answer(request, patched, report)

    def _run(self, model: Json, **flags: Any) -> tuple[Json, amp_opt.Report]:
        patched: Json = {}

        def convert(source: Path) -> amp_opt.Report:
            result = source.with_name("converted.pt2")
            report = amp_opt.convert(source, result, **self.flags | flags)
            patched.update(_archive.read_graph(result))
            return report

        write = functools.partial(_archive.write_model, model=model)
        return patched, run_on_file(self.name, ".pt2", write, convert)

    def _drop_absent_explanations(self, error: amp_opt.Error) -> bool:
        """Forget the names that `explain` did not find: another graph may have them."""
        asked = to_names("explain", self.flags.get("explain", ()))
        absent = [name for name in asked if f"--explain '{name}'" in str(error)]
        for name in absent:
            _summary.advise(self.name, f"explain: '{name}' is not in this graph")
        self.flags["explain"] = [name for name in asked if name not in absent]
        return bool(absent)

    def _are_options_at_fault(self) -> bool:
        """Whether even a graph that does nothing fails, as for a wrong policy file."""
        graph = fx.Graph()
        value = graph.placeholder("x")
        value.meta["val"] = torch.empty(1, device="meta")
        graph.output([value])
        try:
            unasked = ("report", "save_policy", "explain", "min_low_share")
            self._run(Archive(graph).model, **dict.fromkeys(unasked))
        except amp_opt.Error as error:
            return "signal" not in str(error)
        return False

    def convert(self, graph: fx.Graph, table: _internals.Decompositions) -> None:
        """Convert a joint or an inference graph in place, then decompose by `table`."""
        module = graph.owning_module
        with giving_up("it cannot be described to the compiler"):
            stride_over_whole_tensors(graph)
            inputs = _inputs.describe_own_inputs(module)
            metadata = Metadata(graph, self.prepared)
            sent = Archive(graph, metadata=metadata, inputs=inputs)
        request = Request(sent.model, _inputs.positions(graph), self._remarks(graph))
        answer = self.ask(request)
        with giving_up("its edits do not apply"):
            self._edit(graph, sent, answer.patched, table)
        module.recompile()
        self.answer = answer

    def _edit(
        self,
        graph: fx.Graph,
        sent: Archive,
        patched: Json,
        table: _internals.Decompositions,
    ) -> None:
        types, layouts = _output_types(graph), _values.strided_layouts(graph)
        aliases, editor = Aliases(graph), Editor(graph, sent, patched)
        removed = editor.apply()
        self._require_attention_kernels(graph, editor)
        aliases.restore(set(removed), editor.dtype)
        graph.eliminate_dead_code()
        _prepare.forget_sites(graph)
        _values.evaluate(graph, table, editor.result_types())
        if _output_types(graph) != types:
            raise TypeError("an output has changed its type")
        for node, layout in _values.strided_layouts(graph).items():
            if layouts.get(node, layout) != layout:
                raise TypeError(f"the operand of {node.name} has changed its strides")

    def _require_attention_kernels(self, graph: fx.Graph, editor: Editor) -> None:
        sites = {
            self.prepared.site_number(node)
            for node in graph.nodes
            if getattr(node.target, "__name__", "").split(".")[0] in _LOW_ONLY_ATTENTION
            and editor.dtype(node.args[0]) == torch.float32 != node.meta["val"][0].dtype
        }
        if wide := {site for site in self.prepared.lowered if site in sites}:
            raise WideAttention(wide)
        if sites:
            raise TypeError("an attention kernel that has no f32 form was widened")

    def _remarks(self, graph: fx.Graph) -> list[str]:
        remarks = []
        inputs = graph.find_nodes(op="placeholder")
        trains = any(map(_internals.is_gradient_input, inputs))
        if trains and self.settings.dtype == "f16":
            remarks.append("train with torch.amp.GradScaler, or small gradients vanish")
        opaque = {
            node.target.name()
            for node in graph.nodes
            if _internals.is_higher_order(node.target)
            and any(each.op == "get_attr" for each in node.all_input_nodes)
        }
        if opaque:
            names = " and ".join(sorted(opaque))
            remarks.append(
                f"what is inside {names} keeps its types, and is not counted"
            )
        return remarks

    def announce_answer(self) -> None:
        if self.answer:
            self.announce(self.answer.report, self.answer.request.remarks)

    def announce(self, report: amp_opt.Report, remarks: Sequence[str] = ()) -> None:
        nodes = self.prepared.module.graph.nodes
        values = _internals.leaves([node.meta.get("example_value") for node in nodes])
        devices = {each.device for each in values if isinstance(each, torch.Tensor)}
        _summary.announce(self.name, report, self.settings.dtype, devices, remarks)


def _output_types(graph: fx.Graph) -> list[torch.dtype | None]:
    results = fx.node.map_arg(graph.output_node().args[0], lambda n: n.meta.get("val"))
    return [getattr(each, "dtype", None) for each in results]
