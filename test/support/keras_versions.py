"""Keras 2 and Keras 3, as the TensorFlow that is under test has them."""

import keras
import pytest

if keras.__version__.startswith("2."):
    keras2, keras3 = keras, None
else:
    import tf_keras

    keras2, keras3 = tf_keras, keras

KERASES = {"keras3": keras3, "keras2": keras2} if keras3 else {"keras2": keras2}
each_keras = pytest.mark.parametrize("keras", KERASES.values(), ids=KERASES)
needs_keras3 = pytest.mark.skipif(not keras3, reason="this TensorFlow has no Keras 3")
newest_keras = keras
