"""The functions that stand in for some calls of a Dynamo graph while it is traced.

They look at their operands only then, because the types that Dynamo recorded are wrong
after an ill-typed call. Each takes the name of the function that it stands for, so that
the graph's text, which Inductor hashes, says all that it does.
"""

import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from amp_opt.torch import _repair

ATTENTION = (
    functional.scaled_dot_product_attention,
    functional.multi_head_attention_forward,
)
_functions: dict[str, Callable[..., Any]] = {}


def name_of(target: Any) -> str:
    """Return the name by which these functions know a node's function or method."""
    if isinstance(target, str):
        name = f"method.{target}"
        _functions[name] = lambda self, *a, **k: getattr(self, target)(*a, **k)
    else:
        name = f"{getattr(target, '__module__', None)}.{target.__name__}"
        _functions[name] = target
    return name


def _call_well_typed(
    name: str, function: Callable[..., Any], args: Any, kwargs: Any
) -> Any:
    dtype = _repair.common_type(name.rpartition(".")[2], args, kwargs)
    if dtype is None:
        return function(*args, **kwargs)
    return _repair.call_as(dtype, function, args, kwargs)


def well_typed(name: str, /, *args: Any, **kwargs: Any) -> Any:
    """Make a call, and first make its operands agree if they do not."""
    return _call_well_typed(name, _functions[name], args, kwargs)


def _attend(
    low: torch.dtype,
    /,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    *args: Any,
    **kwargs: Any,
) -> Tensor:
    attend = functional.scaled_dot_product_attention
    device = query.device.type
    if query.dtype == torch.float64:
        return attend(query, key, value, attn_mask, *args, **kwargs)
    traced = query.dtype
    if torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device):
        traced = torch.get_autocast_dtype(device)
        with torch.autocast(device, enabled=False):
            result = _attend(low, query, key, value, attn_mask, *args, **kwargs)
        return result.to(traced)
    if attn_mask is not None and attn_mask.is_floating_point():
        # CUDA's kernels want the query's type. The compiler sees this cast, and keeps
        # the op in f32 if the mask would not survive it.
        attn_mask = attn_mask.to(torch.float32 if device == "cpu" else low)
    operands = (each.to(low) for each in (query, key, value))
    return attend(*operands, attn_mask, *args, **kwargs).to(traced)


def _with_attention(attend: Callable[..., Tensor]) -> Callable[..., Any]:
    """Return `multi_head_attention_forward`, calling `attend` for its attention."""
    original = functional.multi_head_attention_forward
    names = {
        **original.__globals__,
        "scaled_dot_product_attention": attend,
        # Or the tracer's modes would be sent back to the original.
        "has_torch_function": lambda operands: False,
    }
    return FunctionType(original.__code__, names, argdefs=original.__defaults__)


def low_attention(name: str, low: torch.dtype, /, *args: Any, **kwargs: Any) -> Any:
    """Make a call whose attention gets low operands, so that PyTorch picks flash."""
    function: Callable[..., Any] = functools.partial(_attend, low)
    if _functions[name] is functional.multi_head_attention_forward:
        function = _with_attention(function)
    return _call_well_typed(name, function, args, kwargs)
