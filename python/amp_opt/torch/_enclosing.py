"""Finds an `autocast(enabled=False)` block that is around a graph, and not in it.

After a graph break inside a callee, the caller's block is in neither graph. Only a
block within the model counts. Scripts put `autocast(enabled=args.amp)` around the whole
call, and PyTorch opens disabled blocks too, as when it recomputes a checkpoint.
"""

import inspect
from types import CodeType

import torch.utils.checkpoint

from amp_opt.torch import _internals, _places


def _may_open_block(code: CodeType) -> bool:
    if _places.is_library(code.co_filename):
        return code.co_name == "decorate_autocast"
    return any("autocast" in name for name in code.co_names)


def _enters_model(code: CodeType) -> bool:
    ours = code.co_qualname == "_Entry.run"
    return ours or _internals.enters_compiled_code(code)


def is_autocast_off() -> bool:
    if not _internals.is_inside_autocast() or _internals.is_any_autocast_enabled():
        return False
    frame, seen = inspect.currentframe(), False
    # A checkpoint must choose alike when it runs again, under other frames.
    while frame and frame.f_code.co_filename != torch.utils.checkpoint.__file__:
        if seen and _enters_model(frame.f_code):
            return True
        seen = seen or _may_open_block(frame.f_code)
        frame = frame.f_back
    return False


def guard_autocast_off() -> bool:
    """Return `is_autocast_off()`, and have Dynamo recompile when that changes."""
    off = is_autocast_off()
    _internals.recompile_unless(
        lambda: is_autocast_off() == off,
        f"amp_opt: {'inside' if off else 'outside'} autocast(enabled=False)",
    )
    return off
