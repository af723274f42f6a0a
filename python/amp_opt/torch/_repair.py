"""Makes a call's float operands agree, where PyTorch would raise.

This only gets the graph captured: the compiler looks through these casts, and chooses
each op's type. Dynamo traces this file, so it keeps to simple Python.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

CONTRACTIONS = frozenset(
    """linear bilinear matmul __matmul__ __rmatmul__ mm bmm addmm addbmm baddbmm einsum
    tensordot linalg_matmul conv1d conv2d conv3d conv_transpose1d conv_transpose2d
    conv_transpose3d convolution scaled_dot_product_attention
    multi_head_attention_forward lstm gru rnn_tanh rnn_relu lstm_cell gru_cell
    rnn_tanh_cell rnn_relu_cell chain_matmul conv_tbc linear_cross_entropy""".split()  # noqa: SIM905
)
# These cannot widen the tensor that they write to, so the others take its type.
_IN_PLACE = frozenset(
    """addmm_ addbmm_ baddbmm_ addmv_ lerp_ scatter_ scatter_add_ scatter_reduce_
    index_put_ index_add_ index_copy_ index_reduce_ masked_scatter_ put_ __setitem__
    setitem""".split()  # noqa: SIM905
)
_WITH_STATISTICS = frozenset(["batch_norm", "instance_norm"])
_OTHERS = frozenset(
    """mv addmv dot vdot inner linalg_vecdot linalg_multi_dot cross linalg_cross cdist
    layer_norm group_norm prelu lerp scatter scatter_add scatter_reduce index_put
    index_add index_copy index_reduce masked_scatter grid_sample embedding_bag
    binary_cross_entropy cross_entropy nll_loss heaviside complex
    polar addr linalg_solve linalg_lstsq cholesky_solve _sparse_mm _sparse_addmm
    multi_margin_loss quantile nanquantile isclose allclose""".split()  # noqa: SIM905
)
STRICT = CONTRACTIONS | _IN_PLACE | _WITH_STATISTICS | _OTHERS
"""The names of the functions and methods that refuse floats of differing types."""

LOW = (torch.float16, torch.bfloat16)
FLOATS = (*LOW, torch.float32)


def floats_in(values: Sequence[Any]) -> list[Tensor]:
    found = []
    for value in values:
        if isinstance(value, Tensor):
            if value.dtype.is_floating_point:
                found.append(value)
        elif isinstance(value, (list, tuple)):
            found.extend(floats_in(value))
    return found


def common_type(
    name: str, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> torch.dtype | None:
    """Return the type that a call's floats must take, or None if they can stay."""
    types = [each.dtype for each in floats_in([*args, *kwargs.values()])]
    if all(each == types[0] for each in types) or kwargs.get("out") is not None:
        return None
    if not all(each in FLOATS for each in types):
        return None
    if name in ("__setitem__", "setitem"):
        # Assigning to a slice converts; assigning through an index does not.
        index = args[1] if isinstance(args[1], tuple) else (args[1],)
        if not any(isinstance(each, (Tensor, list)) for each in index):
            return None
    if name in _IN_PLACE:
        return types[0]
    if name in _WITH_STATISTICS:
        if all(each == torch.float32 for each in types[1:]):
            return None
        # The running statistics are updated in place too.
        mean = args[1] if len(args) > 1 else kwargs.get("running_mean")
        return torch.float32 if mean is None else mean.dtype
    # Attention takes an f32 mask beside low operands.
    attends = name == "scaled_dot_product_attention"
    if attends and types == [types[0]] * 3 + [torch.float32]:
        return None
    return torch.float32


def _cast(value: Any, dtype: torch.dtype) -> Any:
    if isinstance(value, Tensor):
        differs = value.dtype.is_floating_point and value.dtype != dtype
        return value.to(dtype) if differs else value
    if isinstance(value, (list, tuple)) and floats_in(value):
        return type(value)([_cast(each, dtype) for each in value])
    return value


def call_as(
    dtype: torch.dtype,
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
) -> Any:
    """Call `function` with all its floats in `dtype`."""
    keywords = {key: _cast(value, dtype) for key, value in kwargs.items()}
    return function(*[_cast(value, dtype) for value in args], **keywords)
