"""amp_opt.tensorflow.check, on models that fail to build."""

import amp_opt
import numpy as np
import pytest
import tensorflow as tf
from amp_opt.tensorflow import check

IMAGE = tf.TensorSpec([2, 64, 64, 3])
X = np.ones((2, 8, 8, 3), np.float32)


def diagnose(subject, *inputs):
    with pytest.raises(amp_opt.ShapeError) as caught:
        check(subject, *inputs)
    (error,) = (d for d in caught.value.report.diagnostics if d.severity == "error")
    assert error.source.file == __file__
    assert f"{__file__}:{error.source.line}" in str(caught.value)
    return error


def deeplab_parts(keras, divisor):
    """DeepLabV3+ on MobileNetV2, whose skip features are an eighth of the input."""
    layers, size = keras.layers, IMAGE.shape[1]
    mobilenet = keras.applications.MobileNetV2(IMAGE.shape[1:], 0.35, False, None)
    taps = [mobilenet.get_layer(f"block_{n}_expand_relu").output for n in (6, 13)]
    return {
        "encoder": keras.Model(mobilenet.input, taps),
        "atrous": [layers.Conv2D(8, 3, 1, "same", dilation_rate=r) for r in (1, 2, 3)],
        "pool": layers.GlobalAveragePooling2D(keepdims=True),
        "pooled": layers.Conv2D(8, 1),
        "spread": layers.UpSampling2D(size // 16, interpolation="bilinear"),
        "pyramid": layers.Concatenate(),
        "project": layers.Conv2D(16, 1),
        "upsample": layers.UpSampling2D(
            16 // divisor, interpolation="bilinear", name="decoder_upsample"
        ),
        "reduce": layers.Conv2D(4, 1),
        "join": layers.Concatenate(name="decoder_join"),
        "classify": layers.Conv2D(3, 3, padding="same"),
    }


def deeplab(parts, image):
    skip, deep = parts["encoder"](image)
    pooled = parts["spread"](parts["pooled"](parts["pool"](deep)))
    x = parts["pyramid"]([pooled, *(branch(deep) for branch in parts["atrous"])])
    x = parts["upsample"](parts["project"](x))
    x = parts["join"]([x, parts["reduce"](skip)])
    return parts["classify"](x)


def functional_deeplab(keras, divisor):
    def build():
        image = keras.Input(IMAGE.shape[1:])
        return keras.Model(image, deeplab(deeplab_parts(keras, divisor), image))

    return (build,)


def subclassed_deeplab(keras, divisor):
    class DeepLab(keras.Model):
        def __init__(self):
            super().__init__()
            self.parts = deeplab_parts(keras, divisor)

        def call(self, image):
            return deeplab(self.parts, image)

    return DeepLab(), IMAGE


@pytest.mark.parametrize("written", [functional_deeplab, subclassed_deeplab])
def test_deeplab_that_upsamples_to_a_quarter(keras, written):
    error = diagnose(*written(keras, 4))
    assert "decoder_join" in error.node
    assert error.source.code.startswith('x = parts["join"]')
    assert "16x16x16" in error.message and "8x8x4" in error.message
    helps = [note for note in error.notes if note.startswith("help: ")]
    assert any("decoder_upsample" in note and "8x8" in note for note in helps), helps
    lines = [source.code for source in error.note_sources if source]
    assert 'x = parts["upsample"](parts["project"](x))' in lines


def test_deeplab_that_upsamples_to_an_eighth(keras):
    assert check(*functional_deeplab(keras, 8)).status == "ok"


def concatenate(layers, x):
    return layers.Concatenate()([x, layers.MaxPooling2D()(x)])


def add_layer(layers, x):
    return layers.Add()([x, layers.Conv2D(5, 1)(x)])


def add_operator(layers, x):
    return x + layers.Conv2D(3, 3)(x)


def reshape(layers, x):
    return layers.Reshape((7, 5))(layers.Conv2D(2, 1)(x))


def matmul(layers, x):
    return (shared := layers.Dense(4))(shared(layers.Flatten()(x)))


def convolve_channels(layers, x):
    return (shared := layers.Conv2D(4, 1))(shared(x))


def convolve_too_little(layers, x):
    return layers.Conv2D(4, 5)(layers.MaxPooling2D(4)(x))


FAULTS = {
    concatenate: "Concat",
    add_layer: "Add",
    add_operator: "Add",
    reshape: "Reshape",
    matmul: "MatMul",
    convolve_channels: "Conv2D",
    convolve_too_little: "Conv2D",
}


class Layers:
    """Makes each layer once, so that a subclassed model's call may run again."""

    def __init__(self, keras):
        self.keras, self.made = keras, {}

    def __getattr__(self, kind):
        make = getattr(self.keras.layers, kind)
        return lambda *args: self.made.setdefault((kind, args), make(*args))


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.__name__)
@pytest.mark.parametrize("style", ["functional", "subclassed", "block"])
def test_the_usual_refusals(keras, fault, style):
    layers = Layers(keras)

    class Block(keras.Model):
        def call(self, x):
            return fault(layers, x)

    def build():
        x = keras.Input(X.shape[1:])
        return keras.Model(x, Block()(x) if style == "block" else fault(layers, x))

    error = diagnose(Block(), X) if style == "subclassed" else diagnose(build)
    assert error.message.startswith(FAULTS[fault])
    assert error.source.line == fault.__code__.co_firstlineno + 1


def test_a_sequential_model(keras):
    def build(size):
        layers = [keras.layers.MaxPooling2D(4), keras.layers.Conv2D(4, 5)]
        return keras.Sequential([keras.Input((size, size, 3)), *layers])

    assert diagnose(build, 8).message.startswith("Conv2D")
    assert check(build, 32).status == "ok"


def test_plain_tensorflow_in_a_branch_of_a_nested_function():
    w = tf.Variable(tf.ones((5, 2)))

    @tf.function
    def inner(x):
        rows = tf.reshape(x, [-1, 3], name="rows")
        return tf.cond(tf.reduce_sum(x) > 0, lambda: tf.matmul(rows, w), lambda: rows)

    error = diagnose(lambda x: inner(x), X)
    assert "tf.matmul(rows, w)" in error.source.code
    assert any("'rows'" in note for note in error.notes)
    assert not tf.config.functions_run_eagerly()


def test_a_sound_model_is_usable_afterwards(keras):
    keras.mixed_precision.set_global_policy("mixed_float16")
    model = keras.Sequential([keras.layers.Conv2D(2, 3, kernel_initializer="ones")])
    assert check(model, X).status == "ok"
    assert np.array_equal(model(X), np.full((2, 6, 6, 2), 27))


def test_other_failures_are_raised_as_they_are():
    def forward(x):
        try:
            tf.concat([x, x[:, 1:]], 0)
        except ValueError:
            raise KeyError("not about shapes") from None

    with pytest.raises(KeyError, match="not about shapes"):
        check(forward, X)


def test_wrong_arguments(keras):
    with pytest.raises(TypeError, match="needs inputs"):
        check(keras.layers.Dense(1))
    with pytest.raises(TypeError, match="not str"):
        check("model.pb")
