"""Compares the sizes that amp-opt infers with those that ONNX Runtime produces."""

import json
import re
import subprocess
import tempfile
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import onnxruntime as ort
from evaluator import walk

PRINTING = [
    "--mlir-print-op-generic",
    "--mlir-print-local-scope",
    "--mlir-elide-elementsattrs-if-larger=1",
    "--mlir-elide-resource-strings-if-larger=1",
]
# The end of an op in the generic form: its result types, and its node's name.
OP_END = re.compile(r'.* : \(.*\) -> (.*?) loc\(.*?"(.*?)"')
# A node's former attributes become constants, which share its name.
NOT_A_NODE = re.compile(r'\s*%\S+ = "amp\.(constant|none)"')


def list_graphs(graph):
    bodies = [a.g for node in walk(graph) for a in node.attribute if a.HasField("g")]
    return [graph, *bodies]


def list_shaped(type_proto):
    """Return the tensor type that a type is or holds, as a list of at most one."""
    kind = type_proto.WhichOneof("value")
    if kind in {"sequence_type", "optional_type"}:
        return list_shaped(getattr(type_proto, kind).elem_type)
    return [type_proto.tensor_type] if kind == "tensor_type" else []


def strip_annotations(model):
    """Leave no shape in the file but those of the model's inputs and constants."""
    for depth, graph in enumerate(list_graphs(model.graph)):
        del graph.value_info[:]
        for value in [*graph.output, *(graph.input if depth else [])]:
            for tensor in list_shaped(value.type):
                tensor.ClearField("shape")


def run_amp_opt(file, *flags):
    """Return the report, and every error, warning or crash as a line of text."""
    command = ["amp-opt", file, *flags, "--report", "-"]
    done = subprocess.run(command, capture_output=True, errors="replace", timeout=900)
    if done.returncode not in (0, 1) or not done.stdout:
        return None, [f"exit status {done.returncode}: {done.stderr[-500:]}"]
    report = json.loads(done.stdout)
    alarms = [
        f"{found['severity']}: {found['message']}"
        for found in report["diagnostics"]
        if found["severity"] != "remark"
    ]
    return report, alarms or ([done.stderr] if done.returncode else [])


def list_alarms(file, *flags):
    return run_amp_opt(file, "--check-only", *flags)[1]


def read_shape(text):
    """Return a type's sizes, with None for a dynamic one; None if it has no rank."""
    if not (match := re.match(r"tensor<((?:(?:\d+|\?)x)*)(?![*\d])", text)):
        return None
    return tuple(None if s == "?" else int(s) for s in match[1].split("x")[:-1])


def infer(file, *flags):
    """Return the shapes of each node's results, by its name, and any alarms."""
    output = file.with_suffix(".mlir")
    _, alarms = run_amp_opt(file, "--amp-check-shapes", "-o", output, *PRINTING, *flags)
    inferred = {}
    for line in [] if alarms else output.read_text(errors="replace").splitlines():
        if not NOT_A_NODE.match(line) and (match := OP_END.match(line)):
            types = re.sub(r'".*?"', "", match[1]).strip("()")
            if types:
                inferred[match[2]] = [read_shape(text) for text in types.split(", ")]
    return inferred, alarms


def list_computing(nodes):
    return [node for node in nodes if node.op_type != "Constant"]


def expose(model):
    """Make an output of every value that the main graph computes."""
    present = {value.name for value in model.graph.output}
    for node in list_computing(model.graph.node):
        for name in node.output:
            if name and name not in present:
                model.graph.output.add(name=name)


def read_profile(file, model):
    """Yield the shape of a value each time that a body's node gave it."""
    graphs = list_graphs(model.graph)[1:]
    nodes = {f"{n.name}_kernel_time": n for graph in graphs for n in graph.node}
    for event in json.loads(Path(file).read_text()):
        if node := nodes.get(event["name"]):
            results = event["args"]["output_type_shape"]  # of tensors alone
            indices = [index for index, name in enumerate(node.output) if name]
            if len(results) == len(indices):
                for index, result in zip(indices, results, strict=True):
                    yield (node.name, index), tuple(*result.values())


def observe(model, feeds, folder=None):
    """Run an exposed model; return the shapes seen, by node name and result index.

    `folder` holds the external data. Values inside bodies come from the profiler.
    """
    options = ort.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.disable_prepacking", "1")
    if folder:
        key = "session.model_external_initializers_file_folder_path"
        options.add_session_config_entry(key, str(folder))
    seen = defaultdict(set)
    with tempfile.TemporaryDirectory() as scratch:
        options.enable_profiling = len(list_graphs(model.graph)) > 1
        options.profile_file_prefix = f"{scratch}/profile"
        session = ort.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
        if feeds:
            shapes = [getattr(v, "shape", None) for v in session.run(None, feeds)]
        else:  # This way takes the element types that NumPy lacks.
            values = session.run_with_ort_values(None, {})
            shapes = [
                v.shape() if v.has_value() and v.is_tensor() else None for v in values
            ]
        if options.enable_profiling:
            for key, shape in read_profile(session.end_profiling(), model):
                seen[key].add(shape)
    names = [value.name for value in session.get_outputs()]
    return seen | key_by_node(model, dict(zip(names, shapes, strict=True)))


def key_by_node(model, shapes):
    return {
        (node.name, index): {tuple(shapes[name])}
        for node in list_computing(model.graph.node)
        for index, name in enumerate(node.output)
        if shapes.get(name) is not None
    }


@dataclass
class Comparison:
    seen: int = 0  # sizes that ONNX Runtime produced
    compared: int = 0  # those of them that amp-opt says are static
    faults: list[str] = field(default_factory=list)


def compare(model, inferred, observed):
    """A rank counts as a claim too, though not as a size."""
    result = Comparison()
    for node in list_computing(model.graph.node):
        if node.name not in inferred:
            result.faults.append(f"{node.op_type} '{node.name}' is not in the MLIR")
    for node in list_computing(walk(model.graph)):
        for index, claim in enumerate(inferred.get(node.name, [])):
            for shape in observed.get((node.name, index), []):
                result.seen += len(shape)
                if claim is None:
                    continue
                result.compared += sum(size is not None for size in claim)
                if len(claim) != len(shape) or any(
                    size not in (None, real)
                    for size, real in zip(claim, shape, strict=True)
                ):
                    result.faults.append(
                        f"result {index} of {node.op_type} '{node.name}' is {shape}, "
                        f"but amp-opt infers {claim}"
                    )
    return result
