"""Foreign ops, on odder attributes than ONNX's own tests have."""

import os
from pathlib import Path

import numpy as np
import pytest
from cases import TOLERANCES, Case, write_case
from evaluator import open_session
from harness import build as build_text
from harness import noise
from node_suite import run_model
from runner import run_case


def indexing(g):
    x = g.x(2, 3, 4, 5)
    g("GatherND", x, g.ints(-2, 2, 3, 2, 2))
    g("GatherND", x, g.ints(-3, 3, 2, 6, 2), batch_dims=1)
    g("Trilu", x, g.ints(-2, 2))
    g("Trilu", x, upper=0)
    g("OneHot", g.ints(-4, 4, 2, 3), 4, np.float32([2, 5]), axis=1)
    g("Hardmax", x, axis=2)
    g("ReverseSequence", x, g.ints(1, 4, 2), batch_axis=0, time_axis=1)
    g("CumSum", g.x(3, 37), -1)
    g("CumSum", x, 1, exclusive=1, reverse=1)
    g("CumSum", g.ints(-9, 9, 11, 2), 0, exclusive=1)


def einsums(g):
    g("Einsum", g.x(2, 5, 3, 4), g.x(2, 6, 3, 4), equation="bqhd,bkhd->bhqk")
    g("Einsum", g.x(2, 1, 3, 4), g.x(1, 5, 4, 2), equation="...ij,...jk")
    g("Einsum", g.x(3, 4), g.x(4, 5), g.x(5, 3, 2), equation="ab, bc, cad -> da")
    g("Einsum", g.x(3, 2, 3), g.x(4), equation="iji,k->ki")
    g("Einsum", g.x(3, 4), equation="ba")


def images(g):
    x = g.x(2, 4, 5, 6)
    g("ConvTranspose", x, g.weight(4, 3, 3, 2), g.weight(6), group=2, strides=[2, 3])
    odd = {"dilations": [2, 1], "pads": [1, 4, 0, 2], "output_padding": [1, 0]}
    g("ConvTranspose", x, g.weight(4, 2, 3, 3), strides=[2, 2], **odd)
    g("ConvTranspose", g.x(1, 2, 7), g.weight(2, 3, 4), strides=[2], pads=[1, 1])
    g("SpaceToDepth", g("DepthToSpace", x, blocksize=2, mode="CRD"), blocksize=2)
    g("GroupNormalization", x, g.weight(4), g.weight(4), num_groups=2)
    g("LpNormalization", x, axis=1)
    window = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 0, 1, 1]}
    g("MaxPool", x, count=2, ceil_mode=1, **window)


def recurrences(g):
    lengths = g.feed(np.int32([5, 1, 3]))
    for op, gates, attributes in [
        ("LSTM", 4, {"direction": "bidirectional"}),
        ("LSTM", 4, {"input_forget": 1, "clip": 0.5}),
        ("GRU", 3, {"direction": "reverse", "linear_before_reset": 1}),
        ("GRU", 3, {}),
        ("RNN", 1, {"activations": ["LeakyRelu"], "activation_alpha": [0.1]}),
    ]:
        ways = 2 if attributes.get("direction") == "bidirectional" else 1
        weights = [g.weight(ways, gates * 4, width) for width in (6, 4)]
        rest = [g.weight(ways, gates * 8), lengths, g.x(ways, 3, 4)]
        if op == "LSTM":
            rest += [g.x(ways, 3, 4), g.weight(ways, 12)]
        count = 3 if op == "LSTM" else 2
        g(op, g.x(5, 3, 6), *weights, *rest, count=count, hidden_size=4, **attributes)


def resampling(g):
    g.opset = 19
    image = g.x(1, 2, 9, 11)
    for mode in ("linear", "cubic"):
        g("Resize", image, "", "", [1, 2, 4, 15], mode=mode, antialias=1)
    for policy in ("not_larger", "not_smaller"):
        options = {"axes": [2, 3], "keep_aspect_ratio_policy": policy}
        g("Resize", image, "", "", [5, 7], mode="linear", **options)
    region = g.reals([0, 0, 0.125, -0.25, 1, 1, 0.875, 0.75])
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize"}
    for mode in ("nearest", "linear"):
        g("Resize", image, region, "", [1, 2, 5, 7], mode=mode, **crop)
    window = {"strides": [2, 1], "pads": [1, 0, 1, 2], "dilations": [1, 2]}
    g("Col2Im", g.x(2, 12, 24), [6, 6], [2, 3], strides=[2, 1], pads=[1, 0, 1, 2])
    offsets, mask = g.x(2, 24, 4, 6), g.x(2, 12, 4, 6)
    filters = [g.x(2, 4, 6, 8), g.weight(6, 2, 2, 3), offsets, g.weight(6), mask]
    g("DeformConv", *filters, group=2, offset_group=2, **window)


def signals(g):
    g.opset = 17
    signal = g.x(2, 12, 3, 2)
    for length in (7, 16):
        g("DFT", signal, g.feed(np.array(length)), axis=1)
    g("DFT", signal, axis=-2, inverse=1)
    g("STFT", g.x(2, 40, 1), g.feed(np.array(5)), g.weight(16))


def function_bodies(g):
    g("Attention", g.x(2, 4, 5, 8), g.x(2, 2, 5, 8), g.x(2, 2, 5, 8), is_causal=1)
    x = g.x(3, 7)
    g("Selu", x, alpha=2.0)
    g("Mish", x)
    g("ReduceLogSum", g("Abs", x), [1])


def routines(g):
    g.opset = 20  # ONNX Runtime has no later RoiAlign.
    ties = g.feed(g.reals(g.random.integers(0, 4, (3, 9, 2))))
    g("TopK", ties, g.feed(np.int64([4])), axis=1, count=2)
    g("TopK", ties, [9], axis=-2, largest=0, count=2)
    g("NonZero", ties)
    g("NonZero", g.x(0, 3))
    g("Compress", ties, g("Less", g.x(9), 0.0), axis=1)
    g("Unique", ties, count=4)
    g("ScatterND", ties, g.ints(-3, 3, 5, 2), g.x(5, 2), reduction="add")
    g("ScatterElements", ties, g.ints(-9, 9, 2, 4, 2), g.x(2, 4, 2), axis=1)
    for count in (40, 0):
        g("NonMaxSuppression", g.x(2, count, 4), g.x(2, 3, count), [9], 0.2, -0.5)
    image, regions = g.x(2, 3, 8, 9), g.reals([[1, 2, 14, 9], [-3, 5, 30, 7.5]])
    size = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5}
    g("RoiAlign", image, regions, [1, 0], **size)
    for mode in ("nearest", "linear"):
        for padding in ("zeros", "border", "reflection"):
            g("GridSample", image, g.x(2, 4, 5, 2), mode=mode, padding_mode=padding)


def check(build, dtype, args, folder):
    write_case(build.__name__, Case(build, dtype, TOLERANCES[dtype]), folder)
    fault = run_case("amp-run", folder, ["--threads", "1", *args])
    assert fault is None, fault


EXPANDED = [indexing, einsums, images, recurrences, function_bodies]


@pytest.mark.parametrize("dtype", ["f32", "f16"])
@pytest.mark.parametrize("build", EXPANDED)
def test_an_expansion_is_interpreted(build, dtype, tmp_path):
    check(build, dtype, ["--interpret"], tmp_path)


@pytest.mark.parametrize("build", EXPANDED)
def test_an_expansion_compiles_for_cuda(build, tmp_path, monkeypatch):
    double = Path(os.environ["AMP_BUILD_DIR"], "test", "cuda-double")
    monkeypatch.setenv("AMP_CUDA_LIBRARY_PATH", str(double))
    monkeypatch.setenv("AMP_DOUBLE_SM", "80")
    check(build, "f32", ["--device", "cuda", "--embed-kernel-ir"], tmp_path)


@pytest.mark.parametrize("build", [resampling, signals])
def test_options_that_the_node_tests_leave_out(build, tmp_path):
    check(build, "f32", ["--device", "cpu"], tmp_path)


def test_a_quantized_convolution_with_a_scale_for_each_filter():
    model = build_text(
        """g (uint8[2, 4, 6, 5] x) => (uint8[] y) {
        y = QLinearConv <group = 2, pads = [1, 0, 1, 1]>
            (x, xs, xz, w, ws, wz, ys, yz, b)
    }""",
        xs=np.float32(0.02),
        xz=np.uint8(120),
        ys=np.float32(0.11),
        yz=np.uint8(131),
        w=(noise(6, 2, 3, 2) * 60 + 128).astype(np.uint8),
        ws=np.float32([1, 2, 3, 4, 5, 6]) / 97,
        wz=np.full(6, 127, np.uint8),
        b=np.int32([900, -700, 0, 50, -3000, 11]),
    )
    feeds = {"x": np.random.default_rng(0).integers(0, 256, (2, 4, 6, 5), np.uint8)}
    outputs, said = run_model(model, feeds, "--device", "cpu")
    assert outputs, said
    (expected,) = open_session(model, optimize=False).run(None, feeds)
    np.testing.assert_array_equal(outputs["y"], expected, strict=True)


def test_routines(tmp_path):
    check(routines, "f32", [], tmp_path)
