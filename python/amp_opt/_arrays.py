"""Arrays by input name, as the native code takes them."""

import contextlib
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _dlpack

Arrays = Mapping[str, ArrayLike | _dlpack.SupportsDLPack]


def _ask_for_array(value: object) -> NDArray[Any] | None:
    """Some libraries copy from any device for NumPy, and some refuse."""
    if hasattr(value, "__array__"):
        with contextlib.suppress(TypeError):
            return np.asarray(value)
    return None


def _read(name: str, value: object) -> NDArray[Any]:
    device = _dlpack.get_device(value)
    if device is None:
        return np.asarray(value)
    if (array := _ask_for_array(value)) is not None:
        return array
    if device[0] in (_dlpack.CPU, _dlpack.CUDA_PINNED):
        return _dlpack.copy_from_host(name, value)
    raise ValueError(
        f"the input {name!r} is on a device of DLPack's type {device[0]}; "
        "copy it to the host"
    )


def _to_array(name: str, value: object) -> NDArray[Any]:
    array = _read(name, value)
    # NumPy itself has no such type, and f32 holds every value of it.
    if array.dtype.name == "bfloat16":
        array = array.astype(np.float32)
    if array.dtype.kind not in "biuf" or array.dtype.itemsize > 8:
        raise TypeError(
            f"the input {name!r} must hold booleans, integers or floats of up to "
            f"64 bits, not {array.dtype}"
        )
    return np.asarray(array, array.dtype.newbyteorder("="), order="C")


def _check_names(sample: Arrays) -> None:
    if not isinstance(sample, Mapping):
        raise TypeError(
            f"inputs are a dict of arrays by name, not {type(sample).__name__}"
        )
    for name in sample:
        if not isinstance(name, str):
            raise TypeError(f"an input's name must be a str, not {name!r}")
        if "\0" in name:
            raise ValueError(f"an input's name cannot hold a null: {name!r}")


def to_arrays(sample: Arrays) -> dict[str, NDArray[Any]]:
    """Make each value a dense array of numbers, copying only where it is not."""
    _check_names(sample)
    return {name: _to_array(name, value) for name, value in sample.items()}


def place_arrays(
    sample: Arrays, obstacle: str | None
) -> tuple[dict[str, NDArray[Any]], dict[str, _dlpack.Borrowed]]:
    """Part the arrays on the host from those on the GPU.

    `obstacle` says why the session can take nothing from a GPU, if it cannot.
    """
    _check_names(sample)
    on_host, on_gpu = {}, {}
    for name, value in sample.items():
        kind, number = _dlpack.get_device(value) or (_dlpack.CPU, 0)
        if kind not in (_dlpack.CUDA, _dlpack.CUDA_MANAGED):
            on_host[name] = _to_array(name, value)
            continue
        try:
            if obstacle or number != 0:
                raise ValueError(
                    f"the input {name!r} is on GPU {number}, but "
                    f"{obstacle or 'the session runs on GPU 0'}"
                )
            on_gpu[name] = _dlpack.borrow_from_gpu(name, value)
        except (BufferError, RuntimeError, ValueError):
            if (array := _ask_for_array(value)) is None:
                raise
            on_host[name] = _to_array(name, array)
    return on_host, on_gpu


def write_archive(path: Path, sample: Arrays) -> None:
    """Write an .npz file. np.savez would refuse an input that is called "file"."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in to_arrays(sample).items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
