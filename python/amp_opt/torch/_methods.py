"""The methods of a model under `mixed_precision`, and which of them are compiled."""

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from types import CodeType
from typing import Any

import torch
from torch import nn

from amp_opt.torch import _internals, _mode, _summary

Method = Callable[..., Any]
_DEEPEST_TENSOR = 4


def methods_of(kind: type) -> dict[str, Method]:
    """Return the methods through which a model may be entered."""
    found = {name: inspect.getattr_static(kind, name) for name in dir(kind)}
    return {
        name: method
        for name, method in found.items()
        if inspect.isfunction(method)
        and not _internals.has_compile_decorator(method)
        and not inspect.isgeneratorfunction(method)
        and not inspect.iscoroutinefunction(method)
        and (
            name in ("forward", "__call__")
            or not (name.startswith("__") or hasattr(nn.Module, name))
        )
    }


def _holds_tensor(value: Any, depth: int = _DEEPEST_TENSOR) -> bool:
    if isinstance(value, torch.Tensor):
        return True
    if not depth or isinstance(value, nn.Module | torch.optim.Optimizer | type):
        return False
    if not isinstance(value, Mapping | list | tuple):
        value = getattr(value, "__dict__", ())
    parts = value.values() if isinstance(value, Mapping) else value
    return any(_holds_tensor(each, depth - 1) for each in parts)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _uses_members(method: Method, model: nn.Module) -> bool:
    members = {*model._modules, *model._parameters, *model._buffers}
    code = getattr(inspect.unwrap(method), "__code__", method.__code__)
    return not members.isdisjoint(_names_in(code))


class _Entry:
    """One method. It always runs under repair, and is compiled if it computes.

    Compiling the rest would trace a training loop's optimizer, or the code that saves
    a model. What they call is compiled in its turn.
    """

    def __init__(
        self, name: str, method: Method, compile_: Callable[[Method], Method]
    ) -> None:
        self._name, self._method, self._compile = name, method, compile_
        self._compiled: Method | None = None
        self._computes = name == "forward"

    def run(self, model: nn.Module, args: Any, kwargs: dict[str, Any]) -> Any:
        watch = _mode.watch
        if not self._computes and self._name != "__call__":
            # A compiled method only calls this one if it has a graph break.
            wanted = watch.is_in_compiled_method or _uses_members(self._method, model)
            # A checkpoint must not run it in eager, and then recompute it compiled.
            wanted = wanted or _internals.has_saved_tensor_hooks()
            self._computes = wanted and _holds_tensor((args, kwargs))
        if self._computes and not self._compiled:
            self._compiled = self._compile(self._method)
        method = self._compiled or self._method
        if _internals.is_transforming():
            # Dynamo would fail, and skip the method in all later calls too.
            method = self._method
        outer = watch.on_eager, watch.is_in_compiled_method
        watch.on_eager = functools.partial(self._note_eager, model)
        watch.is_in_compiled_method = self._computes
        try:
            if _internals.is_mode_on_top(_mode.RepairMode):
                return method(model, *args, **kwargs)
            with _mode.RepairMode():
                return method(model, *args, **kwargs)
        finally:
            watch.on_eager, watch.is_in_compiled_method = outer

    def _note_eager(self, model: nn.Module, line: str) -> None:
        if _internals.is_forced_eager():
            return
        name = f"{type(model).__name__}.{self._name}"
        if _internals.is_transforming():
            why = f"from {line}, under torch.func or forward-mode autograd"
            _summary.warn(name, why, f"{name} transformed")
        elif not self._compiled:
            self._computes = True
            why = f"it proves to compute, at {line}, and is compiled from its next call"
            _summary.warn(name, why, f"{name} first")
        elif _internals.has_reached_recompile_limit():
            why = (
                f"from {line}, since Dynamo has reached its recompile limit; "
                "TORCH_LOGS=recompiles says what changes"
            )
            _summary.warn(name, why, f"{name} limit")
        else:
            why = (
                f"from {line}, which Dynamo does not trace; "
                "TORCH_LOGS=graph_breaks says why"
            )
            _summary.warn(name, why, f"{name} untraced")


def wrap(name: str, method: Method, compile_: Callable[[Method], Method]) -> Method:
    """Return the method that stands in for `method`."""
    entry = _Entry(name, method, compile_)

    @functools.wraps(method)
    def enter(self: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
        # A graph that is being captured takes the method in.
        if (
            torch.compiler.is_compiling()
            or torch.jit.is_tracing()
            or _internals.is_tracing_symbolically()
        ):
            return method(self, *args, **kwargs)
        return _run(entry, self, args, kwargs)

    _internals.never_compile_alone(enter, callees=False)
    return enter


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _run(entry: _Entry, model: nn.Module, args: Any, kwargs: dict[str, Any]) -> Any:
    return entry.run(model, args, kwargs)
