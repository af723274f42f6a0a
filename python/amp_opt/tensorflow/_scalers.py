"""Remembers whether a LossScaleOptimizer has been given the loss that it unscales."""

import dataclasses
import weakref
from typing import Any

from amp_opt.tensorflow import _internals


def _outermost_graph() -> Any:
    """The step that is being traced, or the one graph that stands for eager code."""
    graphs = list(_internals.enclosing_graphs())
    return ([graph for graph in graphs if graph.building_function] or graphs)[-1]


@dataclasses.dataclass
class Usage:
    """Where one optimizer has scaled a loss, and where it has applied gradients."""

    # Whether mixed_precision put it in the place of the user's own.
    is_ours: bool = False
    _scaled: weakref.WeakSet[Any] = dataclasses.field(default_factory=weakref.WeakSet)
    _applied: weakref.WeakSet[Any] = dataclasses.field(default_factory=weakref.WeakSet)

    def note_scaling(self) -> None:
        """Record that the code in progress has scaled its loss."""
        self._scaled.add(_outermost_graph())

    def applies_scaled(self) -> bool:
        """Record an update, and say whether its gradients are scaled.

        They are if the same step scaled a loss, or another that applies none.
        """
        graph = _outermost_graph()
        self._applied.add(graph)
        return graph in self._scaled or not self._scaled <= self._applied


_usages: weakref.WeakKeyDictionary[Any, Usage] = weakref.WeakKeyDictionary()


def usage_of(optimizer: Any) -> Usage:
    """Return what is known of `optimizer`."""
    return _usages.setdefault(optimizer, Usage())
