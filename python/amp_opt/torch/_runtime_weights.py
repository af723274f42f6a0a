"""A copy of a weight, which can tell whether the weight still equals it.

`Tensor._version` cannot: it misses writes through `.data`, through NumPy, and those of
batch norm. Comparing the values is exact, but reads every weight on every call. So the
weight's memory is marked copy-on-write, a mark that PyTorch clears as soon as anything
asks for a pointer to write through, and values are compared only after that.
"""

import weakref
from typing import Any

import torch
from torch import Tensor

_BITS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
# A storage gets a new token each time it is marked. Several graphs may watch one.
_tokens: weakref.WeakKeyDictionary[Any, object] = weakref.WeakKeyDictionary()


def _stamp(weight: Tensor) -> object:
    """Return a value that equals an earlier one only if the weight is unchanged."""
    storage = weight.untyped_storage()
    # A CUDA Graph, another process or a NumPy array may write through an old pointer.
    if not weight.is_cpu or storage.is_shared() or not storage.resizable():
        return object()
    if storage not in _tokens or not torch._C._is_cow_tensor(weight):
        try:
            # With the clone gone at once, a write neither copies nor moves the memory.
            torch._lazy_clone(weight.detach())
        except RuntimeError:  # The memory is not from PyTorch's own allocator.
            return object()
        _tokens[storage] = object()
    version = None if weight.is_inference() else weight._version
    place = weight.storage_offset(), weight.shape, weight.stride()
    return _tokens[storage], version, place


class Snapshot:
    def __init__(self, weight: Tensor) -> None:
        self._stamp = _stamp(weight)
        self.value = weight.detach().clone()

    def matches(self, weight: Tensor) -> bool:
        stamp = _stamp(weight)
        if stamp != self._stamp:
            # As bits, so that a NaN equals itself.
            bits = _BITS[weight.element_size()]
            if not torch.equal(weight.detach().view(bits), self.value.view(bits)):
                return False
            self._stamp = stamp
        return True
