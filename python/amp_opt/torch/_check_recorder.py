"""Records the ATen ops of an eager run as an FX graph, the one that raises included."""

import builtins
import linecache
import operator
import os
import sys
import traceback
from collections.abc import Iterable, Mapping, Sequence
from types import FrameType
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.weak import WeakIdKeyDictionary

import amp_opt
from amp_opt.torch._archive import Archive, Json
from amp_opt.torch._check_undo import Undo, tensors_in

# Frames, each with the line that it is at, from the innermost outwards.
Stack = Iterable[tuple[FrameType, int]]

_HIDDEN = tuple(os.path.dirname(p.__file__ or "") + os.sep for p in (torch, amp_opt))
_PLAIN = (bool, int, float, str, torch.dtype, torch.device, torch.layout)


def _outline(value: Any) -> Any:
    """Keep the shapes and types of a result, and let its memory go."""
    if isinstance(value, list | tuple):
        return [_outline(each) for each in value]
    if isinstance(value, Tensor):
        return torch.empty(value.size(), dtype=value.dtype, device="meta")
    return value


class Recorder(TorchDispatchMode):  # type: ignore[misc, unused-ignore]
    """While it is active, runs each op and adds it to a graph."""

    supports_higher_order_operators = True

    def __init__(self, undo: Undo) -> None:
        super().__init__()
        self.stack: Stack | None = None
        """Where ops are said to come from, if not from their callers."""
        self._undo = undo
        self._graph = fx.Graph()
        self._outermost = sys._getframe(1)
        self._nodes = WeakIdKeyDictionary()
        self._labels = WeakIdKeyDictionary()
        self._paths = WeakIdKeyDictionary()
        self._inputs: dict[str, Json] = {}
        self._last_refused: tuple[Exception, fx.Node] | None = None

    def label(self, tensor: Tensor, role: str, name: str) -> None:
        self._labels.setdefault(tensor, {"role": role, "name": name})

    def adopt(self, root: nn.Module, prefix: str) -> None:
        """Name the parts of a module, unless it is part of one that is known."""
        if root in self._paths:
            return
        self._undo.keep(root)
        for path, module in root.named_modules(prefix=prefix):
            self._paths.setdefault(module, path)
        for name, tensor in root.named_parameters(prefix):
            self.label(tensor, "parameter", name)
        for name, tensor in root.named_buffers(prefix):
            self.label(tensor, "buffer", name)

    def __torch_dispatch__(
        self,
        op: Any,
        types: Any,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        # What an unrecorded op makes joins the graph as an input, when it is read.
        if not hasattr(op, "_schema"):
            return op(*args, **kwargs)
        names = (each.name for each in op._schema.arguments)
        arguments = {**dict(zip(names, args, strict=False)), **kwargs}
        self._undo.before(op, arguments)
        if any(each.is_nested for each in tensors_in(list(arguments.values()))):
            return op(*args, **kwargs)
        operands = {name: self._operand(value) for name, value in arguments.items()}
        node = self._graph.create_node(
            "call_function", op, (), operands, op.overloadpacket.__name__
        )
        node.meta.update(self._locate())
        try:
            result = op(*args, **kwargs)
        except Exception as error:
            self._forget_refusal()
            self._last_refused = error, node
            raise
        self._undo.after(arguments, result)
        if any(each.is_nested for each in tensors_in(result)):
            self._graph.erase_node(node)
        else:
            self._define(node, result)
        return result

    def _operand(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [self._operand(each) for each in value]
        if not isinstance(value, Tensor):
            plain = value is None or isinstance(value, (*_PLAIN, torch.memory_format))
            return value if plain else type(value).__name__
        node = self._nodes.get(value)
        # An assignment to `.data` changes a tensor without an op.
        if node is None or node.meta["val"].shape != value.size():
            node = self._add_input(value)
        return node

    def _add_input(self, tensor: Tensor) -> fx.Node:
        label = self._labels.get(tensor, {"role": "buffer"})
        name = label.get("name", "tensor")
        node = self._graph.create_node("placeholder", "tensor", name=name)
        # FX respells "input" and "batch['image']", which no op can be called.
        respelled = not name.isidentifier() or hasattr(builtins, name)
        if respelled and name not in self._inputs:
            node.name = name
        self._inputs[node.name] = label
        self._undo.keep(tensor)
        self._define(node, tensor)
        return node

    def _define(self, node: fx.Node, result: Any) -> None:
        node.meta["val"] = _outline(result)
        if isinstance(result, Tensor):
            self._nodes[result] = node
        elif isinstance(result, list | tuple):
            for index, part in enumerate(result):
                select = self._graph.call_function(operator.getitem, (node, index))
                self._define(select, part)

    def _locate(self) -> dict[str, str]:
        """Find the user's innermost line, and the innermost module's path."""
        found: dict[str, str] = {}
        for frame, line in self.stack or traceback.walk_stack(sys._getframe()):
            if frame is self._outermost or len(found) == 2:
                break
            code = frame.f_code
            if code is nn.Module._call_impl.__code__:
                module = frame.f_locals["self"]
                path, kind = self._paths.get(module, ""), type(module).__name__
                found.setdefault("nn_module_stack", f"{path},{path},{kind}")
            elif "stack_trace" not in found and not code.co_filename.startswith(
                (*_HIDDEN, "<frozen", "<eval_with_key>")
            ):
                text = linecache.getline(code.co_filename, line).strip()
                place = f'File "{code.co_filename}", line {line}, in {code.co_name}'
                found["stack_trace"] = f"  {place}\n    {text}\n"
        return found

    def _forget_refusal(self) -> None:
        if self._last_refused:
            self._graph.erase_node(self._last_refused[1])
            self._last_refused = None

    def explains(self, failure: BaseException | None) -> bool:
        """Whether `failure` is an op's, or was raised while handling an op's."""
        while failure is not None and self._last_refused:
            if failure is self._last_refused[0]:
                return True
            failure = failure.__context__
        return False

    def finish(self, failure: Exception | None) -> Archive:
        """Return the graph, without any op whose failure the model got over."""
        if not self.explains(failure):
            self._forget_refusal()
        ends = [n for n in self._graph.nodes if not n.users]
        self._graph.output([n for n in ends if isinstance(n.meta.get("val"), Tensor)])
        return Archive(self._graph, inputs=self._inputs)
