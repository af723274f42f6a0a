"""Makes the synthetic models: one with many nodes, and one with large weights."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

WIDTH = 16
NODES_PER_BLOCK = 5


def _save(graph: onnx.GraphProto, width: int, last: str, path: Path) -> None:
    for values, name in ((graph.input, "x"), (graph.output, last)):
        values.append(
            helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", width])
        )
    model = helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8
    )
    path.write_bytes(model.SerializeToString())


def _add(graph: onnx.GraphProto, name: str, kind: str, *inputs: str) -> str:
    graph.node.add(name=name, op_type=kind, input=inputs, output=[f"{name}_out"])
    return f"{name}_out"


def write_deep(path: Path, nodes: int, tied: bool) -> None:
    """Write a chain of residual blocks, whose small weights are `tied` or their own."""
    random = np.random.default_rng(0)
    graph, x = onnx.GraphProto(name="deep"), "x"
    gain = np.ones(WIDTH, np.float32)
    graph.initializer.append(numpy_helper.from_array(gain, "gain"))
    for block in range(nodes // NODES_PER_BLOCK):
        at, owner = f"/block{block}", f"/block{0 if tied else block}"
        shapes = {"weight": (WIDTH, WIDTH), "bias": (WIDTH,)} if at == owner else {}
        for name, shape in shapes.items():
            values = random.standard_normal(shape, np.float32) / 4
            graph.initializer.append(numpy_helper.from_array(values, f"{at}/{name}"))
        y = _add(graph, f"{at}/MatMul", "MatMul", x, f"{owner}/weight")
        y = _add(graph, f"{at}/Bias", "Add", y, f"{owner}/bias")
        y = _add(graph, f"{at}/Relu", "Relu", y)
        y = _add(graph, f"{at}/Add", "Add", y, x)
        x = _add(graph, f"{at}/Norm", "LayerNormalization", y, "gain")
    _save(graph, WIDTH, x, path)


def write_heavy(path: Path, size: int) -> None:
    """Write a perceptron with `size` bytes of external data.

    Two of its weights take a gigabyte each, as a language model's embeddings do.
    """
    random = np.random.default_rng(0)
    width, graph, x = 4096, onnx.GraphProto(name="heavy"), "x"
    rows = random.standard_normal((256, width), np.float32) / np.float32(width**0.5)
    location = f"{path.name}.data"
    shapes = [(width, 16 * width), (16 * width, width)] if size > 2 << 30 else []
    with (path.parent / location).open("wb") as data:
        while data.tell() < size:
            name, offset = f"weight{len(graph.initializer)}", data.tell()
            dims = shapes.pop(0) if shapes else (width, width)
            for _ in range(dims[0] * dims[1] // rows.size):
                data.write(rows.tobytes())
            tensor = graph.initializer.add(
                name=name,
                dims=dims,
                data_type=TensorProto.FLOAT,
                data_location=TensorProto.EXTERNAL,
            )
            place = {"location": location, "offset": offset}
            for key, value in (place | {"length": data.tell() - offset}).items():
                tensor.external_data.add(key=key, value=str(value))
            x = _add(graph, f"{name}/MatMul", "MatMul", x, name)
            x = _add(graph, f"{name}/Tanh", "Tanh", x)
    _save(graph, width, x, path)
