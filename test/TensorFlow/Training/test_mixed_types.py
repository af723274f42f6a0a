"""Steps that mix f32 and f16 are traced as they are written."""

import numpy as np
import pytest
import tensorflow as tf
from amp_opt.tensorflow import function
from tiny_models import X, Y, assert_low_and_close, dense_model, step_for, update_of

EXPRESSIONS = [
    lambda low, wide: wide * low,
    lambda low, wide: low - wide,
    lambda low, wide: low / (wide + 9),
    lambda low, wide: tf.maximum(low, wide),
    lambda low, wide: tf.where(low > wide, low, wide),
    lambda low, wide: tf.concat([low, wide], 0),
    lambda low, wide: tf.stack([wide, low]),
    lambda low, wide: tf.add_n([low, wide]),
    lambda low, wide: tf.matmul(low, wide, transpose_a=True),
    lambda low, wide: tf.einsum("ij,ik->jk", wide, low),
    lambda low, wide: tf.clip_by_value(low, wide, wide + 1),
    lambda low, wide: tf.raw_ops.SquaredDifference(x=low, y=wide),
    lambda low, wide: tf.nn.sigmoid_cross_entropy_with_logits(wide, low),
]


def test_operands_that_disagree():
    low, wide = tf.constant(X[:, :2], tf.float16), tf.constant(Y)
    results = function(lambda *pair: [each(*pair) for each in EXPRESSIONS])(low, wide)
    for result, expression in zip(results, EXPRESSIONS, strict=True):
        expected = expression(tf.cast(low, tf.float32), wide)
        np.testing.assert_allclose(result, expected, rtol=5e-3, atol=2e-3)


def test_other_errors_and_other_functions_are_left_alone():
    low, wide = tf.constant(Y, tf.float16), tf.constant(Y)
    with pytest.raises(TypeError, match="int32"):
        function(lambda a, b: a * tf.cast(b, tf.int32))(low, wide)
    with pytest.raises(TypeError, match="'Mul' Op has type float16"):
        tf.function(EXPRESSIONS[0])(low, wide)


@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_under_the_users_policy(keras, policy):
    def update(decorate):
        model = dense_model(keras)
        step = decorate(step_for(model, keras.optimizers.SGD(1.0)))
        return update_of(model, lambda: step(X, Y))

    wide, mixed = update(tf.function), update(function)
    keras.mixed_precision.set_global_policy(policy)
    with pytest.raises(TypeError, match="does not match type float32"):
        update(tf.function)
    assert np.array_equal(update(function), mixed)
    assert_low_and_close(mixed, wide)


def test_layers_keep_their_policy_outside_the_step(keras):
    keras.mixed_precision.set_global_policy("mixed_float16")
    layer = keras.layers.Dense(2)
    inside = function(lambda x: layer(x))(X)
    outside = layer(X)
    assert (inside.dtype, outside.dtype) == (tf.float32, tf.float16)
    assert layer.dtype_policy.name == "mixed_float16"
    np.testing.assert_allclose(inside, outside, atol=5e-3)


def test_a_saturated_focal_loss_is_finite(keras):
    keras.mixed_precision.set_global_policy("mixed_float16")
    layer = keras.layers.Dense(1, kernel_initializer="ones")

    @function
    def loss(x):
        p = tf.clip_by_value(tf.sigmoid(layer(x)), 1e-4, 1 - 1e-4)
        return -tf.reduce_mean(p**2 * tf.math.log(1 - p))

    assert float(loss(tf.fill((2, 4), 10.0))) == pytest.approx(-np.log(1e-4), rel=1e-3)
