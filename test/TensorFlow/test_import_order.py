"""A session shares a process with TensorFlow's protobuf, abseil, oneDNN and LLVM."""

import pytest
from import_order import SESSION, check_order

# The convolution takes oneDNN, and compiling it takes LLVM.
TENSORFLOW = """
import tensorflow as tf
def convolve():
    return tf.nn.conv2d(tf.ones([1, 8, 8, 4]), tf.ones([3, 3, 4, 2]), 1, "VALID")
for compiled in (False, True):
    assert (tf.function(convolve, jit_compile=compiled)().numpy() == 36).all()
"""


@pytest.mark.parametrize(
    "steps",
    [(TENSORFLOW, SESSION, TENSORFLOW), (SESSION, TENSORFLOW, SESSION)],
    ids=["before", "after"],
)
def test_tensorflow_is_imported(tmp_path, steps):
    check_order(tmp_path, *steps)
