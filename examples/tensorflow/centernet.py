"""A small CenterNet-style detector, its loss and synthetic data. It is all f32 code."""

from typing import Any

import numpy as np
import tensorflow as tf

SIZE = 16
STRIDE = 2
CLASSES = 2
BATCH = 8
IMAGES = 64


def build_network(keras: Any) -> Any:
    """Return a network that gives a heatmap of centres, and a box size at each."""
    layers = keras.layers

    def block(x: Any, channels: int, stride: int) -> Any:
        x = layers.Conv2D(channels, 3, stride, "same", use_bias=False)(x)
        return layers.ReLU()(layers.BatchNormalization(momentum=0.8)(x))

    image = keras.Input((SIZE, SIZE, 3))
    fine = block(image, 8, STRIDE)
    coarse = layers.UpSampling2D()(block(fine, 8, 2))
    features = block(layers.Concatenate()([fine, coarse]), 8, 1)
    prior = keras.initializers.Constant(-2.19)
    heatmap = layers.Conv2D(CLASSES, 1, bias_initializer=prior)(features)
    size = layers.Conv2D(2, 1)(features)
    return keras.Model(image, {"heatmap": heatmap, "size": size})


def detection_loss(labels: dict[str, Any], outputs: dict[str, Any]) -> Any:
    """Return each image's penalty-reduced focal loss, plus an L1 loss on box sizes.

    Under mixed_float16 the outputs are f16 and the labels f32, so the first product of
    the two raises. Casting the labels is no cure: 1 - 1e-4 is 1 in f16.
    """
    target = labels["heatmap"]
    centres = tf.cast(tf.equal(target, 1.0), tf.float32)
    p = tf.clip_by_value(tf.sigmoid(outputs["heatmap"]), 1e-4, 1 - 1e-4)
    positive = centres * (tf.pow(1 - p, 2) * tf.math.log(p))
    negative = tf.pow(1 - target, 4) * (tf.pow(p, 2) * tf.math.log(1 - p))
    focal = -tf.reduce_sum(positive + negative, [1, 2, 3])
    at_centre = tf.reduce_max(centres, -1, keepdims=True)
    size = tf.reduce_sum(
        at_centre * tf.abs(outputs["size"] - labels["size"]), [1, 2, 3]
    )
    objects = tf.maximum(tf.reduce_sum(centres, [1, 2, 3]), 1.0)
    return labels["weight"] * (focal + 0.1 * size) / objects


def make_data(seed: int) -> tuple[Any, dict[str, Any]]:
    """Return noisy images of two boxes each, coloured by class, and their labels."""
    random = np.random.default_rng(seed)
    cells = SIZE // STRIDE
    images = random.normal(0, 0.5, (IMAGES, SIZE, SIZE, 3)).astype(np.float32)
    heatmap = np.zeros((IMAGES, cells, cells, CLASSES), np.float32)
    size = np.zeros((IMAGES, cells, cells, 2), np.float32)
    rows, columns = np.mgrid[:cells, :cells]
    for index in np.repeat(range(IMAGES), 2):
        kind = random.integers(CLASSES)
        y, x = random.integers(1, cells - 1, 2)
        height, width = random.integers(1, 4, 2)
        top, left = y * STRIDE + 1, x * STRIDE + 1
        images[
            index, top - height : top + height, left - width : left + width, kind
        ] += 1
        peak = np.exp(-((rows - y) ** 2 + (columns - x) ** 2) / 1.5)
        heatmap[index, ..., kind] = np.maximum(heatmap[index, ..., kind], peak)
        size[index, y, x] = height, width
    weight = np.ones(IMAGES, np.float32)
    return images, {"heatmap": heatmap, "size": size, "weight": weight}


def batches(data: Any) -> Any:
    """Return `data` as an endless dataset of batches, always in one order."""
    return tf.data.Dataset.from_tensor_slices(data).batch(BATCH, True).repeat()


def overflowing_data() -> tuple[Any, dict[str, Any]]:
    """Return data whose gradients overflow f16, for each batch's last image alone."""
    images, labels = make_data(seed=1)
    labels["weight"][BATCH - 1 :: BATCH] = 1e9
    return images, labels


def make_optimizer(keras: Any, steps: int) -> Any:
    """Return Adam, with a rate that decays over `steps`."""
    schedule = keras.optimizers.schedules.CosineDecay(0.004, steps, alpha=0.05)
    return keras.optimizers.Adam(schedule)
