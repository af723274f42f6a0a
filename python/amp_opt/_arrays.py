"""Arrays by input name, as the native code takes them."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Arrays = Mapping[str, ArrayLike]


def _to_array(name: str, value: ArrayLike) -> NDArray[Any]:
    array = np.asarray(value)
    # NumPy itself has no such type, and f32 holds every value of it.
    if array.dtype.name == "bfloat16":
        array = array.astype(np.float32)
    if array.dtype.kind not in "biuf" or array.dtype.itemsize > 8:
        raise TypeError(
            f"the input {name!r} must hold booleans, integers or floats of up to "
            f"64 bits, not {array.dtype}"
        )
    return np.asarray(array, array.dtype.newbyteorder("="), order="C")


def to_arrays(sample: Arrays) -> dict[str, NDArray[Any]]:
    """Make each value a dense array of numbers, copying only where it is not."""
    if not isinstance(sample, Mapping):
        raise TypeError(
            f"inputs are a dict of arrays by name, not {type(sample).__name__}"
        )
    for name in sample:
        if not isinstance(name, str):
            raise TypeError(f"an input's name must be a str, not {name!r}")
        if "\0" in name:
            raise ValueError(f"an input's name cannot hold a null: {name!r}")
    return {name: _to_array(name, value) for name, value in sample.items()}


def write_archive(path: Path, sample: Arrays) -> None:
    """Write an .npz file. np.savez would refuse an input that is called "file"."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in to_arrays(sample).items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
