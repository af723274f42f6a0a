"""Automatic mixed precision: convert a model, check its shapes, and run it."""

import importlib
from types import ModuleType

from ._convert import check, convert
from ._errors import Error, MissedError, ShapeError, VersionError
from ._flags import CheckFlags, ConvertFlags
from ._gpu_array import GpuArray
from ._report import (
    Diagnostic,
    Fault,
    Note,
    Op,
    Report,
    Source,
    Summary,
    Verdict,
    VerifiedOutput,
)
from ._session import Port, Session

__all__ = [
    "CheckFlags",
    "ConvertFlags",
    "Diagnostic",
    "Error",
    "Fault",
    "GpuArray",
    "MissedError",
    "Note",
    "Op",
    "Port",
    "Report",
    "Session",
    "ShapeError",
    "Source",
    "Summary",
    "Verdict",
    "VerifiedOutput",
    "VersionError",
    "check",
    "convert",
]


def __getattr__(name: str) -> ModuleType:
    """Import an adapter, and so its framework, only when it is asked for."""
    if name in ("tensorflow", "torch"):
        return importlib.import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
