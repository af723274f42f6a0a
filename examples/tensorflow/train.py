"""Trains the detector from an f32 checkpoint in four ways, with and without amp-opt.

    ./dev tensorflow examples/tensorflow/train.py [--steps N] [--keras tf_keras]

It fails unless each run in mixed precision ends within 2% of its f32 run's loss, and
skips a step that overflows. Losses are those of an f32 network that has loaded the
run's checkpoint.
"""

import argparse
import contextlib
import dataclasses
import importlib
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import amp_opt.tensorflow
import centernet
import numpy as np
import tensorflow as tf

LOOP = Path(__file__).with_name("detection_loop.py")
TOLERANCE = 0.02


@dataclasses.dataclass
class Outcome:
    """How a run ended, and what a step that overflows then did."""

    loss: float
    overflow_skipped: bool
    # In mixed precision, the loss scale after that step.
    scale: float | None


@contextlib.contextmanager
def policy(keras: Any, name: str) -> Iterator[None]:
    keras.mixed_precision.set_global_policy(name)
    try:
        yield
    finally:
        keras.mixed_precision.set_global_policy("float32")


class Experiment:
    """A checkpoint of a briefly trained f32 network, and the ways to go on from it."""

    def __init__(self, keras: Any, folder: Path, steps: int) -> None:
        self.keras, self.folder, self.steps = keras, folder, steps
        self.start = str(folder / "start")
        keras.utils.set_random_seed(0)
        network = centernet.build_network(keras)
        train, _ = self._stepper(network, tf.function)
        train(centernet.make_data(seed=0), 10)
        tf.train.Checkpoint(network=network).write(self.start)

    def load(self, checkpoint: str, policy_name: str = "float32") -> Any:
        with policy(self.keras, policy_name):
            network = centernet.build_network(self.keras)
        status = tf.train.Checkpoint(network=network).read(checkpoint)
        status.assert_existing_objects_matched()
        return network

    def loss(self, checkpoint: str) -> float:
        """Return the loss on the training data of an f32 network with these weights."""
        images, labels = centernet.make_data(seed=1)
        outputs = self.load(checkpoint)(images)
        return float(tf.reduce_mean(centernet.detection_loss(labels, outputs)))

    def _same_weights(self, *checkpoints: str) -> bool:
        weights = (self.load(each).trainable_weights for each in checkpoints)
        return all(map(np.array_equal, *weights))

    def _outcome(self, end: str, scale: float | None) -> Outcome:
        return Outcome(
            self.loss(end), self._same_weights(end, f"{end}-overflow"), scale
        )

    def _finish(
        self, network: Any, train: Callable[[Any, int], Any], scale: Callable[[], Any]
    ) -> Outcome:
        end = str(self.folder / "end")
        train(centernet.make_data(seed=1), self.steps)
        tf.train.Checkpoint(network=network).write(end)
        train(centernet.overflowing_data(), 1)
        tf.train.Checkpoint(network=network).write(f"{end}-overflow")
        return self._outcome(end, scale())

    def by_fit(self, policy_name: str, convert: bool) -> Outcome:
        network = self.load(self.start, policy_name)

        class Detector(self.keras.Model):  # type: ignore[misc, name-defined]
            def compute_loss(
                self, x: Any, y: Any, y_pred: Any, *_: Any, **__: Any
            ) -> Any:
                return tf.reduce_mean(centernet.detection_loss(y, y_pred))

            def compute_metrics(self, *_: Any, **__: Any) -> dict[str, Any]:
                return {}

        model = Detector(network.input, network.output)
        model.compile(centernet.make_optimizer(self.keras, self.steps))
        if convert:
            amp_opt.tensorflow.mixed_precision(model)

        def train(data: Any, steps: int) -> None:
            dataset = centernet.batches(data)
            model.fit(dataset, steps_per_epoch=steps, shuffle=False, verbose=0)

        def scale() -> float | None:
            is_keras2 = self.keras.__version__.startswith("2.")
            name = "loss_scale" if is_keras2 else "dynamic_scale"
            return float(getattr(model.optimizer, name).numpy()) if convert else None

        return self._finish(network, train, scale)

    def _stepper(self, network: Any, function: Any) -> Any:
        optimizer = centernet.make_optimizer(self.keras, self.steps)
        variables = network.trainable_variables

        def train_step(images: Any, labels: Any) -> None:
            with tf.GradientTape() as tape:
                outputs = network(images, training=True)
                loss = tf.reduce_mean(centernet.detection_loss(labels, outputs))
            gradients = tape.gradient(loss, variables)
            optimizer.apply_gradients(zip(gradients, variables, strict=True))

        step = function(train_step)

        def train(data: Any, steps: int) -> None:
            for images, labels in centernet.batches(data).take(steps):
                step(images, labels)

        def scale() -> float | None:
            added = amp_opt.tensorflow.loss_scale(variables)
            return added.scale if added else None

        return train, scale

    def by_step(self, policy_name: str, convert: bool) -> Outcome:
        network = self.load(self.start, policy_name)
        function = amp_opt.tensorflow.function if convert else tf.function
        return self._finish(network, *self._stepper(network, function))

    def _run_loop(
        self, policy_name: str, convert: bool, environments: list[dict[str, str]]
    ) -> Outcome:
        """Run the loop in one process for each environment."""
        python = [sys.executable, *(["-m", "amp_opt"] if convert else [])]
        options = [f"--policy={policy_name}", f"--steps={self.steps}"]
        legacy = {"TF_USE_LEGACY_KERAS": str(int(self.keras.__name__ == "tf_keras"))}
        ends = [self.folder / f"loop{index}" for index in range(len(environments))]
        with contextlib.ExitStack() as running:
            processes = []
            for end, environment in zip(ends, environments, strict=True):
                process = subprocess.Popen(
                    [*python, str(LOOP), *options, self.start, str(end)],
                    env=os.environ | legacy | environment,
                    stderr=running.enter_context(open(f"{end}.log", "w")),
                )
                running.callback(process.kill)
                processes.append(process)
            # A worker waits for ever for one that has failed.
            while None in (codes := [p.poll() for p in processes]) and not any(codes):
                with contextlib.suppress(subprocess.TimeoutExpired):
                    processes[codes.index(None)].wait(1)
        log = "".join(Path(f"{end}.log").read_text() for end in ends)
        if any(codes):
            raise RuntimeError(f"{LOOP.name} failed:\n{log}")
        for line in re.findall("amp_opt: .*", log):
            print(line, file=sys.stderr)
        scales = [float(s) for s in re.findall(r"loss scale: (\S+)", log)]
        for other in ends[1:]:
            if not self._same_weights(f"{ends[0]}-overflow", f"{other}-overflow"):
                raise RuntimeError("the workers ended with different weights")
        return self._outcome(str(ends[0]), max(scales, default=None))

    def on_mirrored_replicas(self, policy_name: str, convert: bool) -> Outcome:
        return self._run_loop(policy_name, convert, [{}])

    def on_two_workers(self, policy_name: str, convert: bool) -> Outcome:
        with socket.socket() as first, socket.socket() as second:
            first.bind(("localhost", 0))
            second.bind(("localhost", 0))
            workers = [f"localhost:{s.getsockname()[1]}" for s in (first, second)]
        configs = [
            {"cluster": {"worker": workers}, "task": {"type": "worker", "index": index}}
            for index in range(2)
        ]
        environments = [{"TF_CONFIG": json.dumps(config)} for config in configs]
        return self._run_loop(policy_name, convert, environments)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--keras", choices=["keras", "tf_keras"], default="keras")
    options = parser.parse_args()
    passed = True
    with tempfile.TemporaryDirectory() as folder:
        keras = importlib.import_module(options.keras)
        experiment = Experiment(keras, Path(folder), options.steps)
        try:
            experiment.by_fit("mixed_float16", convert=False)
        except TypeError as error:
            print("plain mixed_float16:", str(error).strip().splitlines()[-1].strip())
        print(f"loss at the f32 checkpoint: {experiment.loss(experiment.start):.4f}")
        for way in (
            experiment.by_fit,
            experiment.by_step,
            experiment.on_mirrored_replicas,
            experiment.on_two_workers,
        ):
            wide = way("float32", convert=False)
            mixed = way("mixed_float16", convert=True)
            gap = mixed.loss / wide.loss - 1
            print(
                f"{way.__name__.replace('_', ' ')}: f32 {wide.loss:.4f}, "
                f"mixed {mixed.loss:.4f} ({gap:+.2%}); an overflow is "
                f"{'skipped' if mixed.overflow_skipped else 'NOT SKIPPED'}, "
                f"and leaves the scale at {mixed.scale:g}",
                flush=True,
            )
            passed &= abs(gap) <= TOLERANCE and mixed.overflow_skipped
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
