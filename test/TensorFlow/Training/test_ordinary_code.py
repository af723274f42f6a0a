"""Ways of writing a step that must not leave it wide, or its updates mis-scaled."""

import numpy as np
import pytest
import tensorflow as tf
from amp_opt.tensorflow import enable, function, loss_scale, mixed_precision
from keras_versions import keras3, needs_keras3, newest_keras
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

DATA = tf.data.Dataset.from_tensors((X, Y)).repeat(2)


def gradients_of(model, scale=lambda loss: loss):
    with tf.GradientTape() as tape:
        loss = scale(tf.reduce_mean(tf.square(Y - model(X))))
    return tape.gradient(loss, model.trainable_variables)


def apply(model, optimizer, gradients):
    optimizer.apply_gradients(zip(gradients, model.trainable_variables, strict=True))


def sgd_update(keras, steps=1):
    model = dense_model(keras)
    step = step_for(model, keras.optimizers.SGD(0.1))
    return update_of(model, lambda: [step(X, Y) for _ in range(steps)])


def built_sgd(keras, model, rate=0.1):
    optimizer = keras.optimizers.SGD(rate)
    optimizer.build(model.trainable_variables)
    return optimizer


def test_a_loop_over_a_dataset_is_converted(keras):
    model = dense_model(keras)
    step = step_for(model, built_sgd(keras, model))

    @function
    def epoch():
        for x, y in DATA:
            step(x, y)

    assert_low_and_close(update_of(model, epoch), sgd_update(keras, 2))


def test_layers_in_a_reduction_are_said_to_stay_wide(said):
    model = dense_model(newest_keras)
    function(lambda: DATA.reduce(Y, lambda total, pair: total + model(pair[0])))()
    assert any("Dataset.reduce or scan stay f32" in line for line in said())


def test_what_a_generator_calls_is_left_alone():
    enable()
    warp = tf.function(lambda points: points @ tf.eye(2))
    points = np.float32([[4097.25, 70000]])
    spec = tf.TensorSpec([1, 2])
    data = tf.data.Dataset.from_generator(lambda: [warp(points)], output_signature=spec)
    assert np.array_equal(next(iter(data)), points)


@needs_keras3
@pytest.mark.parametrize("scales", [False, True])
@pytest.mark.parametrize("dtype", ["f16", "bf16"])
def test_gradients_and_update_in_separate_functions(dtype, scales):
    model = dense_model(keras3)
    optimizer = keras3.optimizers.LossScaleOptimizer(keras3.optimizers.SGD(0.1))
    scale = [optimizer.scale_loss] if scales else []
    take = function(lambda: gradients_of(model, *scale), dtype=dtype)
    give = function(lambda gradients: apply(model, optimizer, gradients), dtype=dtype)
    update = update_of(model, lambda: give(take()))
    assert_low_and_close(update, sgd_update(keras3), 5e-3 if dtype == "f16" else 2e-2)


@pytest.mark.parametrize("fits_first", [False, True])
def test_the_wrapped_optimizer_still_serves_an_eager_step(keras, fits_first):
    model = dense_model(keras)
    model.compile(keras.optimizers.SGD(0.1), "mse")
    start = mixed_precision(model).get_weights()
    if fits_first:
        model.train_on_batch(X, Y)
        model.set_weights(start)
    update = update_of(
        model, lambda: apply(model, model.optimizer, gradients_of(model))
    )
    np.testing.assert_allclose(update, sgd_update(keras), atol=1e-6)


@needs_keras3
def test_a_branch_is_scaled_beside_a_loss_that_scales_itself():
    first, second = dense_model(keras3), dense_model(keras3)
    scaler = keras3.optimizers.LossScaleOptimizer(keras3.optimizers.SGD(0.1))
    optimizer = built_sgd(keras3, second, 1e6)

    @function
    def step(goes_on):
        apply(first, scaler, gradients_of(first, scaler.scale_loss))
        if goes_on:
            apply(second, optimizer, gradients_of(second, lambda loss: loss * 1e-7))

    update = update_of(second, lambda: step(tf.constant(True)))
    assert_low_and_close(update, sgd_update(keras3))
    assert loss_scale(first.trainable_variables) is None


def test_a_step_that_scales_by_hand_can_say_so():
    model = dense_model(newest_keras)
    optimizer = built_sgd(newest_keras, model)

    @function(loss_scaling=False)
    def step():
        gradients = gradients_of(model, lambda loss: loss * 1024)
        apply(model, optimizer, [each / 1024 for each in gradients])

    assert_low_and_close(update_of(model, step), sgd_update(newest_keras))
    assert loss_scale(model.trainable_variables) is None


def test_gradients_that_are_never_finite_are_reported(said):
    model = dense_model(newest_keras)
    step = function(step_for(model, built_sgd(newest_keras, model)))
    for _ in range(50):
        step(X, Y * np.nan)
    assert "not finite at any loss scale" in said()[-1]
    assert np.isfinite(flat(model.get_weights())).all()


def test_a_past_overflow_does_not_stop_a_new_optimizer():
    model = dense_model(newest_keras)
    function(step_for(model, built_sgd(newest_keras, model)))(X, HUGE_Y)
    optimizer, head = newest_keras.optimizers.SGD(0.1), model.trainable_variables[2:]
    optimizer.apply_gradients(zip(gradients_of(model)[2:], head, strict=True))
    assert int(optimizer.iterations) == 1


def test_code_that_insists_on_f16_is_told_why_it_fails():
    layer = newest_keras.layers.Dense(2, dtype="mixed_float16")
    layer.build([None, 4])

    def step(go):
        return tf.cond(go, lambda: layer(X), lambda: tf.zeros([8, 2], tf.float16))

    with pytest.raises(TypeError) as raised:
        function(step)(tf.constant(True))
    assert "traces layers in float32" in raised.value.__notes__[0]
