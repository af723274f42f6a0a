"""Reads other libraries' arrays through DLPack, whose structures are a fixed ABI."""

import ctypes
import math
from ctypes import POINTER, c_char_p, c_int, c_int32, c_int64, c_void_p, py_object
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

CPU, CUDA, CUDA_PINNED, CUDA_MANAGED = 1, 2, 3, 13
LEGACY_STREAM = 1
# A capsule keeps the address of its name.
NAMES = {False: b"dltensor", True: b"dltensor_versioned"}

_TYPES = {
    (6, 8): "bool",
    (4, 16): "bf16",
    **{(0, bits): f"i{bits}" for bits in (8, 16, 32, 64)},
    **{(1, bits): f"u{bits}" for bits in (8, 16, 32, 64)},
    **{(2, bits): f"f{bits}" for bits in (16, 32, 64)},
}


@runtime_checkable
class SupportsDLPack(Protocol):
    def __dlpack__(self) -> Any: ...
    def __dlpack_device__(self) -> tuple[Any, int]: ...


class _Array(ctypes.Structure):
    _fields_ = [
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("rank", c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", ctypes.c_uint64),
    ]


class _Versioned(ctypes.Structure):
    _fields_ = [
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("owner", c_void_p),
        ("deleter", c_void_p),
        ("flags", ctypes.c_uint64),
        ("array", _Array),
    ]


def _bind(name: str, *signature: Any) -> Any:
    """Unlike an attribute of `pythonapi`, its signature is no other module's."""
    return ctypes.PYFUNCTYPE(*signature)((name, ctypes.pythonapi))


_is_valid = _bind("PyCapsule_IsValid", c_int, py_object, c_char_p)
_get_pointer = _bind("PyCapsule_GetPointer", c_void_p, py_object, c_char_p)
new_capsule = _bind("PyCapsule_New", py_object, c_void_p, c_char_p, c_void_p)


@dataclass(frozen=True)
class Borrowed:
    """Another library's array. Its capsule is never consumed, and so keeps it alive."""

    capsule: Any
    address: int
    kind: str
    itemsize: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    """In elements."""

    def is_dense(self) -> bool:
        axes = zip(self.shape, self.strides, _dense_strides(self.shape), strict=True)
        return 0 in self.shape or all(n == 1 or got == want for n, got, want in axes)


def _dense_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def _open(name: str, capsule: Any) -> _Array:
    if _is_valid(capsule, NAMES[False]):
        return _Array.from_address(_get_pointer(capsule, NAMES[False]))
    if _is_valid(capsule, NAMES[True]):
        pack = _Versioned.from_address(_get_pointer(capsule, NAMES[True]))
        if pack.major == 1:
            array: _Array = pack.array
            return array
    raise TypeError(f"the input {name!r} gave no capsule of DLPack 0 or 1")


def _borrow(name: str, value: Any, devices: tuple[int, ...], **stream: int) -> Borrowed:
    try:
        capsule = value.__dlpack__(max_version=(1, 0), **stream)
    except TypeError:
        # The keyword is newer than the protocol.
        capsule = value.__dlpack__(**stream)
    array = _open(name, capsule)
    if array.device_type not in devices:
        raise ValueError(f"the input {name!r} is not on the device that it names")
    kind = _TYPES.get((array.code, array.bits))
    if kind is None or array.lanes != 1:
        raise TypeError(
            f"the input {name!r} must hold booleans, integers or floats of 16 to 64 "
            f"bits, not DLPack's type {array.code} of {array.lanes}x{array.bits} bits"
        )
    shape = tuple(array.shape[: array.rank])
    strides = array.strides[: array.rank] if array.strides else _dense_strides(shape)
    address = (array.data or 0) + array.byte_offset
    return Borrowed(capsule, address, kind, array.bits // 8, shape, tuple(strides))


def get_device(value: object) -> tuple[int, int] | None:
    """DLPack's type and number of the device. None unless the value says."""
    if isinstance(value, np.ndarray) or not isinstance(value, SupportsDLPack):
        return None
    try:
        kind, number = value.__dlpack_device__()
    except (BufferError, RuntimeError, ValueError):
        # As for an array that is spread over devices. NumPy may still take it.
        return None
    return int(kind), int(number)


def borrow_from_gpu(name: str, value: object) -> Borrowed:
    """Its producer makes CUDA's legacy default stream wait for its contents."""
    array = _borrow(name, value, (CUDA, CUDA_MANAGED), stream=LEGACY_STREAM)
    if not array.is_dense():
        raise ValueError(
            f"the input {name!r} is on the GPU, so it must be contiguous and "
            f"row-major, but its shape {array.shape} has the strides {array.strides}"
        )
    return array


def widen_bf16(bits: NDArray[Any]) -> NDArray[Any]:
    wide = bits.astype(np.uint32)
    wide <<= 16
    return wide.view(np.float32)


def copy_from_host(name: str, value: object) -> NDArray[Any]:
    """Unlike np.from_dlpack, it takes bf16, which becomes f32."""
    array = _borrow(name, value, (CPU, CUDA_PINNED))
    letter = {"bool": "b", "bf16": "u"}.get(array.kind, array.kind[0])
    dtype = np.dtype(f"{letter}{array.itemsize}")
    copy: NDArray[Any] = np.empty(array.shape, dtype)
    if copy.size:
        first = (ctypes.c_char * array.itemsize).from_address(array.address)
        strides = [stride * array.itemsize for stride in array.strides]
        start = np.frombuffer(memoryview(first), dtype)
        copy[...] = np.lib.stride_tricks.as_strided(start, array.shape, strides)
    return widen_bf16(copy) if array.kind == "bf16" else copy
