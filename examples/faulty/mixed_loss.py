"""A training step that raises under mixed_float16: f32 labels meet f16 scores.

It knows nothing of amp-opt, and trains when it is run like this:

    python -m amp_opt examples/faulty/mixed_loss.py
"""

from typing import Any

import tensorflow as tf

tf.keras.utils.set_random_seed(0)
tf.keras.mixed_precision.set_global_policy("mixed_float16")
model = tf.keras.Sequential([tf.keras.Input([8]), tf.keras.layers.Dense(4, "softmax")])
optimizer = tf.keras.optimizers.SGD(0.5)


def train_step(inputs: Any, labels: Any) -> Any:
    with tf.GradientTape() as tape:
        loss = -tf.reduce_sum(labels * tf.math.log(model(inputs))) / len(inputs)
    variables = model.trainable_variables
    optimizer.apply_gradients(
        zip(tape.gradient(loss, variables), variables, strict=True)
    )
    return loss


step = tf.function(train_step)
inputs = tf.random.normal([32, 8])
labels = tf.one_hot(tf.argmax(inputs[:, :4], 1), 4)
losses = [float(step(inputs, labels)) for _ in range(20)]
print(f"the loss went from {losses[0]:.1f} to {losses[-1]:.1f}")
