"""mixed_precision(model), in both Keras versions."""

import warnings

import numpy as np
import pytest
import tensorflow as tf
from amp_opt.tensorflow import enable, loss_scale, mixed_precision
from keras_versions import keras2, keras3
from tiny_models import (
    HUGE_Y,
    X,
    Y,
    assert_low_and_close,
    dense_model,
    flat,
    step_for,
    update_of,
)


def compiled(keras, base=None, **options):
    model = dense_model(keras, base)
    model.compile(keras.optimizers.SGD(0.1, momentum=0.5), "mse", **options)
    return model


def fit(model, y=Y, batch_size=8):
    return update_of(
        model, lambda: model.fit(X, y, batch_size, shuffle=False, verbose=0)
    )


def scale_of(model):
    optimizer = model.optimizer
    is_keras3 = not isinstance(model, keras2.Model)
    return float(
        (optimizer.dynamic_scale if is_keras3 else optimizer.loss_scale).numpy()
    )


@pytest.mark.parametrize(
    "options", [{}, {"steps_per_execution": 2}, {"jit_compile": True}], ids=str
)
def test_fit_evaluate_and_predict(keras, options):
    wide, mixed = compiled(keras, **options), compiled(keras, **options)
    # Steps that were made before the call must not survive it.
    mixed.predict(X, verbose=0)
    assert mixed_precision(mixed) is mixed
    assert_low_and_close(*(m.predict(X, 3, verbose=0) for m in (mixed, wide)))
    assert_low_and_close(*(m.evaluate(X, Y, verbose=0) for m in (mixed, wide)))
    assert_low_and_close(fit(mixed, Y / 4, 4), fit(wide, Y / 4, 4))
    assert int(mixed.optimizer.iterations.numpy()) == 2
    assert {weight.dtype for weight in mixed.get_weights()} == {np.dtype("float32")}


@pytest.mark.parametrize("replicas", [1, 2])
def test_an_overflow_skips_the_step_and_halves_the_scale(keras, replicas, mirrored):
    with (mirrored if replicas == 2 else tf.distribute.get_strategy()).scope():
        model = compiled(keras)
    mixed_precision(model)
    assert_low_and_close(fit(model), fit(compiled(keras)))
    assert not fit(model, HUGE_Y).any()
    assert scale_of(model) == 2**14
    assert loss_scale(model.trainable_variables) is None


def test_compiling_later_and_again(keras):
    model = mixed_precision(dense_model(keras))
    start, wide = model.get_weights(), fit(compiled(keras))
    for _ in range(2):
        model.set_weights(start)
        model.compile(keras.optimizers.SGD(0.1), "mse")
        assert_low_and_close(fit(model), wide)
        assert scale_of(model) == 2**15


def test_twice_and_with_enable_is_as_once(keras):
    once = fit(mixed_precision(compiled(keras)))
    enable()
    assert np.array_equal(fit(mixed_precision(mixed_precision(compiled(keras)))), once)


def test_the_optimizer_keeps_its_state(keras):
    wide, mixed = compiled(keras), compiled(keras)
    fit(wide), fit(mixed)
    assert_low_and_close(fit(mixed_precision(mixed)), fit(wide))


def test_bf16_keeps_the_optimizer(keras):
    model = compiled(keras)
    optimizer = model.optimizer
    mixed_precision(model, dtype="bf16")
    assert_low_and_close(fit(model), fit(compiled(keras)), 2e-2)
    assert model.optimizer is optimizer
    assert loss_scale(model.trainable_variables) is None


@pytest.mark.parametrize("policy", ["float32", "mixed_float16"])
def test_a_train_step_that_does_not_scale(keras, policy):
    class Custom(keras.Model):
        def train_step(self, data):
            return {"loss": step_for(self, self.optimizer)(*data)}

    wide = fit(compiled(keras, Custom))
    keras.mixed_precision.set_global_policy(policy)
    model = mixed_precision(compiled(keras, Custom))
    assert_low_and_close(fit(model), wide)
    assert not fit(model, HUGE_Y).any()
    assert loss_scale(model.trainable_variables).scale == 2**14


def test_a_mixed_loss_under_a_policy_and_a_strategy(keras, mirrored):
    class Custom(keras.Model):
        def compute_loss(self, x, y, y_pred, *args, **kwargs):
            return tf.reduce_sum(tf.square(y - y_pred)) / Y.size

    wide = fit(compiled(keras))
    keras.mixed_precision.set_global_policy("mixed_float16")
    with mirrored.scope():
        model = mixed_precision(compiled(keras, Custom))
    assert_low_and_close(fit(model), wide)


def test_synchronized_batch_norm(keras, mirrored):
    def update(prepare):
        keras.utils.set_random_seed(0)
        with mirrored.scope():
            norm = keras.layers.BatchNormalization(synchronized=True)
            dense = keras.layers.Dense(2, "swish")
            model = keras.Sequential([keras.Input((4,)), dense, norm])
            model.compile(keras.optimizers.SGD(0.1), "mse", loss_weights=[0.1])
        return fit(prepare(model))

    assert_low_and_close(update(mixed_precision), update(lambda model: model))


def test_a_recurrent_model(keras):
    def update(prepare):
        keras.utils.set_random_seed(0)
        layers = keras.layers
        model = keras.Sequential(
            [keras.Input((4,)), layers.Embedding(9, 3), layers.LSTM(2)]
        )
        model.compile(keras.optimizers.SGD(1.0), "mse")
        tokens = np.abs(X * 3).astype(np.int32)
        return update_of(model, lambda: prepare(model).train_on_batch(tokens, Y))

    assert_low_and_close(update(mixed_precision), update(lambda model: model))


def test_a_layer_norm_in_inference(keras):
    layers = [keras.layers.Dense(4), keras.layers.LayerNormalization()]
    model = keras.Sequential([keras.Input((2, 4)), *layers, keras.layers.Dense(2)])
    rows = X.reshape(4, 2, 4)
    assert_low_and_close(
        mixed_precision(model).predict(rows, 3, verbose=0), model(rows)
    )


def test_saving_and_loading(keras, tmp_path):
    model = mixed_precision(compiled(keras))
    fit(model)
    model.save(tmp_path / "model.keras")
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*optimizer")
        loaded = keras.models.load_model(tmp_path / "model.keras")
    assert np.array_equal(flat(loaded.get_weights()), flat(model.get_weights()))
    assert_low_and_close(fit(model), fit(loaded))

    if keras is keras3:
        model.export(tmp_path / "saved", verbose=False)
    else:
        model.save(tmp_path / "saved")
    served = tf.saved_model.load(str(tmp_path / "saved")).signatures["serving_default"]
    np.testing.assert_allclose(flat(served(tf.constant(X))), flat(model(X)), atol=1e-6)


def test_running_eagerly_is_said(keras, said):
    fit(mixed_precision(compiled(keras, run_eagerly=True)))
    (line,) = said()
    assert "runs unconverted: it runs eagerly" in line


def test_only_models_are_taken(keras):
    with pytest.raises(TypeError, match="takes a Keras model, not Dense"):
        mixed_precision(keras.layers.Dense(1))
