"""Sets TensorFlow up with two CPU devices, and gives each test a clean slate."""

import sys
from pathlib import Path

import amp_opt.tensorflow
import pytest
import tensorflow as tf
from amp_opt.tensorflow import _summary
from garbage import seldom_collected  # noqa: F401
from keras_versions import KERASES

sys.path.append(str(Path(__file__).parents[3] / "examples/tensorflow"))
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0],
    [tf.config.LogicalDeviceConfiguration()] * 2,
)


@pytest.fixture(params=KERASES)
def keras(request):
    KERASES[request.param].utils.set_random_seed(0)
    return KERASES[request.param]


@pytest.fixture(scope="session")
def mirrored():
    """One for all tests: a second strategy would reuse the first's collective keys."""
    return tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])


@pytest.fixture
def said(caplog):
    """Returns the lines that amp_opt has logged."""
    return lambda: [r.getMessage() for r in caplog.records if r.name == "amp_opt"]


@pytest.fixture(autouse=True)
def clean_slate(monkeypatch):
    monkeypatch.setattr(_summary, "_history", _summary._History())
    yield
    amp_opt.tensorflow.disable()
    for package in KERASES.values():
        package.mixed_precision.set_global_policy("float32")
