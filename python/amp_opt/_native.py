"""The C API of libamp.so (include/amp-c/Session.h), through ctypes."""

import ctypes
import functools
import json
import os
import weakref
from collections.abc import Callable, Mapping
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _dlpack
from ._gpu_array import GpuArray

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


class _GpuRun(ctypes.Structure):
    _fields_ = [
        ("inputs", POINTER(_Tensor)),
        ("input_count", c_size_t),
        ("stream", c_void_p),
        ("keep_outputs", c_int),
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
    outputs: dict[str, Any]
    """NumPy's arrays, or GpuArrays."""


@functools.cache
def _load(path: Path) -> ctypes.CDLL:
    # TensorFlow and PyTorch bring their own protobuf, abseil and oneDNN. Loaded
    # locally, the ones that libamp.so links stay out of their sight.
    library = ctypes.CDLL(str(path), os.RTLD_LOCAL)
    reply = POINTER(_Reply)
    signatures: dict[str, tuple[Any, list[Any]]] = {
        "ampSessionOpen": (reply, [c_char_p, c_char_p, POINTER(c_void_p)]),
        "ampSessionRunOnGpu": (
            reply,
            [c_void_p, POINTER(_Tensor), c_size_t, POINTER(_GpuRun)],
        ),
        "ampReplyToDLPack": (c_void_p, [reply, c_size_t, c_int]),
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
    return _dlpack.widen_bf16(array) if is_bf16 else array


def _copy_reply(reply: _Reply, convert: Callable[[int, _Tensor], Any]) -> Reply:
    outputs = enumerate(reply.outputs[: reply.output_count])
    return Reply(
        reply.status,
        reply.diagnostics.decode(errors="replace").rstrip("\n"),
        json.loads(reply.json or "null"),
        {t.name.decode(errors="replace"): convert(index, t) for index, t in outputs},
    )


def _describe(name: str, kind: bytes, shape: tuple[int, ...], data: int) -> _Tensor:
    dims = (c_int64 * len(shape))(*shape)
    return _Tensor(name.encode(), kind, dims, len(shape), data)


class _GpuReply:
    """An AmpReply that lasts as long as any of its outputs on the GPU."""

    def __init__(self, library: ctypes.CDLL, pointer: Any) -> None:
        self._library, self._pointer = library, pointer
        owner = os.getpid()

        def free() -> None:
            # CUDA cannot be called after a fork.
            if os.getpid() == owner:
                library.ampReplyFree(pointer)

        # At exit an array may still be exported, and the process frees it anyway.
        weakref.finalize(self, free).atexit = False

    def wrap(self, index: int, tensor: _Tensor) -> GpuArray:
        export = functools.partial(self._export, index)
        return GpuArray(tuple(tensor.dims[: tensor.rank]), tensor.type.decode(), export)

    def _export(self, index: int, versioned: bool) -> Any:
        pack = self._library.ampReplyToDLPack(self._pointer, index, versioned)
        if not pack:
            raise MemoryError
        free = ctypes.cast(self._library.ampDLPackCapsuleFree, c_void_p)
        return _dlpack.new_capsule(pack, _dlpack.NAMES[versioned], free)


class NativeSession:
    """An AmpSession in this process. Raises OSError if libamp.so cannot be loaded."""

    def __init__(self, library: Path) -> None:
        self._library = _load(library)
        self._pointer = c_void_p()

    def open(self, path: str, options: Mapping[str, Any]) -> Reply:
        arguments = os.fsencode(path), json.dumps(options).encode(), self._pointer
        return self._take(self._library.ampSessionOpen(*arguments))

    def run(
        self,
        on_host: Mapping[str, NDArray[Any]],
        on_gpu: Mapping[str, _dlpack.Borrowed] | None = None,
        gpu_outputs: bool = False,
    ) -> Reply:
        """Run on dense arrays. Other Python threads go on meanwhile."""
        host = (_Tensor * len(on_host))()
        for index, (name, array) in enumerate(on_host.items()):
            kind = _TYPE_NAMES[array.dtype]
            host[index] = _describe(name, kind, array.shape, array.ctypes.data)
        on_gpu = on_gpu or {}
        gpu = (_Tensor * len(on_gpu))()
        for index, (name, lent) in enumerate(on_gpu.items()):
            gpu[index] = _describe(name, lent.kind.encode(), lent.shape, lent.address)
        run = _GpuRun(gpu, len(gpu), _dlpack.LEGACY_STREAM, gpu_outputs)
        pointer = self._library.ampSessionRunOnGpu(self._pointer, host, len(host), run)
        if gpu_outputs:
            return _copy_reply(pointer.contents, _GpuReply(self._library, pointer).wrap)
        return self._take(pointer)

    def describe(self) -> Reply:
        return self._take(self._library.ampSessionDescribe(self._pointer))

    def close(self) -> None:
        pointer, self._pointer = self._pointer, c_void_p()
        self._library.ampSessionClose(pointer)

    def _take(self, pointer: Any) -> Reply:
        try:
            return _copy_reply(pointer.contents, lambda _, tensor: _copy_out(tensor))
        finally:
            self._library.ampReplyFree(pointer)
