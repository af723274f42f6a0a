"""The short form of examples/tensorflow/train.py."""

import functools

import pytest
from keras_versions import keras2, newest_keras
from train import Experiment

STEPS = 60


@pytest.fixture(scope="module")
def experiment(tmp_path_factory):
    return functools.cache(
        lambda keras: Experiment(keras, tmp_path_factory.mktemp("run"), STEPS)
    )


def assert_trains(experiment, mixed, wide):
    assert wide.loss < 0.6 * experiment.loss(experiment.start)
    assert mixed.loss != wide.loss
    assert mixed.loss == pytest.approx(wide.loss, rel=0.02)
    assert mixed.overflow_skipped and not wide.overflow_skipped
    assert mixed.scale < 2**15


def test_plain_mixed_float16_raises(keras, experiment):
    for way in (experiment(keras).by_fit, experiment(keras).by_step):
        with pytest.raises(TypeError, match="'y' of 'Mul' Op has type float16"):
            way("mixed_float16", convert=False)


def test_by_fit_and_by_a_custom_step(keras, experiment):
    run = experiment(keras)
    wide = run.by_step("float32", convert=False)
    assert_trains(run, run.by_fit("mixed_float16", convert=True), wide)
    assert_trains(run, run.by_step("mixed_float16", convert=True), wide)


# A process takes long to start, so each Keras gets one strategy here.
def test_an_unedited_loop_on_mirrored_replicas(experiment):
    run = experiment(keras2)
    wide = run.on_mirrored_replicas("float32", convert=False)
    assert_trains(run, run.on_mirrored_replicas("mixed_float16", convert=True), wide)


def test_an_unedited_loop_on_two_workers(experiment):
    run = experiment(newest_keras)
    # Two replicas split a batch as two workers do.
    wide = run.on_mirrored_replicas("float32", convert=False)
    assert_trains(run, run.on_two_workers("mixed_float16", convert=True), wide)
