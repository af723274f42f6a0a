"""Repairs ill-typed calls as they are made: for Dynamo's tracer, and in eager."""

import threading
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from amp_opt.torch import _internals, _places, _repair, _summary


class _Watch(threading.local):
    on_eager: Callable[[str], None] | None = None
    """Is told the line of each matmul or convolution that runs outside a graph."""
    is_in_compiled_method = False


watch = _Watch()


class RepairMode(TorchFunctionMode):  # type: ignore[misc]
    """Dynamo traces `__torch_function__` for every call, so its usual path is short."""

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if getattr(function, "__name__", None) in _repair.STRICT:
            return _call_strict(function, args, kwargs or {})
        return function(*args, **(kwargs or {}))


def _call_strict(function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    name = function.__name__
    # A custom op may share a name with one of PyTorch's, and mix types on purpose.
    if _internals.is_operator(function):
        return function(*args, **kwargs)
    dtype = _repair.common_type(name, args, kwargs)
    if not torch.compiler.is_dynamo_compiling():
        _note_eager(name, [*args, *kwargs.values()], dtype is not None)
    if dtype is None:
        return function(*args, **kwargs)
    return _repair.call_as(dtype, function, args, kwargs)


def _note_eager(name: str, arguments: list[Any], repaired: bool) -> None:
    if not repaired and name not in _repair.CONTRACTIONS:
        return
    line = _places.running_line()
    if repaired and not _internals.is_any_autocast_enabled():
        _summary.repaired(line, name, _repair.floats_in(arguments))
    if name in _repair.CONTRACTIONS and watch.on_eager:
        watch.on_eager(line)


def widen_recurrent_input(layer: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """A hook for `nn.LSTM` and its kin, which test their input's type in Python."""
    given: Any = args[0] if args else kwargs.get("input")
    data, weight = getattr(given, "data", None), layer._flat_weights[0]
    if not isinstance(data, torch.Tensor) or _internals.is_any_autocast_enabled():
        return None
    if data.dtype not in _repair.LOW or getattr(weight, "dtype", None) != torch.float32:
        return None
    if not torch.compiler.is_dynamo_compiling():
        _summary.repaired(_places.running_line(), type(layer).__name__, [data, weight])
    if args:
        return (given.float(), *args[1:]), kwargs
    return args, {**kwargs, "input": given.float()}


def outside_repair(compiled: _internals.Compiled) -> _internals.Compiled:
    """Spare a compiled graph's ops the mode: they are well typed."""

    def call(*args: Any) -> Any:
        if not _internals.is_mode_on_top(RepairMode):
            return compiled(*args)
        with _internals.without_top_mode():
            return compiled(*args)

    return _internals.in_place_of(compiled, call)


_internals.never_compile_alone(RepairMode.__torch_function__, callees=True)
_internals.never_compile_alone(widen_recurrent_input, callees=True)
