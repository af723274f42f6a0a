"""Runs a model on NumPy arrays, or on other libraries' through DLPack."""

import os
import tempfile
import warnings
import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any, Literal, NoReturn, Self, Unpack, overload

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import Arrays, place_arrays
from ._convert import convert
from ._errors import Error, ShapeError
from ._flags import (
    ConvertFlags,
    StrPath,
    refuse_unknown,
    require,
    to_names,
    to_path,
    to_shapes,
)
from ._gpu_array import GpuArray
from ._handle import Handle
from ._report import Report


@dataclass(frozen=True)
class Port:
    """An input or an output of a model."""

    name: str
    dtype: np.dtype[Any] | None
    """float32 for bf16, which NumPy lacks. None unless it is a tensor of numbers."""
    shape: tuple[int | None, ...] | None
    """None stands for a dynamic size, or for the whole of an unknown shape."""
    has_default: bool = False


def _read_port(json: Mapping[str, Any]) -> Port:
    shape = None if json["shape"] is None else tuple(json["shape"])
    dtype = _native.DTYPES.get(json["type"])
    return Port(json["name"], dtype, shape, json["has_default"])


def _to_switch(keyword: str, value: Any) -> Any:
    return require(keyword, value, bool, "True or False")


def _to_count(keyword: str, value: Any) -> int:
    return int(require(keyword, value, Integral, "a whole number"))


def _to_text(keyword: str, value: Any) -> Any:
    return require(keyword, value, str, "a str")


# The keywords that the C API takes, which therefore need no conversion.
_OPTIONS = {
    "cache_size": _to_count,
    "device": _to_text,
    "exact": _to_switch,
    "input_shapes": to_shapes,
    "interpret": _to_switch,
    "outputs": to_names,
    "signature": _to_text,
    "tf32": _to_switch,
    "threads": _to_count,
}


class Session:
    """A model or a saved plan, read once and compiled for each set of input shapes.

    With `amp=True` the model is converted first, under `convert`'s keywords.
    `threads` defaults to every core. The `cache_size` sets of shapes that were used
    last stay compiled. Any thread may call it, and calls take turns.
    """

    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    report: Report | None
    """The conversion's report, if there was one."""

    def __init__(
        self,
        model: StrPath,
        device: Literal["auto", "cpu", "cuda"] = "auto",
        *,
        amp: bool = False,
        threads: int | None = None,
        interpret: bool = False,
        cache_size: int | None = None,
        **flags: Unpack[ConvertFlags],
    ) -> None:
        refuse_unknown("Session", flags, ConvertFlags)
        self._model = self._loaded = to_path("model", model)
        given = {
            "device": device,
            "threads": threads,
            "interpret": interpret,
            "cache_size": cache_size,
            **flags,
        }
        given = {keyword: v for keyword, v in given.items() if v is not None}
        options = {k: _OPTIONS[k](k, v) for k, v in given.items() if k in _OPTIONS}
        converts = _to_switch("amp", amp) or flags.get("repair_only")
        for keyword, value in given.items():
            if not converts and keyword not in options and value is not False:
                raise ValueError(f"{keyword} has no effect without amp=True")
        if converts and Path(self._model).suffix == ".plan":
            raise ValueError("converting needs the model, not a saved plan")

        self.report = None
        self._handle = Handle()
        # Threads may still be running it at exit, and the process frees it anyway.
        weakref.finalize(self, self._handle.close).atexit = False
        if converts:
            # An iterator of names or sizes can be read only once.
            keywords: Any = {k: options.get(k, v) for k, v in flags.items()}
            with tempfile.TemporaryDirectory(prefix="amp-opt-") as folder:
                self._loaded = f"{folder}/{Path(os.path.abspath(self._model)).name}"
                self.report = convert(self._model, self._loaded, **keywords)
                self._heed(self._handle.call("open", self._loaded, options))
        else:
            self._heed(self._handle.call("open", self._loaded, options))
        state = self._describe()
        self.inputs = tuple(map(_read_port, state["inputs"]))
        self.outputs = tuple(map(_read_port, state["outputs"]))
        self._gpu_obstacle = None
        if state["device"] != "cuda":
            self._gpu_obstacle = "the session runs on the CPU"
        elif not self._handle.is_in_process:
            self._gpu_obstacle = "the session had to be opened in a child process"

    @overload
    def run(
        self, inputs: Arrays, *, gpu_outputs: Literal[False] = False
    ) -> dict[str, NDArray[Any]]: ...
    @overload
    def run(
        self, inputs: Arrays, *, gpu_outputs: Literal[True]
    ) -> dict[str, GpuArray]: ...
    def run(self, inputs: Arrays, *, gpu_outputs: bool = False) -> dict[str, Any]:
        """Return the outputs by name. Raises ShapeError, or Error for the rest.

        An input on the session's GPU is read there. With `gpu_outputs` the outputs
        stay there too.
        """
        if _to_switch("gpu_outputs", gpu_outputs) and self._gpu_obstacle:
            raise ValueError(f"the outputs cannot stay on a GPU: {self._gpu_obstacle}")
        placed = place_arrays(inputs, self._gpu_obstacle)
        return self._heed(self._handle.call("run", *placed, gpu_outputs)).outputs

    @property
    def device(self) -> Literal["cpu", "cuda"]:
        """Where the last run was. `notes` names the ops that ran on the host."""
        return "cuda" if self._describe()["device"] == "cuda" else "cpu"

    @property
    def notes(self) -> tuple[str, ...]:
        """The slower routes that the last run took, such as the interpreter."""
        return tuple(self._describe()["notes"])

    @property
    def compilations(self) -> int:
        """How many times the model has been compiled, to help choose `cache_size`."""
        return int(self._describe()["compilations"])

    def close(self) -> None:
        """Free the model and its plans. Closing again does nothing."""
        self._handle.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Session cannot be copied or pickled; open another")

    def __repr__(self) -> str:
        return f"<amp_opt.Session of {self._model!r}>"

    def _describe(self) -> Any:
        return self._heed(self._handle.call("describe")).json

    def _heed(self, reply: _native.Reply) -> _native.Reply:
        """Raise a failure, and pass warnings on to whoever called the session."""
        text = reply.diagnostics.replace(self._loaded, self._model)
        if reply.status == _native.BAD_ARGUMENT:
            raise ValueError(text.removeprefix("error: "))
        if reply.status != _native.OK:
            raise (ShapeError if reply.status == _native.SHAPE_ERROR else Error)(text)
        if text:
            warnings.warn(text, RuntimeWarning, stacklevel=3)
        return reply
