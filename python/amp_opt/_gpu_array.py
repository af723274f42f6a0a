"""An output that stayed on the GPU."""

from collections.abc import Callable
from typing import Any, NoReturn

from ._dlpack import CUDA


class GpuArray:
    """A dense row-major array for `torch.from_dlpack` and its kin, or for another run.

    It may outlive its session.
    """

    shape: tuple[int, ...]
    dtype: str
    """One of "bool", "i8" to "i64", "u8" to "u64", "f16", "bf16", "f32" or "f64"."""

    def __init__(
        self, shape: tuple[int, ...], dtype: str, export: Callable[[bool], Any]
    ) -> None:
        self.shape, self.dtype, self._export = shape, dtype, export

    def __dlpack_device__(self) -> tuple[int, int]:
        return CUDA, 0

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """The run has ended, so no stream needs to wait."""
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("a GpuArray can be shared on its GPU, but not copied")
        return self._export(max_version is not None and max_version[0] >= 1)

    def __array__(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise TypeError("a GpuArray is on the GPU; run without gpu_outputs for NumPy")

    def __reduce__(self) -> NoReturn:
        raise TypeError("a GpuArray cannot be copied or pickled")

    def __repr__(self) -> str:
        return f"<amp_opt.GpuArray of {self.dtype} {self.shape}>"
