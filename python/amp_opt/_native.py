"""The C API of libamp.so (include/amp-c/Session.h), through ctypes."""

import ctypes
import functools
import json
import os
from collections.abc import Mapping
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

OK, BAD_ARGUMENT, SHAPE_ERROR = 0, 2, 3

# NumPy has no bf16, so such arrays are given and returned as f32.
DTYPES: dict[str, np.dtype[Any]] = {
    "bool": np.dtype(bool),
    **{f"{k}{n}": np.dtype(f"{k}{n // 8}") for k in "iu" for n in (8, 16, 32, 64)},
    **{f"f{n}": np.dtype(f"f{n // 8}") for n in (16, 32, 64)},
}
_TYPE_NAMES = {dtype: name.encode() for name, dtype in DTYPES.items()}
DTYPES["bf16"] = DTYPES["f32"]


class _Tensor(ctypes.Structure):
    _fields_ = [
        ("name", c_char_p),
        ("type", c_char_p),
        ("dims", POINTER(c_int64)),
        ("rank", c_size_t),
        ("data", c_void_p),
    ]


class _Reply(ctypes.Structure):
    _fields_ = [
        ("status", c_int),
        ("diagnostics", c_char_p),
        ("json", c_char_p),
        ("outputs", POINTER(_Tensor)),
        ("output_count", c_size_t),
    ]


@dataclass(frozen=True)
class Reply:
    """An AmpReply, copied into Python's memory."""

    status: int
    diagnostics: str
    json: Any
    outputs: dict[str, NDArray[Any]]


@functools.cache
def _load(path: Path) -> ctypes.CDLL:
    # TensorFlow and PyTorch bring their own protobuf, abseil and oneDNN. Loaded
    # locally, the ones that libamp.so links stay out of their sight.
    library = ctypes.CDLL(str(path), os.RTLD_LOCAL)
    reply = POINTER(_Reply)
    signatures: dict[str, tuple[Any, list[Any]]] = {
        "ampSessionOpen": (reply, [c_char_p, c_char_p, POINTER(c_void_p)]),
        "ampSessionRun": (reply, [c_void_p, POINTER(_Tensor), c_size_t]),
        "ampSessionDescribe": (reply, [c_void_p]),
        "ampSessionClose": (None, [c_void_p]),
        "ampReplyFree": (None, [reply]),
    }
    for name, signature in signatures.items():
        function = getattr(library, name)
        function.restype, function.argtypes = signature
    return library


def _copy_out(tensor: _Tensor) -> NDArray[Any]:
    is_bf16 = tensor.type == b"bf16"
    dtype = np.uint16 if is_bf16 else DTYPES[tensor.type.decode()]
    array: NDArray[Any] = np.empty(tensor.dims[: tensor.rank], dtype)
    if array.nbytes:
        ctypes.memmove(array.ctypes.data, tensor.data, array.nbytes)
    if is_bf16:
        array = array.astype(np.uint32)
        array <<= 16
        return array.view(np.float32)
    return array


def _copy_reply(reply: _Reply) -> Reply:
    outputs = reply.outputs[: reply.output_count]
    return Reply(
        reply.status,
        reply.diagnostics.decode(errors="replace").rstrip("\n"),
        json.loads(reply.json or "null"),
        {tensor.name.decode(errors="replace"): _copy_out(tensor) for tensor in outputs},
    )


class NativeSession:
    """An AmpSession in this process. Raises OSError if libamp.so cannot be loaded."""

    def __init__(self, library: Path) -> None:
        self._library = _load(library)
        self._pointer = c_void_p()

    def open(self, path: str, options: Mapping[str, Any]) -> Reply:
        arguments = os.fsencode(path), json.dumps(options).encode(), self._pointer
        return self._take(self._library.ampSessionOpen(*arguments))

    def run(self, arrays: Mapping[str, NDArray[Any]]) -> Reply:
        """Run on dense arrays. Other Python threads go on meanwhile."""
        tensors = (_Tensor * len(arrays))()
        for index, (name, array) in enumerate(arrays.items()):
            dims = (c_int64 * array.ndim)(*array.shape)
            kind = _TYPE_NAMES[array.dtype]
            data = array.ctypes.data
            tensors[index] = _Tensor(name.encode(), kind, dims, array.ndim, data)
        return self._take(
            self._library.ampSessionRun(self._pointer, tensors, len(arrays))
        )

    def describe(self) -> Reply:
        return self._take(self._library.ampSessionDescribe(self._pointer))

    def close(self) -> None:
        pointer, self._pointer = self._pointer, c_void_p()
        self._library.ampSessionClose(pointer)

    def _take(self, pointer: Any) -> Reply:
        try:
            return _copy_reply(pointer.contents)
        finally:
            self._library.ampReplyFree(pointer)
