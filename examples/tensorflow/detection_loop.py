"""A training loop shaped like the Object Detection API's. It knows nothing of amp-opt.

Its step is local to `train_loop`, takes an iterator, clips its gradients and has no
loss scaling. It runs on two mirrored replicas, or as one worker if TF_CONFIG is set.
With --policy mixed_float16 it raises the Mul error, unless it is run like this:

    python -m amp_opt detection_loop.py --policy mixed_float16 FROM TO
"""

import argparse
import os
from typing import Any

import centernet
import tensorflow as tf


def train_loop(strategy: Any, keras: Any, start: str, end: str, steps: int) -> None:
    """Train from the checkpoint `start`, and write the checkpoint `end`.

    One more step follows on a batch that overflows, and writes `end`-overflow.
    """
    with strategy.scope():
        network = centernet.build_network(keras)
        optimizer = centernet.make_optimizer(keras, steps)
        checkpoint = tf.train.Checkpoint(network=network)
        checkpoint.read(start).assert_existing_objects_matched()

    def train_step(images: Any, labels: Any) -> Any:
        with tf.GradientTape() as tape:
            losses = centernet.detection_loss(labels, network(images, training=True))
            loss = tf.reduce_sum(losses) / centernet.BATCH
        variables = network.trainable_variables
        gradients, _ = tf.clip_by_global_norm(tape.gradient(loss, variables), 10.0)
        optimizer.apply_gradients(zip(gradients, variables, strict=True))
        return loss

    def sample_and_train(iterator: Any) -> Any:
        losses = strategy.run(train_step, args=next(iterator))
        return strategy.reduce("SUM", losses, axis=None)

    def distributed_train_step(iterator: Any, count: Any) -> Any:
        for _ in tf.range(count - 1):
            sample_and_train(iterator)
        return sample_and_train(iterator)

    step = tf.function(distributed_train_step)

    def train(data: Any, count: int) -> None:
        dataset = strategy.experimental_distribute_dataset(centernet.batches(data))
        step(iter(dataset), tf.constant(count))

    train(centernet.make_data(seed=1), steps)
    checkpoint.write(end)
    train(centernet.overflowing_data(), 1)
    checkpoint.write(f"{end}-overflow")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("start", help="the checkpoint to read")
    parser.add_argument("end", help="the checkpoint to write")
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--policy", default="float32")
    options = parser.parse_args()
    if "TF_CONFIG" in os.environ:
        strategy = tf.distribute.MultiWorkerMirroredStrategy()
    else:
        cpu = tf.config.list_physical_devices("CPU")[0]
        halves = [tf.config.LogicalDeviceConfiguration()] * 2
        tf.config.set_logical_device_configuration(cpu, halves)
        gpus = tf.config.list_logical_devices("GPU")
        strategy = tf.distribute.MirroredStrategy(
            gpus[:2] if len(gpus) > 1 else ["CPU:0", "CPU:1"]
        )
    tf.keras.mixed_precision.set_global_policy(options.policy)
    train_loop(strategy, tf.keras, options.start, options.end, options.steps)


if __name__ == "__main__":
    main()
