"""--calibrate keeps in f32 what the samples show would overflow or vanish."""

import json

import numpy as np
import onnx
import pytest
from evaluator import Evaluator, open_session
from harness import build, check_values, convert, convert_and_check, noise, tool

GATED = """g (float[N,8] x) => (float[N,8] y) {
  [gate] g = MatMul(x, W0)
  [up] u = MatMul(x, W1)
  [product] p = Mul(g, u)
  [down] d = MatMul(p, W2)
  [norm] n = LayerNormalization<epsilon = 1e-30>(d, ones)
  [head] y = MatMul(n, W3) }"""
ATTENTION = """g (float[8,8] x, float[8,8] mask) => (float[8,8] y) {
  [scores] s = MatMul(x, W0)
  [masked] m = Add(s, mask)
  [softmax] p = Softmax(m)
  [attend] y = MatMul(p, W1) }"""
ONES = np.ones(8, np.float32)
X = np.random.default_rng(1).normal(size=(8, 8)).astype(np.float32)


def calibrate(folder, model, feeds, *args, dtype="f16"):
    """Return the pinned nodes' reasons, and the contractions that are wide."""
    np.savez(folder / "s.npz", **feeds)
    args = ("--calibrate", folder / "s.npz", "--dtype", dtype, *args)
    result, _ = convert_and_check(folder, model, *args)
    (want,) = open_session(model, optimize=False).run(None, feeds)
    wide = check_values(result, {"y": want}, feeds, dtype)
    report = tool("amp-opt", folder / "in.onnx", *args, "--report", "-").stdout
    report = json.loads(report)
    pins = {
        op["name"]: op["reason"]
        for op in report["ops"]
        if "on the samples" in op["reason"]
    }
    assert report["calibration"]["pinned_for_range"] == len(pins)
    assert report["calibration"]["runs"] == 1
    return pins, wide


def test_ordinary_values_need_no_pin(tmp_path):
    assert calibrate(tmp_path, build(GATED, ones=ONES), {"x": X}) == ({}, set())


def test_overflow_is_kept_wide_and_no_more(tmp_path):
    model, feeds = build(GATED, ones=ONES), {"x": 400 * X}
    blind, _ = convert(tmp_path, model, "--lists-only")
    assert not np.isfinite(Evaluator(blind).run(feeds)["y"]).all()
    pins, wide = calibrate(tmp_path, model, feeds, "--lists-only")
    assert (set(pins), wide) == ({"product", "down", "norm"}, {"d"})
    product = (400 * X @ noise(8, 8, seed=0)) * (400 * X @ noise(8, 8, seed=1))
    assert f"[{product.min():.3g}, {product.max():.3g}]" in pins["product"]
    assert "overflows f16" in pins["product"]
    assert calibrate(tmp_path, model, feeds)[1] == {"d"}


def test_there_is_headroom(tmp_path):
    model = build("g (float[8,8] x) => (float[8,8] y) { [a] y = MatMul(x, W0) }")
    peak = max(np.abs(X).max(), np.abs(X @ noise(8, 8)).max())
    assert calibrate(tmp_path, model, {"x": X * (1e4 / peak)}) == ({}, set())
    pins, _ = calibrate(tmp_path, model, {"x": X * (4e4 / peak)})
    assert "too near to overflow" in pins["a"]


def test_what_vanishes_is_kept_wide(tmp_path):
    pins, wide = calibrate(tmp_path, build(GATED, ones=ONES), {"x": 3e-4 * X})
    assert wide == {"d"}
    assert "vanishes in f16" in pins["down"]


def test_small_elements_matter_to_a_divisor(tmp_path):
    model = build(
        """g (float[8,8] x) => (float[8,8] y) {
      [spread] s = MatMul(x, eye)
      [divide] y = Div(tiny, s) }""",
        eye=np.eye(8, dtype="f"),
        tiny=np.float32(1e-3),
    )
    feeds = {"x": np.where(X > 1, np.float32(1e-8), X)}
    pins, _ = calibrate(tmp_path, model, feeds)
    assert "to a division or a logarithm" in pins["spread"]


def test_one_sample_of_many_is_enough(tmp_path):
    for index, scale in enumerate([1, 400, 2]):
        np.savez(tmp_path / f"{index}.npz", x=scale * X[: 8 - index])
    model, feeds = build(GATED, ones=ONES), {"x": 400 * X[:7]}
    result, _ = convert(tmp_path, model, "--calibrate", tmp_path)
    (want,) = open_session(model, optimize=False).run(None, feeds)
    assert check_values(result, {"y": want}, feeds) == {"d"}


def test_bf16_has_the_range(tmp_path):
    model = build(GATED, ones=ONES)
    for scale in (400, 3e-4):
        assert calibrate(tmp_path, model, {"x": scale * X}, dtype="bf16") == ({}, set())


@pytest.mark.parametrize("dtype", ["f16", "bf16"])
@pytest.mark.parametrize("fill", [-np.inf, np.finfo(np.float32).min])
def test_a_mask_leaves_the_matmuls_low(tmp_path, dtype, fill):
    feeds = {"x": X, "mask": np.triu(np.full((8, 8), fill, np.float32), 1)}
    pins, wide = calibrate(tmp_path, build(ATTENTION), feeds, dtype=dtype)
    assert not wide
    assert set(pins) <= (set() if fill == -np.inf else {"masked", "softmax"})


def test_a_constant_mask_needs_no_pin(tmp_path):
    mask = np.triu(np.full((8, 8), np.finfo(np.float32).min), 1)
    model = build(ATTENTION.replace(", float[8,8] mask", ""), mask=mask)
    assert calibrate(tmp_path, model, {"x": X}) == ({}, set())


def test_overflow_late_in_a_loop(tmp_path):
    model = build(
        """g (float[8,8] x) => (float[8,8] y) {
      [before] a = MatMul(x, W0)
      [loop] grown = Loop(count, "", a) <body = b (int64 i, bool c, float[8,8] s)
          => (bool go, float[8,8] next) {
        go = Identity(c)
        [grow] next = MatMul(s, tenfold) }>
      [norm] n = LayerNormalization(grown, ones)
      [head] y = MatMul(n, W1) }""",
        count=np.int64(6),
        tenfold=10 * np.eye(8, dtype="f"),
        ones=ONES,
    )
    assert calibrate(tmp_path, model, {"x": X})[1] == {"next"}


def test_a_blunt_conversion_is_mended(tmp_path):
    model, feeds = build(GATED, ones=ONES), {"x": 400 * X}
    blunt, _ = convert(tmp_path, model, "--lists-only")
    np.savez(tmp_path / "s.npz", **feeds)
    result, _ = convert_and_check(tmp_path, blunt, "--calibrate", tmp_path / "s.npz")
    (want,) = open_session(model, optimize=False).run(None, feeds)
    assert check_values(result, {"y": want}, feeds) == {"d"}


def test_an_ill_typed_model_is_repaired_once(tmp_path):
    model = build(GATED, ones=ONES, W1=noise(8, 8, dtype=np.float16, seed=1))
    np.savez(tmp_path / "s.npz", x=400 * X)
    flags = ["--calibrate", tmp_path / "s.npz", "--verify", tmp_path / "s.npz"]
    assert convert(tmp_path, model, *flags)[1].count("repaired MatMul 'up'") == 1


def test_the_pins_last_without_the_samples(tmp_path):
    np.savez(tmp_path / "s.npz", x=400 * X)
    flags = ["--calibrate", tmp_path / "s.npz", "--save-policy", tmp_path / "p.json"]
    model = build(GATED, ones=ONES)
    result, _ = convert(tmp_path, model, *flags)
    assert convert(tmp_path, result)[0] == result
    assert convert(tmp_path, model, "--policy", tmp_path / "p.json")[0] == result


def test_a_user_s_pin_stands(tmp_path):
    (tmp_path / "m.mlir").write_text("""
      func.func @main(%x: tensor<8x8xf32>) -> tensor<8x8xf32> {
        %y = amp.matmul %x, %x {amp.pin = f16}
            : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32> loc("square")
        return %y : tensor<8x8xf32>
      }""")
    np.savez(tmp_path / "s.npz", input0=400 * X)
    flags = ["--calibrate", tmp_path / "s.npz", "-o", "-"]
    done = tool("amp-opt", tmp_path / "m.mlir", *flags)
    assert "'square' stays pinned to a low type, though its result" in done.stderr
    assert "-> tensor<8x8xf16>" in done.stdout
    assert "amp.node" not in done.stdout


def test_a_low_output_that_overflows_is_warned_of(tmp_path):
    model = build("g (float[8,8] x) => (float[8,8] y) { y = MatMul(x, x) }")
    np.savez(tmp_path / "s.npz", x=400 * X)
    _, said = convert(tmp_path, model, "--low-io", "y", "--calibrate", tmp_path)
    assert "warning: the output 'y' is 'f16', though it spans" in said


@pytest.mark.parametrize("flag", ["--calibrate", "--verify"])
def test_nan_in_f32_is_warned_of(tmp_path, flag):
    model = build("g (float[8,8] x) => (float[8,8] y) { [root] y = Sqrt(x) }")
    _, said = convert(tmp_path, model, flag, "random")
    assert "Sqrt 'root' gives NaN on the samples even in f32" in said


def test_an_op_that_cannot_run_is_named(tmp_path):
    text = "g (float[8] x) => (float[8] y) { [odd] y = acme.Mystery(x) }"
    onnx.save(build(text, imports=', "acme" : 1'), tmp_path / "m.onnx")
    done = tool("amp-opt", tmp_path / "m.onnx", "--calibrate", "random", status=1)
    assert "cannot run acme::Mystery 'odd'" in done.stderr
