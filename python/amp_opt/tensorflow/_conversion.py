"""Converts a traced step at its first call, and routes its calls."""

import itertools
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensorflow as tf

import amp_opt
from amp_opt._flags import to_names
from amp_opt.tensorflow import _graph_def, _internals, _loss_scale, _scope, _summary

_serial = itertools.count(1)
_CALLS_PER_CHECK = 50


def _convert(graph_def: Any, settings: _scope.Settings, name: str) -> tuple[Any, Any]:
    """Return the converted function library, and the report."""
    options = {**settings.options, "dtype": settings.dtype}
    nodes = (node for f in graph_def.library.function for node in f.node_def)
    if any(_loss_scale.SCOPE in node.name for node in nodes):
        deny = to_names("deny", options.get("deny") or [])
        options["deny"] = [*deny, f"*{_loss_scale.SCOPE}*"]
    converted = tf.compat.v1.GraphDef()

    def convert(source: Path) -> amp_opt.Report:
        result = source.with_name("converted.pb")
        report = amp_opt.convert(source, result, outputs=[_graph_def.CALL], **options)
        converted.ParseFromString(result.read_bytes())
        return report

    report = _graph_def.run_on(graph_def, f"tf.function '{name}'", convert)
    return converted.library, report


class Router:
    """Sends a concrete function's calls to its converted form.

    Converting waits for a call, because a function that creates variables is traced
    twice, and only the second trace runs.
    """

    def __init__(self, trace: _scope.Trace) -> None:
        self._trace = trace
        self._converted: Any = None
        self._lock = threading.Lock()
        self._calls = itertools.count(1)
        # No optimizer in the step skips for these, so their zeros are announced.
        self._unguarded = trace.added - trace.consulted

    def __call__(self, concrete: Any, call: Callable[[Any], Any], taped: bool) -> Any:
        """Run the converted function, or the traced one where that is right."""
        if _scope.current_trace() is not None or _internals.is_saving():
            return call(concrete)
        name = concrete.graph.name
        if taped:
            _summary.warn_taped(name)
            return call(concrete)
        converted = self._convert(concrete, name)
        watched = self._unguarded if tf.executing_eagerly() else ()
        before = {scale: scale.overflows for scale in watched}
        with _internals.without_grappler_mixed_precision():
            results = call(converted)
        for scale, overflows in before.items():
            if scale.overflows > overflows:
                _summary.warn_zeroed(name, scale.scale)
        # Reading a scale waits for the device, so it is seldom done.
        if tf.executing_eagerly() and next(self._calls) % _CALLS_PER_CHECK == 0:
            scales = [each.scale for each in self._trace.added]
            if min(scales, default=1) <= _loss_scale.LEAST_SCALE:
                _summary.warn_stalled(name)
        return results

    def _convert(self, concrete: Any, name: str) -> Any:
        with self._lock:
            if self._converted is None:
                graph_def = _graph_def.export_step(concrete)
                library, report = _convert(graph_def, self._trace.settings, name)
                names = _graph_def.rename_functions(library, f"_amp{next(_serial)}")
                self._converted = _internals.replacement(concrete, library, names)
                if _graph_def.has_layers_in_pipeline(graph_def.library):
                    _summary.warn_in_pipeline(name)
                _summary.announce(name, report, self._trace)
            return self._converted
