"""The `torch.compile` backend "amp_opt"."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import fx

from amp_opt.torch import _crossings, _internals, _mode, _prepare, _summary
from amp_opt.torch._conversion import Conversion, Unconvertible, WideAttention
from amp_opt.torch._eager import compile_eager
from amp_opt.torch._inductor import compile_inductor
from amp_opt.torch._settings import Settings, read_settings


def _compile(
    module: fx.GraphModule,
    inputs: Sequence[Any],
    settings: Settings,
    conversion: Conversion | None,
) -> _internals.Compiled:
    if settings.backend == "inductor":
        return compile_inductor(module, inputs, settings.inductor, conversion)
    return compile_eager(module, inputs, conversion)


def _convert(
    module: fx.GraphModule, inputs: Sequence[Any], settings: Settings
) -> _internals.Compiled:
    conversion = Conversion(module, inputs, settings)
    prepared = conversion.prepared
    casts = prepared.returned_casts()
    while True:
        try:
            compiled = _compile(module, inputs, settings, conversion)
        except WideAttention as wide:
            prepared.keep_wide(wide.sites)
        except Unconvertible as reason:
            _summary.warn(conversion.name, str(reason))
            prepared.keep_wide(set(prepared.lowered))
            for each in _prepare.graphs_in(module):
                _prepare.forget_sites(each.graph)
            return _compile(module, inputs, settings, None)
        else:
            conversion.announce_answer()
            return _crossings.remembering(compiled, casts)


def _is_low_parameter(value: Any) -> bool:
    trains = isinstance(value, torch.nn.Parameter) and value.requires_grad
    return trains and value.dtype in (torch.float16, torch.bfloat16)


def compile_graph(
    module: fx.GraphModule,
    inputs: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
    name: str | None = None,
) -> _internals.Compiled:
    """Compile one of Dynamo's graphs in mixed precision, forward and backward.

    `options` has the keywords of `mixed_precision`, and Inductor's own options.
    """
    settings = read_settings(options or {}, mode)
    if torch.is_grad_enabled() and any(map(_is_low_parameter, inputs)):
        _summary.warn_of_low_parameters()
    with _summary.numbering():
        return _mode.outside_repair(_convert(module, inputs, settings))
