"""Carries a user's `.float()` over a graph break, to the graph that reads it."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from amp_opt.torch import _internals

_casts = WeakIdKeyDictionary()


def cast_that_made(value: Any) -> Any:
    """Return the site of the cast, if an earlier graph returned `value` from one."""
    return _casts.get(value) if isinstance(value, Tensor) else None


def remembering(
    compiled: _internals.Compiled, casts: Mapping[int, Any]
) -> _internals.Compiled:
    """Note the results of `compiled` that `casts` has a site for, by position."""
    if not casts:
        return compiled

    def call(*args: Any) -> Any:
        results = compiled(*args)
        for position, site in casts.items():
            _casts[results[position]] = site
        return results

    return _internals.in_place_of(compiled, call)
