"""Writes an FX graph of ATen nodes as the part of a `.pt2` archive that amp-opt reads.

PyTorch's own serializer wants an ExportedProgram, refuses a graph that is ill-typed,
and takes longer than the conversion.
"""

import json
import math
import operator
import zipfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import fx

Json = dict[str, Any]
# A node's result, or the part of it that a chain of indices selects.
Place = tuple[fx.Node, tuple[int, ...]]

_MODEL = "models/model.json"
_SCALAR_TYPES = {
    **{"uint8": 1, "int8": 2, "int16": 3, "int32": 4, "int64": 5},
    **{"float16": 6, "float32": 7, "float64": 8},
    **{"complex32": 9, "complex64": 10, "complex128": 11, "bool": 12, "bfloat16": 13},
    **{"uint16": 28, "uint32": 34, "uint64": 35},
    **{"float8_e4m3fn": 29, "float8_e5m2": 30, "float8_e4m3fnuz": 31},
    **{"float8_e5m2fnuz": 32, "float8_e8m0fnu": 33},
}
DTYPES = {code: getattr(torch, name) for name, code in _SCALAR_TYPES.items()}
_CODES = {dtype: code for code, dtype in DTYPES.items()}
_STRIDED = 7
_MEMORY_FORMATS = {
    torch.contiguous_format: 1,
    torch.channels_last: 2,
    torch.channels_last_3d: 3,
    torch.preserve_format: 4,
}
_NONE = {"as_none": True}


class _Name(str):
    """A value of the graph. `kind` is "tensor", "int", "float" or "bool"."""

    kind: str


def _kind(value: Any) -> str | None:
    """Say what sort of argument a value is, whether a literal or the graph's own."""
    if isinstance(value, _Name):
        return value.kind
    if isinstance(value, torch.Tensor):
        return "tensor"
    if isinstance(value, bool | torch.SymBool):
        return "bool"
    if isinstance(value, int | torch.SymInt):
        return "int"
    return "float" if isinstance(value, float | torch.SymFloat) else None


def number(value: Any) -> Any:
    """Spell a number for JSON, which has no infinity."""
    if isinstance(value, float) and not math.isfinite(value):
        return "NaN" if math.isnan(value) else "-Infinity" if value < 0 else "Infinity"
    return value


def _scalar(value: Any, kind: str) -> Json:
    if isinstance(value, _Name):
        return {"as_name": value}
    if isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool):
        return {"as_expr": {"expr_str": str(value)}}
    return {f"as_{kind}": number(value)}


def _device(device: torch.device) -> Json:
    return {"type": device.type, "index": device.index}


def _tensor_meta(tensor: torch.Tensor) -> Json:
    return {
        "dtype": _CODES.get(tensor.dtype, 0),
        "sizes": [_scalar(size, "int") for size in tensor.shape],
        "device": _device(tensor.device),
    }


def tensor_names(value: Any) -> list[str]:
    """List the tensors in an argument, in the order that the archive has them."""
    if isinstance(value, _Name):
        return [value] if value.kind == "tensor" else []
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [name for each in value for name in tensor_names(each)]
    return []


def _list_argument(values: Sequence[Any]) -> Json | None:
    kinds = {_kind(each) for each in values}
    if kinds == {"tensor"} and all(isinstance(each, _Name) for each in values):
        return {"as_tensors": [{"name": name} for name in values]}
    if values and all(each is None or _kind(each) == "tensor" for each in values):
        return {"as_optional_tensors": [_argument(each) for each in values]}
    if not kinds <= {"int", "float", "bool"}:
        return None
    kind = "float" if "float" in kinds else "bool" if kinds == {"bool"} else "int"
    if all(isinstance(each, int | float) for each in values):
        return {f"as_{kind}s": [number(each) for each in values]}
    return {f"as_sym_{kind}s": [_scalar(each, kind) for each in values]}


def _argument(value: Any) -> Json:
    kind = _kind(value)
    if value is None:
        return _NONE
    if kind == "tensor" and isinstance(value, _Name):
        return {"as_tensor": {"name": value}}
    if kind and isinstance(value, _Name):
        return {f"as_sym_{kind}": {"as_name": value}}
    if kind and isinstance(value, int | float):
        return _scalar(value, kind)
    if isinstance(value, torch.dtype):
        return {"as_scalar_type": _CODES.get(value, 0)}
    if isinstance(value, torch.device):
        return {"as_device": _device(value)}
    if isinstance(value, torch.memory_format):
        return {"as_memory_format": _MEMORY_FORMATS[value]}
    if value is torch.strided:
        return {"as_layout": _STRIDED}
    if isinstance(value, list | tuple) and (spelled := _list_argument(value)):
        return spelled
    # The compiler need not understand it, but must keep the types of its tensors.
    if names := tensor_names(value):
        return {"as_tensors": [{"name": name} for name in names]}
    return {"as_string": value if isinstance(value, str) else type(value).__name__}


def _target(target: Any) -> str:
    if hasattr(target, "_schema"):
        return f"torch.ops.{target}"
    if isinstance(target, str):
        return target
    name = getattr(target, "__name__", type(target).__name__)
    return f"{getattr(target, '__module__', None) or 'python'}.{name}"


def named_arguments(node: fx.Node) -> dict[str, Any]:
    """Return a call's arguments by the names that the archive gives them."""
    schema = getattr(node.target, "_schema", None)
    names = [each.name for each in schema.arguments] if schema else ["a", "b"]
    names += [f"arg{index}" for index in range(len(names), len(node.args))]
    return {**dict(zip(names, node.args, strict=False)), **node.kwargs}


def plain_metadata(node: fx.Node) -> dict[str, str]:
    """Pass on the entries of `node.meta` that are already the archive's text."""
    keys = ("stack_trace", "nn_module_stack", "torch_fn")
    return {key: node.meta[key] for key in keys if isinstance(node.meta.get(key), str)}


class Archive:
    """The archive of `graph`, whose nodes have their results in `meta["val"]`.

    A value takes the name of its node, and a part of a result that of the first
    `getitem` to select it. Tensors from `get_attr` follow the placeholders as inputs.
    A call with no "val" is taken to have raised, and gets a result of unknown shape.

    `metadata` gives each call's metadata. `inputs` has the `amp_inputs` entries, and
    `stored` the values of inputs that are constants, both by the input node's name.
    """

    def __init__(
        self,
        graph: fx.Graph,
        *,
        metadata: Callable[[fx.Node], dict[str, str]] = plain_metadata,
        inputs: Mapping[str, Json] | None = None,
        stored: Mapping[str, torch.Tensor] | None = None,
    ) -> None:
        self.places: dict[str, Place] = {}
        """Where the graph makes each value that the archive names."""
        self._metadata = metadata
        self._stored = dict(stored or {})
        self._values: dict[fx.Node, Any] = {}
        self.graph: Json = {"inputs": [], "outputs": [], "nodes": []}
        for kind in ("tensor", "sym_int", "sym_float", "sym_bool"):
            self.graph[f"{kind}_values"] = {}
        for node in graph.nodes:
            self._add(node)
        self.model: Json = {
            "schema_version": {"major": 8, "minor": 20},
            "graph_module": {"graph": self.graph},
            "amp_inputs": dict(inputs or {}),
        }
        """The content of `model.json`."""
        if self._stored:
            self.model["graph_module"]["signature"] = self._signature()

    def _add(self, node: fx.Node) -> None:
        if node.op in ("placeholder", "get_attr"):
            value = self._values[node] = self._define(node, self._input_value(node))
            if isinstance(value, _Name):
                self.graph["inputs"].append(_argument(value))
        elif node.op == "output":
            results = self._look_up(node.args[0])
            results = results if isinstance(results, list | tuple) else [results]
            self.graph["outputs"] = [_argument(each) for each in results]
        elif node.target is operator.getitem and isinstance(
            whole := self._look_up(node.args[0]), list
        ):
            self._values[node] = whole[node.args[1]]
        else:
            self._add_call(node)

    def _input_value(self, node: fx.Node) -> Any:
        value = node.meta.get("val", self._stored.get(node.name))
        if value is None and node.op == "get_attr" and node.graph.owning_module:
            return operator.attrgetter(node.target)(node.graph.owning_module)
        return value

    def _add_call(self, node: fx.Node) -> None:
        arguments = {k: self._look_up(v) for k, v in named_arguments(node).items()}
        schema = getattr(node.target, "_schema", None)
        if "val" in node.meta or (schema and not schema.returns):
            result = self._define(node, node.meta.get("val"))
        else:
            result = self._define_failed(node, tensor_names(arguments))
        self._values[node] = result
        one_list = schema is not None and len(schema.returns) == 1
        results = result if isinstance(result, list) and not one_list else [result]
        self.graph["nodes"].append(
            {
                "target": _target(node.target),
                "name": node.name,
                "inputs": [
                    {"name": name, "arg": _argument(value)}
                    for name, value in arguments.items()
                ],
                "outputs": [_argument(each) for each in results],
                "metadata": self._metadata(node),
            }
        )

    def _look_up(self, argument: Any) -> Any:
        return fx.node.map_arg(argument, self._values.__getitem__)

    def _define(self, node: fx.Node, value: Any, path: tuple[int, ...] = ()) -> Any:
        """Name the parts of a result, and record their types."""
        if isinstance(value, list | tuple):
            return [self._define(node, v, (*path, i)) for i, v in enumerate(value)]
        kind = _kind(value)
        if kind is None:
            return None
        name = self._name(node, path, kind)
        if kind == "tensor":
            self.graph["tensor_values"][name] = _tensor_meta(value)
        else:
            self.graph[f"sym_{kind}_values"][name] = _scalar(value, kind)
        return name

    def _define_failed(self, node: fx.Node, operands: list[str]) -> _Name:
        known = self.graph["tensor_values"]
        guess = known[operands[0]] if operands else _tensor_meta(torch.empty(0))
        name = self._name(node, (), "tensor")
        known[name] = {**guess, "sizes": None}
        return name

    def _name(self, node: fx.Node, path: tuple[int, ...], kind: str) -> _Name:
        text = node.name + "".join(f"__{index}" for index in path)
        if len(path) == 1:
            parts = (u for u in node.users if u.target is operator.getitem)
            text = next((u.name for u in parts if u.args[1] == path[0]), text)
        name = _Name(text)
        name.kind = kind
        self.places[name] = (node, path)
        return name

    def _signature(self) -> Json:
        def specify(argument: Json) -> Json:
            name = argument.get("as_tensor", {}).get("name")
            if name not in self._stored:
                return {"user_input": {"arg": argument}}
            return {"parameter": {"arg": {"name": name}, "parameter_name": name}}

        return {
            "input_specs": [specify(each) for each in self.graph["inputs"]],
            "output_specs": [
                {"user_output": {"arg": a}} for a in self.graph["outputs"]
            ],
        }

    def write(self, path: Path) -> None:
        """Write the archive as a zip of uncompressed entries."""
        config = {}
        write_model(path, self.model)
        with zipfile.ZipFile(path, "a") as archive:
            for index, (name, tensor) in enumerate(self._stored.items()):
                dense = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu")
                dense.copy_(tensor.detach())
                content = dense.view(-1).view(torch.uint8).numpy()
                archive.writestr(f"graph/data/weights/weight_{index}", content.data)
                config[name] = {
                    "path_name": f"weight_{index}",
                    "is_param": True,
                    "use_pickle": False,
                    "tensor_meta": {
                        **_tensor_meta(dense),
                        "requires_grad": False,
                        "strides": [{"as_int": step} for step in dense.stride()],
                        "storage_offset": {"as_int": 0},
                        "layout": _STRIDED,
                    },
                }
            if config:
                listing = json.dumps({"config": config})
                archive.writestr(
                    "graph/data/weights/model_weights_config.json", listing
                )


def write_model(path: Path, model: Json) -> None:
    """Write an archive that stores no weights, from the content of `model.json`."""
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(f"graph/{_MODEL}", json.dumps(model, allow_nan=False))


def read_graph(path: Path) -> Json:
    """Return the graph of an archive that amp-opt has patched."""
    with zipfile.ZipFile(path) as archive:
        name = next(each for each in archive.namelist() if each.endswith(f"/{_MODEL}"))
        graph: Json = json.loads(archive.read(name))["graph_module"]["graph"]
    return graph
