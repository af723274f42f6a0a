"""The ATen op that a call would have come to, had PyTorch's Python not refused it."""

from collections.abc import Callable, Mapping
from typing import Any

import torch

from amp_opt.torch._check_recorder import Stack

_aten = torch.ops.aten
Locals = Mapping[str, Any]


def _project_for_attention(given: Locals) -> None:
    for name in ("query", "key", "value"):
        weight = given[f"{name[0]}_proj_weight"]
        _aten.linear(given[name], given["in_proj_weight"] if weight is None else weight)


def _project_for_recurrence(given: Locals) -> None:
    _aten.linear(given["input"], given["self"].weight_ih_l0)


# By the name of the function of PyTorch's that holds the test.
_STAND_INS: dict[str, Callable[[Locals], None]] = {
    "multi_head_attention_forward": _project_for_attention,
    "check_input": _project_for_recurrence,
}


def run_stand_in(stack: Stack) -> None:
    """Run ops that fail for the same reason as the call in `stack`, if any is known."""
    for frame, _ in stack:
        if not frame.f_globals.get("__name__", "").startswith("torch.nn."):
            continue
        if stand_in := _STAND_INS.get(frame.f_code.co_name):
            return stand_in(frame.f_locals)
