"""Keras's image classifiers, frozen and as SavedModels, beside Grappler's painting.

`pytest -s` prints the figures.
"""

import functools
import json
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from graphs import count_casts, relative_l2, run_in_amp, tool, trace, v1
from tensorflow.python.grappler import tf_optimizer

NAMES = ["MobileNetV2", "ResNet50", "EfficientNetB0"]
SIZE, TARGET = 224, 1e-2
CONTRACTIONS = {"Conv2D", "DepthwiseConv2dNative", "MatMul"}


def draw_images(name, count, seed):
    """Blurred noise, so that images differ at every scale as photographs do."""
    random = np.random.default_rng(seed)
    layers = [random.normal(0, 1, (count, side, side, 3)) for side in (1, 3, 12, SIZE)]
    total = sum(tf.image.resize(layer, [SIZE, SIZE]) for layer in layers)
    pixels = np.clip(128 + 30 * total.numpy(), 0, 255)
    return pixels if name == "EfficientNetB0" else pixels / 127.5 - 1


@functools.cache
def build(name):
    keras.utils.set_random_seed(0)
    return getattr(keras.applications, name)(weights=None, classifier_activation=None)


def prepare(name, shifted):
    """Return a model with statistics from a few batches, two images, and its logits.

    As Keras initialises them, batch norms cut every channel in the middle. Such a
    network is chaotic: each layer magnifies the errors of those before it. `shifted`
    draws their scales and shifts at random too, so that most units are active.
    """
    model, random = build(name), np.random.default_rng(0)
    norms = [n for n in model.layers if isinstance(n, keras.layers.BatchNormalization)]
    for norm in norms:
        size = norm.gamma.shape
        norm.gamma.assign(random.uniform(0.5, 1, size) if shifted else np.ones(size))
        norm.beta.assign(random.uniform(0, 1, size) if shifted else np.zeros(size))
    for batch in range(2):
        for norm in norms:
            norm.momentum = batch / (batch + 1)
        model(draw_images(name, 3, batch), training=True)
    images = draw_images(name, 2, seed=9)
    logits = model(images).numpy()
    assert relative_l2(logits[0], logits[1]) > 10 * TARGET
    return model, images, logits


def count_grapplers_casts(graph, output):
    """The casts between what Grappler paints low and what it does not.

    Its CPU mode paints as on a GPU, but keeps each low op in f32 between roundings. A
    wide op between two low ones looks the same, so this count is if anything too small.
    """
    meta = v1.MetaGraphDef(graph_def=graph)
    meta.collection_def["train_op"].node_list.value.append(output)
    config = v1.ConfigProto()
    config.graph_options.rewrite_options.optimizers.append("auto_mixed_precision_cpu")
    config.graph_options.rewrite_options.min_graph_nodes = -1
    nodes = {n.name: n for n in tf_optimizer.OptimizeGraph(config, meta).node}

    def is_rounding(name):
        return name.endswith("AutoMixedPrecision")

    def get_source(tensor):
        return get_source(nodes[tensor].input[0]) if is_rounding(tensor) else tensor

    rounded = {get_source(name).split(":")[0] for name in nodes if is_rounding(name)}
    low = {name for name in rounded if any(map(is_rounding, nodes[name].input))}
    low -= {name for name in low if nodes[name].op in {"Mean", "Sum", "Rsqrt"}}
    return len(
        {
            get_source(tensor)
            for name, node in nodes.items()
            for tensor in filter(is_rounding, node.input)
            if not is_rounding(name)
            and (name in low) != (get_source(tensor).split(":")[0] in low)
        }
    )


def convert(source, result, *flags):
    report = json.loads(
        tool("amp-opt", source, "-o", result, "--report=-", *flags).stdout
    )
    assert report["summary"]["low_flops_share"] >= 0.99
    return report["summary"]


def convert_frozen(model, images):
    case = trace(model, images, dynamic=(0,), frozen=True)
    summary = convert("in.pb", "out.pb", *case.flags)
    result = v1.GraphDef.FromString(Path("out.pb").read_bytes())
    assert summary["casts"] == count_casts(result)
    logits = case.run(result), run_in_amp("out.pb", case.feeds, *case.flags)
    return case, summary, [each["y0"] for each in logits]


def judge(title, summary, results, want):
    errors = [relative_l2(got, want) for got in results]
    print(f"\n{title}: {summary['low_flops_share']:.1%} low, {summary['casts']} casts,")
    print(f"  error {errors[0]:.1e} in TensorFlow, {errors[1]:.1e} in amp-run")
    return max(errors)


@pytest.mark.parametrize("name", NAMES)
def test_frozen_and_saved(name):
    model, images, want = prepare(name, shifted=True)
    case, summary, results = convert_frozen(model, images)
    assert judge(f"{name} frozen", summary, results, want) <= TARGET
    peer = count_grapplers_casts(case.graph, "y0")
    print(f"  Grappler: {peer} casts")
    assert summary["casts"] <= peer

    spec = tf.TensorSpec([None, SIZE, SIZE, 3], name="image")
    model.export("in", input_signature=[spec], verbose=False)
    summary, loaded = convert("in", "out"), tf.saved_model.load("out")
    results = loaded.serve(images), run_in_amp("out", {"image": images})["output_0"]
    assert judge(f"{name} saved", summary, results, want) <= TARGET
    graph = tf.function(model).get_concrete_function(spec).graph.as_graph_def()
    peer = count_grapplers_casts(graph, "Identity")
    print(f"  Grappler: {peer} casts")
    assert summary["casts"] <= peer


def round_factors(graph):
    """Round only what contractions read: the least that any f16 model must do."""
    result = v1.GraphDef()
    result.CopyFrom(graph)
    for node in [each for each in result.node if each.op in CONTRACTIONS]:
        for index in (0, 1):
            for kinds in [(tf.float32, tf.float16), (tf.float16, tf.float32)]:
                name = f"{node.name}/{index}/{kinds[1].name}"
                cast = result.node.add(name=name, op="Cast", input=[node.input[index]])
                for key, kind in zip(["SrcT", "DstT"], kinds, strict=True):
                    cast.attr[key].type = kind.as_datatype_enum
                node.input[index] = name
    return result


@pytest.mark.parametrize("name", NAMES)
def test_as_keras_initialises_them(name):
    model, images, want = prepare(name, shifted=False)
    case, summary, results = convert_frozen(model, images)
    error = judge(f"{name} as initialised", summary, results, want)
    floor = relative_l2(case.run(round_factors(case.graph))["y0"], want)
    print(f"  rounding the factors alone: {floor:.1e}")
    if error > TARGET and error < 3 * floor:
        pytest.xfail(f"{error:.1e}; rounding the factors alone gives {floor:.1e}")
    assert error <= TARGET
