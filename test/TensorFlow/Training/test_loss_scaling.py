"""Gradients are scaled once, unscaled before use, and skipped when they overflow."""

import numpy as np
import pytest
import tensorflow as tf
from amp_opt.tensorflow import _loss_scale, function, loss_scale, reports
from keras_versions import KERASES, keras2, keras3, needs_keras3
from tiny_models import (
    HUGE_Y,
    W,
    X,
    Y,
    assert_low_and_close,
    dense_model,
    flat,
    state_of,
    step_for,
    update_of,
)

# A loss this small has gradients that are zero in f16.
TINY = 1e-7
OPTIMIZERS = {
    **{
        name: (each, lambda keras: keras.optimizers.AdamW(0.1, clipvalue=1.0))
        for name, each in KERASES.items()
    },
    "legacy": (keras2, lambda keras: keras.optimizers.legacy.Adam(0.1)),
    "v1": (keras2, lambda keras: tf.compat.v1.train.AdamOptimizer(0.1)),
}


def by_tape(loss_of, w):
    with tf.GradientTape() as tape:
        loss = loss_of(w)
    return tape.gradient(loss, w)


def tiny_loss(w):
    return tf.reduce_mean(tf.square(X @ w - Y)) * TINY


def in_a_loop(w):
    total = tf.zeros_like(w)
    for _ in tf.range(2):
        total += by_tape(tiny_loss, w)
    return total


def through_a_loop(w):
    x = tf.constant(X)
    for _ in tf.range(2):
        x = tf.tanh(tf.tile(x @ w, [1, 2]))
    return tf.reduce_mean(x) * TINY


def with_seeds(w):
    with tf.GradientTape() as tape:
        y = X @ w
    return tape.gradient([y], {"w": w}, output_gradients=[Y * TINY])


def with_a_penalty(w):
    x = tf.constant(X)
    with tf.GradientTape() as tape:
        tape.watch(x)
        score = tf.tanh(x @ w)
    return tf.reduce_mean(tf.square(tape.gradient(score, x))) * TINY


GRADIENTS = {
    "tape": lambda w: by_tape(tiny_loss, w),
    "tf.gradients": lambda w: tf.gradients(tiny_loss(w), w),
    "seeds": with_seeds,
    "in a loop": in_a_loop,
    "through a loop": lambda w: by_tape(through_a_loop, w),
    "through a call": lambda w: by_tape(tf.function(tiny_loss), w),
    "recomputed": lambda w: by_tape(lambda w: tf.recompute_grad(tiny_loss)(w + 0), w),
    "second order": lambda w: by_tape(with_a_penalty, w),
    "sparse": lambda w: by_tape(lambda w: tiny_loss(tf.gather(w, [0, 1, 1, 3])), w),
}


@pytest.mark.parametrize("name", GRADIENTS)
def test_tiny_gradients_survive(name):
    w = tf.Variable(W)
    mixed, wide = function(GRADIENTS[name])(w), tf.function(GRADIENTS[name])(w)
    assert type(mixed) is type(wide)
    assert_low_and_close(mixed, wide)
    assert loss_scale(w).scale == 2**15


def test_they_would_not_without_scaling(monkeypatch):
    monkeypatch.setattr(_loss_scale, "INITIAL_SCALE", 1.0)
    assert not flat(function(GRADIENTS["tape"])(tf.Variable(W))).any()


def test_a_nested_function_that_was_traced_before_is_scaled_too():
    w = tf.Variable(W)
    inner = tf.function(lambda: by_tape(tiny_loss, w))
    wide = inner()
    assert_low_and_close(function(lambda: inner())(), wide)
    assert np.array_equal(inner(), wide)


def test_bf16_is_not_scaled():
    w = tf.Variable(W)
    mixed = function(GRADIENTS["tape"], dtype="bf16")(w)
    assert_low_and_close(mixed, by_tape(tiny_loss, w), 2e-2)
    assert loss_scale(w) is None


def test_a_jacobian_is_not_scaled_and_says_so(said):
    w = tf.Variable(W)

    def jacobian():
        with tf.GradientTape() as tape:
            y = tf.tanh(X @ w)
        return tape.jacobian(y, w)

    assert_low_and_close(function(jacobian)(), jacobian())
    assert "Jacobians and vectorized gradients are not scaled" in said()[0]


def test_the_users_clipping_sees_true_gradients():
    w = tf.Variable(W)

    def clipped():
        gradient = by_tape(lambda w: tiny_loss(w) / TINY, w)
        return tf.clip_by_global_norm([gradient], 100.0)

    assert_low_and_close(function(clipped)(), clipped())
    ops = reports()["clipped"].ops
    types = {op.type for op in ops if "norm" in op.name or "loss_scale" in op.name}
    assert "f32" in types and "f16" not in types


@pytest.mark.parametrize("name", OPTIMIZERS)
@pytest.mark.parametrize("replicas", [1, 2])
def test_an_overflow_skips_the_whole_update(name, replicas, mirrored):
    keras, make_optimizer = OPTIMIZERS[name]
    strategy = mirrored if replicas == 2 else tf.distribute.get_strategy()
    with strategy.scope():
        model, optimizer = dense_model(keras), make_optimizer(keras)
    step = function(step_for(model, optimizer))

    def train(y):
        data = tf.data.Dataset.from_tensors((X, y))
        strategy.run(
            step, args=next(iter(strategy.experimental_distribute_dataset(data)))
        )

    assert update_of(model, lambda: train(Y)).all()
    before = state_of(model, optimizer)
    train(HUGE_Y)
    assert np.array_equal(state_of(model, optimizer), before)
    scale = loss_scale(model.trainable_variables)
    assert (scale.scale, scale.overflows) == (2**14, 1)
    assert update_of(model, lambda: train(Y)).all()
    for variable in model.trainable_variables:
        copies = strategy.experimental_local_results(
            variable.value if keras is keras3 else variable
        )
        assert len(copies) == replicas and np.array_equal(copies[0], copies[-1])


def test_an_overflow_in_one_replicas_loop_skips_both(mirrored):
    with mirrored.scope():
        w, optimizer = tf.Variable(W), keras2.optimizers.SGD(1.0)

    def accumulate(x, y):
        total = tf.zeros((4, 2))
        for index in tf.range(4):
            x_row, y_row = x[index][None], y[index][None]
            total += by_tape(lambda w: tf.reduce_mean((x_row @ w - y_row) ** 2) / 8, w)  # noqa: B023
        optimizer.apply_gradients([(total, w)])

    step = function(lambda batch: mirrored.run(accumulate, args=batch))
    for y, changes in [(HUGE_Y, False), (Y, True)]:
        data = mirrored.experimental_distribute_dataset(
            tf.data.Dataset.from_tensors((X, y))
        )
        step(next(iter(data)))
        assert (w.numpy() != W).any() == changes


def test_two_optimizers_of_one_loss_both_skip(keras):
    model = dense_model(keras)
    first, second = keras.optimizers.Adam(), keras.optimizers.Adam()

    @function
    def step(y):
        variables = model.trainable_variables
        gradients = by_tape(lambda _: tf.reduce_mean((model(X) - y) ** 2), variables)
        pairs = list(zip(gradients, variables, strict=True))
        first.apply_gradients(pairs[:2])
        second.apply_gradients(pairs[2:])

    assert update_of(model, lambda: step(Y)).all()
    assert not update_of(model, lambda: step(HUGE_Y)).any()


def test_an_optimizer_outside_the_step_skips_too(keras, said):
    model, optimizer = dense_model(keras), keras.optimizers.Adam()
    variables = model.trainable_variables

    def gradients(y):
        return by_tape(lambda _: tf.reduce_mean((model(X) - y) ** 2), variables)

    def train(compute, y):
        pairs = zip(compute(y), variables, strict=True)
        return update_of(model, lambda: optimizer.apply_gradients(pairs))

    converted = function(gradients)
    assert train(converted, Y).all()
    assert not train(converted, HUGE_Y).any()
    assert "are zeros in this call; the loss scale is now 16384" in said()[-1]
    assert train(gradients, Y).all()


def test_a_hand_written_update_is_spared():
    w = tf.Variable(W)
    step = function(lambda y: w.assign_sub(by_tape(lambda w: (X @ w - y) ** 2, w)))
    step(HUGE_Y)
    assert np.array_equal(w, W) and loss_scale(w).scale == 2**14


def test_the_scale_grows_and_stays_within_bounds(monkeypatch):
    monkeypatch.setattr(_loss_scale, "GROWTH_STEPS", 2)
    w = tf.Variable(W)
    step = function(lambda factor: by_tape(lambda w: tiny_loss(w) * factor, w))
    scales = []
    for factor in (1, 1, 1, np.nan, 1, 1):
        step(tf.constant(factor, tf.float32))
        scales.append(loss_scale(w).scale / 2**15)
    assert scales == [1, 2, 2, 1, 1, 2]
    loss_scale(w).assign(_loss_scale.LEAST_SCALE)
    step(tf.constant(np.nan))
    assert loss_scale(w).scale == _loss_scale.LEAST_SCALE


def wide_update(keras):
    model = dense_model(keras)
    step = step_for(model, keras.optimizers.SGD(1 / TINY), TINY)
    return update_of(model, lambda: step(X, Y))


@pytest.mark.parametrize("nested", [False, True])
def test_a_step_with_its_own_scaling_gets_no_more(keras, nested, said):
    model = dense_model(keras)
    optimizer = keras.mixed_precision.LossScaleOptimizer(keras.optimizers.SGD(1 / TINY))
    variables = model.trainable_variables

    def scaled_loss():
        loss = tf.reduce_mean(tf.square(Y - model(X))) * TINY
        return (optimizer.scale_loss if keras is keras3 else optimizer.get_scaled_loss)(
            loss
        )

    forward = tf.function(scaled_loss) if nested else scaled_loss

    @function
    def step():
        gradients = by_tape(lambda _: forward() + 0, variables)
        if keras is keras2:
            gradients = optimizer.get_unscaled_gradients(gradients)
        optimizer.apply_gradients(zip(gradients, variables, strict=True))

    assert_low_and_close(update_of(model, step), wide_update(keras))
    assert loss_scale(variables) is None
    assert "the step scales its own loss" in said()[0]


def test_a_loss_scale_optimizer_that_never_sees_the_loss(keras):
    model = dense_model(keras)
    optimizer = keras.mixed_precision.LossScaleOptimizer(keras.optimizers.SGD(1 / TINY))
    step = function(step_for(model, optimizer, TINY))
    assert_low_and_close(update_of(model, lambda: step(X, Y)), wide_update(keras))
    assert not update_of(model, lambda: step(X, HUGE_Y / TINY)).any()


@needs_keras3
def test_a_loss_scale_optimizer_whose_scale_is_applied_by_hand():
    model = dense_model(keras3)
    optimizer = keras3.optimizers.LossScaleOptimizer(keras3.optimizers.SGD(1 / TINY))
    optimizer.build(model.trainable_variables)
    step = function(
        lambda: step_for(model, optimizer, optimizer.dynamic_scale * TINY)(X, Y)
    )
    assert_low_and_close(update_of(model, step), wide_update(keras3))
