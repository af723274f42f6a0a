"""The dynamic loss scale of a set of variables."""

import dataclasses
from collections.abc import Iterable
from typing import Any

import tensorflow as tf

from amp_opt.tensorflow import _internals

# The name scope of scaling and unscaling, which are on the deny list.
SCOPE = "amp_opt_loss_scale"

# As in Keras.
INITIAL_SCALE = 2.0**15
GROWTH_STEPS = 2000
# A summed loss may need a scale below 1. The bounds keep it from reaching 0 or inf.
LEAST_SCALE = 2.0**-14
GREATEST_SCALE = 2.0**64


@dataclasses.dataclass
class _Replica:
    """One replica's state. Ordinary variables, so that XLA finds them on its device.

    Overflows are counted, and not flagged, so that any number of optimizers can learn
    of one, in whichever function or loop they run.
    """

    scale: Any
    good_steps: Any
    overflows: Any
    # The count of overflows at the last update of each set of variables.
    seen: dict[frozenset[int], Any] = dataclasses.field(default_factory=dict)


def on_any_replica(condition: Any) -> Any:
    """Return whether the scalar `condition` holds on some replica."""
    replica = tf.distribute.get_replica_context()
    if replica is None or replica.num_replicas_in_sync == 1:
        return condition
    with tf.name_scope(SCOPE):
        return replica.all_reduce("SUM", tf.cast(condition, tf.float32)) > 0


def _is_float(value: Any) -> bool:
    return value is not None and (value.dtype.is_floating or value.dtype.is_complex)


class LossScale:
    """Halves when a gradient is not finite, and doubles after 2000 that are."""

    def __init__(self, variables: frozenset[int]) -> None:
        self._variables = variables
        self._replicas: dict[int, _Replica] = {}

    @property
    def scale(self) -> float:
        """The factor that the next loss is multiplied by."""
        return min(float(replica.scale) for replica in self._replicas.values())

    @property
    def overflows(self) -> int:
        """How many times the gradients were not finite."""
        return max(int(replica.overflows) for replica in self._replicas.values())

    def assign(self, scale: float) -> None:
        """Set the scale, as when training resumes."""
        for replica in self._replicas.values():
            replica.scale.assign(scale)

    def _replica(self) -> _Replica:
        index = _internals.local_replica()
        if index not in self._replicas:
            self._replicas[index] = _Replica(
                _internals.local_variable(INITIAL_SCALE, tf.float32, "loss_scale"),
                _internals.local_variable(0, tf.int64, "good_steps"),
                _internals.local_variable(0, tf.int64, "overflows"),
            )
        return self._replicas[index]

    def seeds(self, targets: list[Any], given: list[Any]) -> list[Any]:
        """Return the scaled gradients that the backward pass starts from."""
        with tf.name_scope(SCOPE):
            scale = self._replica().scale.read_value()

            def seed(target: Any, start: Any) -> Any:
                if not _is_float(target):
                    return start
                factor = tf.cast(scale, target.dtype)
                if start is None:
                    return tf.fill(tf.shape(target), factor)
                return tf.convert_to_tensor(start, target.dtype) * factor

            return [seed(*pair) for pair in zip(targets, given, strict=True)]

    def unscale(self, gradients: Any) -> Any:
        """Return the true gradients, or zeros after an overflow, and adjust the scale.

        Zeros leave the weights alone even where no optimizer can skip the update.
        """
        state = self._replica()
        with tf.name_scope(SCOPE):
            scale = state.scale.read_value()
            flat = tf.nest.flatten(gradients, expand_composites=True)
            flat = [g / tf.cast(scale, g.dtype) if _is_float(g) else g for g in flat]
            finite = [
                tf.reduce_all(tf.math.is_finite(tf.abs(g) if g.dtype.is_complex else g))
                for g in filter(_is_float, flat)
            ]
            overflow = tf.logical_not(tf.reduce_all(finite))
            if _internals.replicas_can_meet():
                overflow = on_any_replica(overflow)
            flat = [
                tf.where(overflow, tf.zeros((), g.dtype), g) if _is_float(g) else g
                for g in flat
            ]

            good_steps = state.good_steps + 1
            grow = good_steps >= GROWTH_STEPS
            scale *= tf.where(overflow, 0.5, tf.where(grow, 2.0, 1.0))
            state.scale.assign(tf.clip_by_value(scale, LEAST_SCALE, GREATEST_SCALE))
            state.good_steps.assign(good_steps * tf.cast(~(overflow | grow), tf.int64))
            state.overflows.assign_add(tf.cast(overflow, tf.int64))
        return tf.nest.pack_sequence_as(gradients, flat, expand_composites=True)

    def overflowed_since_update(self, variables: list[Any]) -> Any:
        """Whether this replica overflowed since it last asked for these variables."""
        state = self._replica()
        key = frozenset(map(id, variables))
        if key not in state.seen:
            # An overflow that another optimizer has answered for is in the past.
            with tf.init_scope():
                past = max(map(int, state.seen.values()), default=0)
            state.seen[key] = _internals.local_variable(past, tf.int64, "seen")
        with tf.name_scope(SCOPE):
            count = state.overflows.read_value()
            overflowed = tf.not_equal(count, state.seen[key])
            state.seen[key].assign(count)
            return overflowed


def scales_of(variables: Iterable[Any]) -> list[LossScale]:
    """Return the scales of the gradients that were taken for these master variables."""
    found = (scale for v in variables for scale in vars(v).get(SCOPE, ()))
    return list(dict.fromkeys(found))


def scale_for(variables: list[Any]) -> LossScale:
    """Return the scale of exactly these master variables, which keep it alive."""
    key = frozenset(map(id, variables))
    for scale in scales_of(variables[:1]):
        if scale._variables == key:
            return scale
    scale = LossScale(key)
    for variable in variables:
        vars(variable).setdefault(SCOPE, []).append(scale)
    return scale


def loss_scale(variables: Any) -> LossScale | None:
    """Return the newest loss scale that amp_opt added for any of `variables`.

    It is None before their step is traced, and where the step scales its own loss.
    """
    scales = scales_of(_internals.master_variables(tf.nest.flatten(variables)))
    return scales[-1] if scales else None
