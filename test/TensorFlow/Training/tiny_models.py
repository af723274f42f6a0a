"""Small models and steps, and ways to see that they ran in a low type."""

import amp_opt.tensorflow
import numpy as np
import tensorflow as tf

_random = np.random.default_rng(0)
X = _random.normal(size=(8, 4)).astype(np.float32)
Y = _random.normal(size=(8, 2)).astype(np.float32) / 4
W = _random.normal(size=(4, 2)).astype(np.float32) / 4
# Labels whose gradient overflows f16 for the last example, and so for one replica.
HUGE_Y = np.concatenate([Y[:-1], [[1e7, 1e7]]]).astype(np.float32)


def dense_model(keras, base=None):
    """Return a two-layer model that always starts from the same weights."""
    x = keras.Input((4,))
    hidden = keras.layers.Dense(4, "tanh")(x)
    model = (base or keras.Model)(x, keras.layers.Dense(2)(hidden))
    model.set_weights([X[:4] / 4, np.zeros(4), W, np.zeros(2)])
    return model


def step_for(model, optimizer, factor=1.0):
    def step(x, y):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(y - model(x, training=True))) * factor
        variables = model.trainable_variables
        gradients = tape.gradient(loss, variables)
        optimizer.apply_gradients(zip(gradients, variables, strict=True))
        return loss

    return step


def flat(values):
    arrays = [np.ravel(tf.convert_to_tensor(v)) for v in tf.nest.flatten(values)]
    return np.concatenate(arrays).astype(np.float64)


def assert_low_and_close(mixed, wide, tolerance=5e-3):
    """The values differ by as much as rounding to a low type explains."""
    mixed, wide = flat(mixed), flat(wide)
    assert 1e-6 < np.linalg.norm(mixed - wide) / np.linalg.norm(wide) < tolerance


def update_of(model, train):
    """Return the change that `train()` makes to the model's weights."""
    before = flat(model.get_weights())
    train()
    return flat(model.get_weights()) - before


def state_of(model, optimizer):
    variables = optimizer.variables
    return flat(
        [model.get_weights(), list(variables() if callable(variables) else variables)]
    )


def matmul_types(name):
    report = amp_opt.tensorflow.reports()[name]
    return {op.type for op in report.ops if op.flops}
