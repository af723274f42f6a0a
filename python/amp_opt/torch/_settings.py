"""The keywords that `mixed_precision` and the backend's `options` share."""

import dataclasses
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch

from amp_opt._flags import ConvertFlags, require_dtype, to_flags
from amp_opt.torch import _internals

_DTYPES = {"f16": torch.float16, "bf16": torch.bfloat16}
_BACKENDS = ("inductor", "eager", "runtime")
# These name a file's inputs and outputs, or need its weights.
_FOR_FILES = {"outputs", "signature", "input_shapes", "low_io"}
_FOR_FILES |= {"calibrate", "verify", "tolerance"}


@dataclasses.dataclass(frozen=True)
class Settings:
    """How to convert each graph, and what is to run it."""

    dtype: str
    backend: str
    flags: dict[str, Any]
    """The keywords of `amp_opt.convert`, but for `dtype`."""
    inductor: dict[str, Any]

    @property
    def low(self) -> torch.dtype:
        return _DTYPES[self.dtype]


def repeatable(options: Mapping[str, Any]) -> dict[str, Any]:
    """Make lists of iterators, since every graph reads the keywords."""
    return {k: list(v) if isinstance(v, Iterator) else v for k, v in options.items()}


def read_settings(options: Mapping[str, Any], mode: str | None = None) -> Settings:
    """Sort keywords into ours and Inductor's. Raises TypeError or ValueError."""
    rest = repeatable(options)
    dtype, backend = rest.pop("dtype", "f16"), rest.pop("backend", "inductor")
    mode = rest.pop("mode", mode)
    require_dtype(dtype)
    if backend not in _BACKENDS:
        raise ValueError(
            f"backend must be 'inductor', 'eager' or 'runtime', not {backend!r}"
        )
    flags = {k: rest.pop(k) for k in ConvertFlags.__annotations__ if k in rest}
    flags = {k: v for k, v in flags.items() if v is not None}
    if refused := _FOR_FILES & flags.keys():
        raise TypeError(
            f"{min(refused)} applies to files, and not to a graph of torch.compile"
        )
    with tempfile.TemporaryDirectory(prefix="amp-opt-") as scratch:
        to_flags(flags, Path(scratch))
    inductor = _read_inductor(mode, rest)
    if inductor and backend != "inductor":
        given = min(rest, default="mode")
        raise ValueError(f"{given} is for Inductor, but the backend is {backend!r}")
    return Settings(dtype, backend, flags, inductor)


def _read_inductor(mode: str | None, options: Mapping[str, Any]) -> dict[str, Any]:
    if not mode and not options:
        return {}
    try:
        return _internals.inductor_patches(mode, options)
    except RuntimeError as error:
        # Inductor goes on to list its several hundred options.
        said, unknown, _ = str(error).partition(", known options are")
        if not unknown:
            raise ValueError(said) from None
        raise TypeError(
            f"{said.split()[-1]!r} is neither a keyword of amp_opt.convert nor an "
            "option of Inductor"
        ) from None
