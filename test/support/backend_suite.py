"""The models of ONNX's backend test suite, with the shapes that they really give."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from harness import make_feeds
from onnx import ModelProto, numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as ort_errors
from shape_oracle import expose, key_by_node, list_graphs, list_shaped, observe

DATA = Path(onnx.__file__).parent / "backend/test/data"
CANNOT_RUN = (
    ort_errors.Fail,
    ort_errors.InvalidArgument,
    ort_errors.InvalidGraph,
    ort_errors.NotImplemented,
    ort_errors.RuntimeException,
)
READERS = {
    "tensor_type": (onnx.TensorProto, lambda tensor: tensor),
    "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
    "optional_type": (onnx.OptionalProto, numpy_helper.to_optional),
}


@dataclass
class Case:
    name: str
    model: ModelProto  # Every name in it starts with the case's.
    inputs: dict  # a TensorProto for a tensor, and otherwise a value to feed
    stored: dict  # the shapes of the suite's own outputs


def copy_model(model):
    copy = ModelProto()
    copy.CopyFrom(model)
    return copy


def qualify_names(model, prefix):
    """Give each node a name of its own, and let the graph stand beside others."""
    assert not model.functions
    count = 0
    for graph in list_graphs(model.graph):
        assert not graph.sparse_initializer
        for node in graph.node:
            node.name = f"{prefix}/{node.op_type}#{(count := count + 1)}"
            for names in (node.input, node.output):
                names[:] = [name and f"{prefix}/{name}" for name in names]
        values = [*graph.input, *graph.output, *graph.value_info]
        for named in [*values, *graph.initializer]:
            named.name = f"{prefix}/{named.name}"
        for tensor in (t for value in values for t in list_shaped(value.type)):
            for dim in (dim for dim in tensor.shape.dim if dim.dim_param):
                dim.dim_param = f"{prefix}_{dim.dim_param}"


def list_fed(model):
    weights = {tensor.name for tensor in model.graph.initializer}
    return [value for value in model.graph.input if value.name not in weights]


def read_values(values, pattern):
    found = {}
    for index, value in enumerate(values):
        message, convert = READERS[value.type.WhichOneof("value")]
        data = Path(pattern.format(index)).read_bytes()
        found[value.name] = convert(message.FromString(data))
    return found


def load_case(file):
    light = file.parent.name == "light"
    name = file.stem if light else f"{file.parents[1].name}/{file.parent.name}"
    model = onnx.load(file)
    qualify_names(model, name)
    if light:
        inputs = {n: numpy_helper.from_array(a) for n, a in make_feeds(model).items()}
        stem = f"{file.with_suffix('')}_"
    else:
        stem = f"{file.parent}/test_data_set_0/"
        inputs = read_values(list_fed(model), stem + "input_{}.pb")
    outputs = read_values(model.graph.output, stem + "output_{}.pb")
    stored = {n: t.dims for n, t in outputs.items() if isinstance(t, onnx.TensorProto)}
    return Case(name, model, inputs, stored)


def load_cases():
    files = [*DATA.glob("*/*/model.onnx"), *DATA.glob("light/*.onnx")]
    return [load_case(file) for file in sorted(files)]


def freeze_inputs(model, inputs, chosen):
    """Turn the tensor inputs for which `chosen(tensor)` holds into initializers."""
    for value in list_fed(model):
        tensor = inputs[value.name]
        if isinstance(tensor, onnx.TensorProto) and chosen(tensor):
            model.graph.initializer.append(tensor)
            model.graph.initializer[-1].name = value.name
            if model.ir_version >= 4:  # Until then, initializers had to be inputs.
                model.graph.input.remove(value)


def is_parameter(tensor):
    """Whether it may be a target, axes, pads, scales, indices or the like."""
    integer = tensor.data_type in (tensor.INT32, tensor.INT64)
    return np.prod(tensor.dims) <= 16 and (integer or len(tensor.dims) <= 1)


def observe_case(case):
    """Return the shapes of all values, or None if ONNX Runtime cannot run it."""
    model = copy_model(case.model)
    expose(model)
    freeze_inputs(model, case.inputs, lambda _: True)
    feeds = {value.name: case.inputs[value.name] for value in list_fed(model)}
    try:
        return observe(model, feeds)
    except CANNOT_RUN:
        return None


def get_stored(case):
    return key_by_node(case.model, case.stored)
