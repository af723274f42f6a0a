"""Another library's arrays on the CUDA double.

NumPy makes and reads the capsules, so that it judges amp_opt's idea of DLPack. Only
their address and device are changed here.
"""

import ctypes
import os
from ctypes import byref, c_size_t, c_uint64, c_void_p, py_object
from pathlib import Path
from types import SimpleNamespace

import numpy as np

DOUBLE = Path(os.environ["AMP_BUILD_DIR"], "test/cuda-double")


def find_array(capsule):
    """The address of a capsule's DLTensor."""
    name = ctypes.PYFUNCTYPE(ctypes.c_char_p, py_object)(
        ("PyCapsule_GetName", ctypes.pythonapi)
    )(capsule)
    pack = ctypes.PYFUNCTYPE(c_void_p, py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )(capsule, name)
    return pack + 32 * name.endswith(b"versioned")


class _Head(ctypes.Structure):
    _fields_ = [
        ("data", c_uint64),
        ("device", ctypes.c_int32 * 2),
        ("rank", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape_and_strides", c_void_p * 2),
        ("byte_offset", c_uint64),
    ]


def get_head(capsule):
    return _Head.from_address(find_array(capsule))


class Lent:
    """Has nothing but DLPack. `changes` are made to each capsule's DLTensor."""

    def __init__(self, array, device=(1, 0), **changes):
        self.array, self.device, self.changes = array, device, changes

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, stream=None, **keywords):
        capsule = self.array.__dlpack__(**keywords)
        for field, value in {"device": self.device, **self.changes}.items():
            setattr(get_head(capsule), field, value)
        return capsule


class Unversioned:
    """A producer from before `max_version`."""

    def __init__(self, array):
        self.array, self.__dlpack_device__ = array, array.__dlpack_device__

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


class Gpu:
    """The primary context, and a stream whose work runs only if it is waited for."""

    def __init__(self):
        self._driver = ctypes.CDLL(str(DOUBLE / "libcuda.so.1"))
        self._driver.ampDoubleLiveObjects.restype = c_size_t
        self._allocations = []
        context, self.stream, self._event = c_void_p(), c_void_p(), c_void_p()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", byref(context), 0)
        self.call("cuCtxPushCurrent_v2", context)
        self.call("cuStreamCreate", byref(self.stream), 1)
        self.call("cuEventCreate", byref(self._event), 2)

    def call(self, name, *arguments):
        assert getattr(self._driver, name)(*arguments) == 0, name

    def count_live_objects(self):
        return self._driver.ampDoubleLiveObjects()

    def close(self):
        for address in self._allocations:
            self.call("cuMemFree_v2", address)
        self.call("cuEventDestroy_v2", self._event)
        self.call("cuStreamDestroy_v2", self.stream)
        self.call("cuCtxPopCurrent_v2", None)
        self.call("cuDevicePrimaryCtxRelease_v2", 0)

    def upload(self, array, **changes):
        """The copy is only queued, and lies 16 bytes into its allocation."""
        address, size = c_uint64(), c_size_t(array.nbytes)
        self.call("cuMemAlloc_v2", byref(address), c_size_t(array.nbytes + 16))
        self._allocations.append(address)
        target, source = c_uint64(address.value + 16), c_void_p(array.ctypes.data)
        self.call("cuMemcpyHtoDAsync_v2", target, source, size, self.stream)
        gpu = self

        class OnGpu(Lent):
            def __dlpack__(self, stream=None, **keywords):
                gpu.call("cuEventRecord", gpu._event, gpu.stream)
                gpu.call("cuStreamWaitEvent", c_void_p(stream), gpu._event, 0)
                return super().__dlpack__(**keywords)

        place = {"device": (2, 0), "data": address.value, "byte_offset": 16}
        return OnGpu(array, **place | changes)

    def download(self, array):
        """Consume a capsule, as from_dlpack does."""
        copy = np.zeros(1 << 12, np.uint8)

        def move_to_host(max_version=None, **_):
            keywords = {"stream": self.stream.value}
            if not isinstance(array, Unversioned):
                keywords["max_version"] = max_version
            capsule = array.__dlpack__(**keywords)
            head = get_head(capsule)
            assert tuple(head.device) == array.__dlpack_device__() == (2, 0)
            shape = ctypes.cast(head.shape_and_strides[0], ctypes.POINTER(c_uint64))
            size = c_size_t(int(np.prod(shape[: head.rank])) * head.bits // 8)
            assert size.value <= copy.nbytes
            target, source = c_void_p(copy.ctypes.data), c_uint64(head.data)
            self.call("cuMemcpyDtoHAsync_v2", target, source, size, self.stream)
            self.call("cuStreamSynchronize", self.stream)
            head.data, head.device = copy.ctypes.data, (1, 0)
            return capsule

        return np.from_dlpack(SimpleNamespace(__dlpack__=move_to_host)).copy()
