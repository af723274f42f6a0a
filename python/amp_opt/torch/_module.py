"""`mixed_precision`: changes a module, in place, to run in mixed precision."""

import functools
from typing import Any, TypeVar

import torch
from torch import fx, nn
from torch.nn.parallel import DistributedDataParallel

from amp_opt.torch import _backend, _internals, _methods, _mode, _summary
from amp_opt.torch._repair import LOW
from amp_opt.torch._settings import read_settings, repeatable

Model = TypeVar("Model", bound=nn.Module)
_STATISTICS = ("running_mean", "running_var")
# The attribute of a class of ours that has its base, and the keywords that made it.
_ORIGIN = "_amp_opt_origin"


def _low_state(model: nn.Module) -> tuple[list[torch.Tensor], list[torch.Tensor]]:
    """Return the low parameters, and the low running statistics of norms."""
    buffers = model.named_buffers()
    statistics = (b for name, b in buffers if name.rpartition(".")[2] in _STATISTICS)
    return (
        [each for each in model.parameters() if each.dtype in LOW],
        [each for each in statistics if each.dtype in LOW],
    )


def _restore_f32(model: nn.Module) -> None:
    parameters, statistics = _low_state(model)
    types = {each.dtype for each in (*parameters, *statistics)}
    # Through `data`, since an optimizer may hold the parameters already.
    for tensor in (*parameters, *statistics):
        gradient, tensor.grad = tensor.grad, None
        tensor.data = tensor.data.float()
        if gradient is not None:
            tensor.grad = gradient.float()
    if types:
        _summary.restored(type(model).__name__, len(parameters), len(statistics), types)


def _repair_recurrent_layers(model: nn.Module) -> None:
    hook = _mode.widen_recurrent_input
    for layer in model.modules():
        is_recurrent = isinstance(layer, nn.RNNBase)
        if is_recurrent and hook not in layer._forward_pre_hooks.values():
            layer.register_forward_pre_hook(hook, with_kwargs=True)


def _make_class(base: type, keywords: dict[str, Any]) -> type:
    """Derive a class whose methods are converted. Its instances share no state."""
    options = dict(keywords)
    compile_ = functools.partial(
        _internals.compile_apart,
        backend=_backend.compile_graph,
        dynamic=options.pop("dynamic"),
        fullgraph=options.pop("fullgraph"),
        options=options,
    )
    members: dict[str, Any] = {
        name: _methods.wrap(name, method, compile_)
        for name, method in _methods.methods_of(base).items()
    }

    def reduce(self: nn.Module, protocol: int) -> Any:
        # Pickle finds a class by its name, which is that of the base.
        return _new, (base, keywords), self.__getstate__()

    def recompile(self: fx.GraphModule) -> Any:
        # It writes a new `forward` into the class that it has.
        self.__class__ = base
        code = self.recompile()
        self.__class__ = _make_class(base, keywords)
        return code

    if issubclass(base, fx.GraphModule):
        members["recompile"] = recompile
    # A class that pickles in its own way, such as GraphModule, comes back plain.
    protocols = ("__reduce__", "__reduce_ex__")
    if all(getattr(base, name) is getattr(object, name) for name in protocols):
        members["__reduce_ex__"] = reduce
    if finished := getattr(base, "cls_to_become", None):
        # A lazy module changes its class when it is first run.
        members["cls_to_become"] = _make_class(finished, keywords)
    members[_ORIGIN] = base, keywords
    members |= {name: getattr(base, name) for name in ("__module__", "__qualname__")}
    return _derive(base, members)


def _derive(base: type, members: dict[str, Any]) -> type:
    """Make a subclass that `__init_subclass__` is not told of.

    It may want arguments, or file the class in a registry under its base's name.
    """
    is_watched = any("__init_subclass__" in vars(each) for each in base.__mro__[:-1])
    first = nn.Module if is_watched else base
    derived: type = type(base)(base.__name__, (first,), members)
    if is_watched:
        derived.__bases__ = (base,)
    return derived


def _new(base: type, keywords: dict[str, Any]) -> Any:
    return object.__new__(_make_class(base, keywords))


def mixed_precision(
    model: Model,
    dtype: str = "f16",
    backend: str = "inductor",
    *,
    dynamic: bool | None = None,
    fullgraph: bool = False,
    **options: Any,
) -> Model:
    """Make `model` run in mixed precision, forward and backward, and return it.

    Its f16 and bf16 parameters become f32, and calls that mix float types are repaired.
    `backend` is "inductor", "eager" or "runtime". `dynamic`, `fullgraph` and `mode`
    are `torch.compile`'s, and the other keywords `amp_opt.convert`'s or Inductor's.
    """
    if not isinstance(model, nn.Module) or isinstance(model, torch.jit.ScriptModule):
        raise TypeError(
            f"mixed_precision needs a torch.nn.Module, not {type(model).__name__}; "
            'a function takes torch.compile(backend="amp_opt")'
        )
    options = repeatable(options) | {"dtype": dtype, "backend": backend}
    read_settings(options)
    target = model
    if isinstance(model, DistributedDataParallel):
        target = model.module
        if _low_state(target)[0]:
            raise ValueError(
                "DistributedDataParallel has made its buckets for low parameters; "
                "call mixed_precision before it"
            )
    if _internals.is_compiled_wrapper(target):
        raise TypeError(
            "mixed_precision compiles the model itself: pass it the module that "
            "torch.compile was given"
        )
    if type(target) in (nn.ModuleDict, nn.ModuleList):
        raise TypeError(
            f"a {type(target).__name__} is never called: pass mixed_precision each of "
            "its modules, or the module that calls them"
        )
    _restore_f32(target)
    _repair_recurrent_layers(target)
    keywords = {**options, "dynamic": dynamic, "fullgraph": fullgraph}
    base, before = vars(type(target)).get(_ORIGIN, (type(target), None))
    if keywords != before:
        target.__class__ = _make_class(base, keywords)
    return model
