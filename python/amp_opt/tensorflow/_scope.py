"""Which traces are converted, with which settings, and what each has seen."""

import contextlib
import dataclasses
import threading
from collections.abc import Iterator
from typing import Any

from amp_opt._flags import ConvertFlags, refuse_unknown, require_dtype
from amp_opt.tensorflow import _internals


@dataclasses.dataclass(frozen=True, eq=False)
class Settings:
    """The keywords of `amp_opt.convert` for a step. Each has traces of its own."""

    dtype: str
    options: dict[str, Any]
    # Set by enable(), which also meets functions that have nothing to convert.
    blanket: bool = False
    loss_scaling: bool = True

    @property
    def scales_loss(self) -> bool:
        """Whether gradients are to be scaled. bf16 has the range of f32."""
        return self.loss_scaling and self.dtype == "f16"

    def __post_init__(self) -> None:
        require_dtype(self.dtype)
        refuse_unknown("amp_opt.tensorflow", self.options, ConvertFlags)
        if fixed := {"outputs", "low_io"} & self.options.keys():
            raise TypeError(f"a step keeps its signature, so it takes no {min(fixed)}")

    def same_as(self, other: "Settings") -> bool:
        """Whether both would convert a step alike."""
        mine = self.dtype, self.options, self.loss_scaling
        return mine == (other.dtype, other.options, other.loss_scaling)


@dataclasses.dataclass(eq=False)
class Trace:
    """One trace of a step, with every function and replica inside it."""

    settings: Settings
    # Whether gradients will be computed in f16.
    scales_loss: bool
    # The losses that the step scaled itself.
    scaled_losses: list[Any] = dataclasses.field(default_factory=list)
    # The loss scales that amp_opt added, and those that an optimizer consults.
    added: set[Any] = dataclasses.field(default_factory=set)
    consulted: set[Any] = dataclasses.field(default_factory=set)
    # What was done about each gradient, for the summary.
    remarks: set[str] = dataclasses.field(default_factory=set)


class _Requests(threading.local):
    settings: Settings | None = None


_requests = _Requests()
enabled: Settings | None = None


@contextlib.contextmanager
def request(settings: Settings) -> Iterator[None]:
    """Ask for the tf.functions that this thread calls to be converted."""
    before, _requests.settings = _requests.settings, settings
    try:
        yield
    finally:
        _requests.settings = before


def requested() -> Settings | None:
    """Return the settings of the innermost `request`."""
    return _requests.settings


def attach(graph: Any, trace: Trace) -> None:
    """Make `trace` the current one in `graph` and in the graphs inside it."""
    graph.amp_opt_trace = trace


def current_trace() -> Trace | None:
    """Return the trace that is in progress.

    It is found through the graph, because replicas are traced on threads of their own.
    """
    for graph in _internals.enclosing_graphs():
        if trace := getattr(graph, "amp_opt_trace", None):
            assert isinstance(trace, Trace)
            return trace
    return None
