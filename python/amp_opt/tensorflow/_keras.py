"""`mixed_precision`: fit, evaluate and predict in mixed precision."""

import functools
from typing import Any, TypeVar

from amp_opt.tensorflow import _internals, _scalers, _scope, _summary, _tracing

Model = TypeVar("Model")
_STEPS = ("train_function", "test_function", "predict_function")


class _Step:
    """One of Keras's step functions, whose tf.functions are converted."""

    def __init__(self, function: Any, settings: _scope.Settings) -> None:
        self._function = function
        self._settings = settings

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        with _scope.request(self._settings):
            return self._function(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("_function"), name)


class _Adapter:
    """Overrides `compile` and the makers of step functions, on one model.

    Keras still makes the steps, so steps_per_execution and jit_compile keep working.
    """

    def __init__(self, model: Any, settings: _scope.Settings) -> None:
        self.settings = settings
        self._model = model
        # Straight into the instance: Keras would track these, and try to save them.
        vars(model)["amp_opt_adapter"] = self
        self._override("compile", self._compile)
        for step in _STEPS:
            self._override(f"make_{step}", functools.partial(self._make, step))

    def _override(self, name: str, around: Any) -> None:
        original = getattr(self._model, name)

        @functools.wraps(original)
        def method(*args: Any, **kwargs: Any) -> Any:
            return around(original, *args, **kwargs)

        vars(self._model)[name] = method

    def _compile(self, original: Any, *args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        self.wrap_optimizer()
        return result

    def _make(self, step: str, original: Any, *args: Any, **kwargs: Any) -> Any:
        model = self._model
        made = original(*args, **kwargs) or getattr(model, step)
        if model.run_eagerly:
            _summary.warn(model.name, "it runs eagerly, so it has no graph to convert")
        elif not isinstance(made, _Step):
            made = _Step(made, self.settings)
            setattr(model, step, made)
        return made

    def wrap_optimizer(self) -> None:
        """Give the model Keras's LossScaleOptimizer, if its step would use one.

        A train_step of the user's may not, and is scaled as any custom step is.
        """
        model = self._model
        keras = _internals.keras_of(model)
        scaler = keras.mixed_precision.LossScaleOptimizer
        optimizer = getattr(model, "optimizer", None)
        if (
            self.settings.scales_loss
            and optimizer is not None
            and not isinstance(optimizer, scaler)
            and _internals.has_default_train_step(model)
        ):
            with model.distribute_strategy.scope():
                _internals.set_optimizer(model, scaler(optimizer))
            _scalers.usage_of(model.optimizer).is_ours = True


def mixed_precision(
    model: Model, *, dtype: str = "f16", loss_scaling: bool = True, **options: Any
) -> Model:
    """Make a Keras model's `fit`, `evaluate` and `predict` run in mixed precision.

    The model is changed in place and returned, and may be compiled before or after. Its
    weights stay f32. The keywords are those of `amp_opt.convert`.
    """
    keras = _internals.keras_of(model)
    if keras is None or not isinstance(model, keras.Model):
        raise TypeError(
            f"mixed_precision takes a Keras model, not {type(model).__name__}; "
            "for a custom step use amp_opt.tensorflow.function"
        )
    if keras.backend.backend() != "tensorflow":
        raise TypeError(f"Keras is using {keras.backend.backend()}, not TensorFlow")
    settings = _scope.Settings(dtype, options, loss_scaling=loss_scaling)
    _tracing.install()
    adapter = vars(model).get("amp_opt_adapter")
    if adapter is not None and adapter.settings.same_as(settings):
        return model
    adapter = adapter or _Adapter(model, settings)
    adapter.settings = settings
    adapter.wrap_optimizer()
    for step in _STEPS:
        setattr(model, step, None)
    return model
