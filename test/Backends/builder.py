"""Builds a seeded ONNX model and its inputs, a node at a time."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


class Graph:
    """Builds a model in the type `real`, from data that `rounding` can hold."""

    def __init__(self, seed: int, real: Any, rounding: Any) -> None:
        self.random = np.random.default_rng(seed)
        self.real, self.rounding = real, rounding
        self.opset = 23
        self.inputs: dict[str, np.ndarray] = {}
        self.constants: list[TensorProto] = []
        self.nodes: list[onnx.NodeProto] = []
        self.kept: list[str] = []
        self.known: dict[str, np.ndarray] = {}

    def reals(self, values: Any) -> np.ndarray:
        return np.asarray(values, np.float64).astype(self.rounding).astype(self.real)

    def feed(self, array: np.ndarray) -> str:
        name = f"in{len(self.inputs)}"
        self.inputs[name] = array
        return name

    def x(self, *shape: int, scale: float = 1, shift: float = 0) -> str:
        return self.feed(self.reals(self.random.normal(shift, scale, shape)))

    def ints(self, low: int, high: int, *shape: int, dtype: Any = np.int64) -> str:
        return self.feed(self.random.integers(low, high, shape).astype(dtype))

    def weight(self, *shape: int, scale: float = 0.3) -> np.ndarray:
        return self.reals(self.random.normal(0, scale, shape))

    def operand(self, value: Any) -> str:
        """Names pass, floats become reals, and other constants keep their type."""
        if value is None or isinstance(value, str):
            return value or ""
        array = self.reals(value) if isinstance(value, float) else np.asarray(value)
        name = f"const{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def __call__(
        self, op: str, *operands: Any, count: int = 1, **attributes: Any
    ) -> Any:
        name = f"{op}{len(self.nodes)}"
        results = [name] if count == 1 else [f"{name}_{i}" for i in range(count)]
        inputs = [self.operand(each) for each in operands]
        self.nodes.append(helper.make_node(op, inputs, results, name, **attributes))
        return name if count == 1 else results

    def cast(self, value: str, dtype: Any = None) -> str:
        to = helper.np_dtype_to_tensor_dtype(np.dtype(dtype or self.real))
        return self("Cast", value, to=to)

    def keep(self, value: str) -> str:
        """Makes an output of a value that is used too."""
        self.kept.append(value)
        return value

    def expect(self, value: str, array: Any) -> None:
        """States a result. A case that states one states them all."""
        self.known[value] = np.asarray(array)

    def model(self) -> onnx.ModelProto:
        used = {name for node in self.nodes for name in node.input}
        outputs = [n for node in self.nodes for n in node.output if n not in used]
        inputs = [
            helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
            )
            for name, array in self.inputs.items()
        ]
        graph = helper.make_graph(self.nodes, "case", inputs, [], self.constants)
        model = helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=11
        )
        inferred = onnx.shape_inference.infer_shapes(model, True, True, True).graph
        types = {each.name: each for each in [*inferred.value_info, *inputs]}
        model.graph.output.extend(types[name] for name in outputs + self.kept)
        return model
