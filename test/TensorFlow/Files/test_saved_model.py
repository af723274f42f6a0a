"""SavedModels: signatures, variables, and the folder."""

import filecmp
import json
import shutil
from pathlib import Path

import amp_opt
import numpy as np
import pytest
import tensorflow as tf
from graphs import count_casts, noise, relative_l2, run_in_amp, tool, v1, weight
from keras_versions import each_keras, keras2, keras3
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

X, IDS = noise(3, 8), np.array([[1, 4], [0, 2], [3, 3]], np.int32)
IMAGES = noise(2, 8, 8, 3)


class Network(tf.Module):
    def __init__(self):
        self.table = tf.Variable(noise(5, 8))
        self.first = tf.Variable(weight(8, 8))
        self.second = tf.Variable(weight(8, 4))
        self.calls = tf.Variable(0.0)

    @tf.function(input_signature=[tf.TensorSpec([None, 8])])
    def encode(self, x):
        return tf.tanh(x @ self.first)

    @tf.function(
        input_signature=[tf.TensorSpec([None, 8]), tf.TensorSpec([None, 2], tf.int32)]
    )
    def serve(self, x, ids):
        hidden = self.encode(x + tf.reduce_max(tf.gather(self.table, ids), 1))
        return {"hidden": hidden, "scores": self.encode(hidden) @ self.second}

    @tf.function(input_signature=[tf.TensorSpec([None, 8])])
    def count(self, x):
        return {"y": x @ self.second + self.calls.assign_add(1.0)}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    network, folder = Network(), tmp_path_factory.mktemp("saved") / "model"
    signatures = {"serving_default": network.serve, "count": network.count}
    tf.saved_model.save(network, str(folder), signatures)
    (folder / "assets.extra").mkdir()
    (folder / "assets.extra/notes.txt").write_text("kept")
    return network, folder


@pytest.fixture
def network(saved):
    shutil.copytree(saved[1], "in")
    return saved[0]


def convert(*flags):
    report = json.loads(tool("amp-opt", "in", "-o", "out", "--report=-", *flags).stdout)
    assert report["summary"]["low_flops_share"] == 1
    return report


def read_graph(folder):
    message = SavedModel.FromString(Path(folder, "saved_model.pb").read_bytes())
    return message.meta_graphs[0].graph_def


def assert_close(got, want, tolerance=1e-2):
    assert set(got) == set(want)
    for name in want:
        assert np.asarray(got[name]).dtype == np.float32
        assert relative_l2(got[name], want[name]) <= tolerance, name


def test_the_result_loads_and_keeps_its_variables_and_files(network):
    convert()
    loaded, want = tf.saved_model.load("out"), network.serve(X, IDS)
    got = loaded.signatures["serving_default"](x=tf.constant(X), ids=tf.constant(IDS))
    assert_close(got, want)
    assert relative_l2(got["scores"], want["scores"]) > 1e-5
    assert relative_l2(loaded.serve(X, IDS)["scores"], got["scores"]) == 0
    assert relative_l2(loaded.encode(X), network.encode(X)) < 1e-2
    assert loaded.first.dtype == tf.float32
    changes = filecmp.dircmp("in", "out")
    assert (changes.left_only, changes.right_only) == (["fingerprint.pb"], [])
    assert not any(
        each.diff_files or each.left_only for each in changes.subdirs.values()
    )


def test_the_first_loader_takes_it_too(network):
    convert()
    with tf.Graph().as_default(), v1.Session() as session:
        meta = v1.saved_model.load(session, ["serve"], "out")
        signature = meta.signature_def["serving_default"]
        feeds = {signature.inputs["x"].name: X, signature.inputs["ids"].name: IDS}
        got = session.run({k: v.name for k, v in signature.outputs.items()}, feeds)
    assert_close(got, network.serve(X, IDS))


def test_the_result_can_be_trained_further(network):
    convert()
    gradients = []
    for model in (network, tf.saved_model.load("out")):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(model.serve(X, IDS)["scores"] ** 2)
        gradients.append(tape.gradient(loss, [model.first, model.second]))
    for want, got in zip(*gradients, strict=True):
        assert relative_l2(got, want) < 1e-2


def test_amp_run_goes_by_the_signatures_keys(network):
    want, feeds = network.serve(X, IDS), {"x": X, "ids": IDS}
    assert_close(run_in_amp("in", feeds), want, 1e-5)
    assert_close(run_in_amp("in/saved_model.pb", feeds, "--amp"), want)
    report = convert("--calibrate", "in.npz", "--verify", "in.npz")
    assert [each["name"] for each in report["verify"]["outputs"]] == sorted(want)
    assert_close(run_in_amp("out", feeds), want)


def test_a_second_conversion_changes_nothing(network):
    convert()
    tool("amp-opt", "out", "-o", "again")
    assert filecmp.cmp("out/saved_model.pb", "again/saved_model.pb", shallow=False)


def test_a_signature_that_writes_a_variable(network):
    convert("--signature", "count")
    np.savez("in.npz", x=X)
    said = tool(
        "amp-run", "out", "--signature=count", "--inputs=in.npz", status=1
    ).stderr
    assert said.count("cannot run VarHandleOp") == 1
    assert "never written" in said
    loaded = tf.saved_model.load("out")
    count = loaded.signatures["count"]
    for calls in (1, 2):
        assert (
            relative_l2(count(x=tf.constant(X))["y"], X @ network.second + calls) < 1e-2
        )


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["-o", "out", "--signature", "serve"], "one of: count, serving_default"),
        (["-o", "out", "--outputs", "scores"], "goes by --signature"),
        (["-o", "out", "--low-io", "x"], "cannot change the types"),
        (["-o", "in"], "overwrite the input"),
        (["-o", "in/variables/out"], "inside the input"),
        (["-o", "."], "no SavedModel's folder"),
    ],
)
def test_what_cannot_be_done_is_refused(network, saved, flags, said):
    assert said in tool("amp-opt", "in", *flags, status=1).stderr
    assert [path.name for path in Path().iterdir()] == ["in"]
    assert not filecmp.dircmp("in", saved[1]).diff_files


@pytest.mark.parametrize("file", ["index", "data-00000-of-00001"])
@pytest.mark.parametrize("damage", ["missing", "short", "flipped"])
def test_a_damaged_checkpoint_is_named(network, file, damage):
    path = Path(f"in/variables/variables.{file}")
    data = bytearray(path.read_bytes())
    data[20] ^= 1
    path.write_bytes(data[:100] if damage == "short" else data)
    if damage == "missing":
        path.unlink()
    assert f"{path}: error: " in tool("amp-opt", "in", "-o", "out", status=1).stderr
    assert not Path("out").exists()


def test_a_weight_that_overflows_is_seen_in_the_checkpoint():
    network = Network()
    network.second.assign(network.second * 1e6)
    tf.saved_model.save(network, "in", network.serve)
    assert "overflows in f16" in tool("amp-opt", "in", "-o", "out").stderr
    loaded = tf.saved_model.load("out")
    assert_close(loaded.serve(X, IDS), network.serve(X, IDS))


@each_keras
def test_keras_exports_stay_low_from_layer_to_layer(keras):
    keras.utils.set_random_seed(0)
    layers = keras.layers
    model = keras.Sequential(
        [
            keras.Input([8, 8, 3], name="image"),
            layers.Conv2D(8, 3, activation="relu"),
            layers.MaxPooling2D(),
            layers.Reshape([9, 8]),
            layers.LayerNormalization(),
            layers.LSTM(8),
            layers.Dense(4),
        ]
    )
    if keras is keras3:
        model.export("in", verbose=False)
    else:
        model.save("in")
    report = convert()
    (got,) = (
        tf.saved_model.load("out").signatures["serving_default"](image=IMAGES).values()
    )
    assert relative_l2(got, model(IMAGES)) < 1e-2
    (got,) = run_in_amp("out", {"image": IMAGES}).values()
    assert relative_l2(got, model(IMAGES)) < 1e-2
    pools = [op for op in report["ops"] if op["op"] in {"Relu", "MaxPool"}]
    assert [op["type"] for op in pools] == ["f16", "f16"]
    assert not {op["name"] for op in pools} & {c["source"] for c in report["casts"]}
    assert count_casts(read_graph("out")) > count_casts(read_graph("in"))
    if keras is keras2:
        assert relative_l2(keras.models.load_model("out")(IMAGES), got) < 1e-2


@pytest.mark.parametrize("use_resource", [False, True])
def test_a_model_from_tensorflow_1(use_resource):
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [None, 8])
        hidden = x @ v1.Variable(weight(8, 8), use_resource=use_resource)
        y = hidden @ v1.Variable(weight(8, 4), use_resource=use_resource)
        session.run(v1.global_variables_initializer())
        want = session.run({"y": y, "hidden": hidden}, {x: X})
        builder = v1.saved_model.Builder("in")
        signatures = {
            name: v1.saved_model.predict_signature_def({"x": x}, outputs)
            for name, outputs in [
                ("serving_default", {"y": y}),
                ("other", {"h": hidden}),
            ]
        }
        builder.add_meta_graph_and_variables(session, ["serve"], signatures)
        builder.save()
    convert()
    assert relative_l2(run_in_amp("out", {"x": X})["y"], want["y"]) < 1e-2
    loaded = tf.saved_model.load("out").signatures
    assert_close(loaded["serving_default"](tf.constant(X)), {"y": want["y"]})
    assert loaded["other"](tf.constant(X))["h"].dtype == tf.float32


@each_keras
def test_a_cast_that_a_saved_gradient_names_stays(keras):
    layer = keras.layers.Dense(8, activation="swish", dtype="mixed_float16")
    inputs = keras.Input([8], name="x")
    model = keras.Model(inputs, layer(layer(inputs)))
    model.export("in", **({"verbose": False} if keras is keras3 else {}))
    convert()
    loaded = tf.saved_model.load("out")
    assert relative_l2(loaded.serve(X), model(X)) < 1e-2


def test_a_cast_that_a_collection_names_stays():
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [None, 8])
        hidden = tf.raw_ops.Cast(x=x @ weight(8, 8), DstT=tf.float32)
        v1.add_to_collection("features", hidden)
        y = hidden @ weight(8, 4)
        want = session.run([y, hidden], {x: X})
        v1.saved_model.simple_save(session, "in", {"x": x}, {"y": y})
    convert()
    with tf.Graph().as_default(), v1.Session() as session:
        v1.saved_model.load(session, ["serve"], "out")
        got = session.run([y.name, *v1.get_collection("features")], {x.name: X})
    assert_close(dict(enumerate(got)), dict(enumerate(want)))


def test_a_session_takes_the_signatures_inputs_alone(network):
    with amp_opt.Session("in", amp=True) as session:
        assert [port.name for port in session.inputs] == ["ids", "x"]
        assert_close(session.run({"x": X, "ids": IDS}), network.serve(X, IDS))
