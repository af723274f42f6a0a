"""ONNX Runtime fuses the same integer ops in a converted model as in the original."""

import json
from collections import Counter

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from evaluator import open_session
from harness import build, convert, convert_and_check, make_feeds, noise, relative_l2
from onnx import TensorProto, helper
from onnxruntime import quantization

XY = "g (float[8,8] x) => (float[8,8] y)"
# The first and the last layer are left in floats, so that some ops do go low.
NETWORKS = {
    "convolutions": (
        """g (float[1,8,8,8] x) => (float[1,8] y) {
        [first] a = Conv(x, F)  [b] b = Conv(a, F2, bias)  [c] c = Relu(b)
        [d] d = Conv(c, F3, bias2)  [e] e = Clip(d, zero, six)  [f] f = Add(e, c)
        [h] h = MaxPool<kernel_shape=[2,2]>(f)  [i] i = GlobalAveragePool(h)
        [j] j = Flatten(i)  [k] k = Gemm(j, W0, bias3)  [last] y = MatMul(k, W1) }""",
        {name: noise(8, 8, 1, 1, seed=i) for i, name in enumerate(["F", "F2", "F3"])}
        | {name: noise(8) for name in ["bias", "bias2", "bias3"]}
        | {"zero": np.float32(0), "six": np.float32(6)},
    ),
    "attention": (
        """g (float[2,8,8] x) => (float[2,8,8] y) {
        [first] a = MatMul(x, W0)  [q] q = MatMul(a, W1)  [r] r = Add(q, bias)
        [k] k = MatMul(a, W2)  [t] t = Transpose<perm=[0,2,1]>(k)  [s] s = MatMul(r, t)
        [p] p = Softmax(s)  [v] v = MatMul(p, a)  [w] w = Sigmoid(v)  [m] m = Mul(v, w)
        [n] n = MatMul(m, W3)  [o] o = Add(n, bias2)  [last] y = MatMul(o, W4) }""",
        {"bias": noise(8), "bias2": noise(8, seed=1)},
    ),
}
QUANTIZERS = {
    "default": {},
    "per channel": {"per_channel": True},
    "activations kept": {"extra_options": {"QDQKeepRemovableActivations": True}},
    "float bias": {"extra_options": {"QuantizeBias": False}},
    "weights quantized in the graph": {"extra_options": {"AddQDQPairToWeight": True}},
    "float products": {
        "op_types_to_quantize": ["MatMul", "Gemm", "Conv"],
        "extra_options": {"OpTypesToExcludeOutputQuantization": ["MatMul", "Gemm"]},
    },
    "its own domain": {"extra_options": {"UseQDQContribOps": True}},
    "operators": {"quant_format": quantization.QuantFormat.QOperator},
    "dynamic": None,
}


class Samples(quantization.CalibrationDataReader):
    def __init__(self, model):
        self.feeds = iter([make_feeds(model)])

    def get_next(self):
        return next(self.feeds, None)


def quantize(folder, model, settings):
    paths = folder / "float.onnx", folder / "quantized.onnx"
    onnx.save(model, paths[0])
    common = {
        "nodes_to_exclude": ["first", "last"],
        "weight_type": quantization.QuantType.QUInt8,
    }
    if settings is None:
        quantization.quantize_dynamic(*paths, **common)
    else:
        common["activation_type"] = quantization.QuantType.QUInt8
        quantization.quantize_static(*paths, Samples(model), **common, **settings)
    return onnx.load(paths[1])


def count_integer_ops(folder, model):
    """Of the graph that ONNX Runtime would run."""
    options = ort.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(folder / "optimized.onnx")
    ort.InferenceSession(model.SerializeToString(), options)
    types = (node.op_type for node in onnx.load(folder / "optimized.onnx").graph.node)
    marks = ("QLinear", "QGemm", "Integer", "NBits", "uantize")
    return Counter(name for name in types if any(mark in name for mark in marks))


def convert_and_compare(folder, model, *args):
    """Return each op of the report by name, and the integer ops."""
    result, _ = convert_and_check(folder, model, "--report", folder / "r.json", *args)
    fused = count_integer_ops(folder, model)
    assert count_integer_ops(folder, result) == fused
    feeds = make_feeds(model)
    got, want = (
        open_session(m, optimize=True).run(None, feeds) for m in (result, model)
    )
    assert relative_l2(got[0], want[0]) < 3e-2  # Rounding may move a step of 1/255.
    ops = json.loads((folder / "r.json").read_text())["ops"]
    return {op["name"]: op for op in ops}, fused


@pytest.mark.parametrize("opset", [17, 21])
@pytest.mark.parametrize("quantizer", QUANTIZERS)
@pytest.mark.parametrize("network", NETWORKS)
def test_the_quantizers_models_fuse_as_before(network, quantizer, opset, tmp_path):
    text, weights = NETWORKS[network]
    model = build(text, opset=opset, ir=10, **weights)
    model = quantize(tmp_path, model, QUANTIZERS[quantizer])
    for args in ([], ["--lists-only"]):
        ops, fused = convert_and_compare(tmp_path, model, *args)
        assert set(fused) - {"QuantizeLinear", "DequantizeLinear"}
        assert ops["first"]["type"] == ops["last"]["type"] == "f16"


def build_group(middle, opset=17, step=None):
    text = f"""{{ [first] a = MatMul(x, W0)  q = QuantizeLinear(a, step, zero)
    d = DequantizeLinear(q, step, zero)  w = DequantizeLinear(K, step, zero)
    {middle}  r = QuantizeLinear(c, step, zero)
    y = DequantizeLinear(r, step, zero) }}"""
    weights = np.random.default_rng(0).integers(112, 144, (8, 8), np.uint8)
    step = np.float32(1 / 32) if step is None else step
    return build(XY + text, opset, 10, step=step, zero=np.uint8(128), K=weights)


@pytest.mark.parametrize(
    "middle",
    [
        "[op] c = MatMul(d, w)",
        "t = Transpose(d)  [op] b = MatMul(t, w)  c = Transpose(b)",
        "[op] c = Gemm(d, W1)",
    ],
    ids=["plain", "moved", "float weights"],
)
def test_lists_do_not_part_a_group(middle, tmp_path):
    args = ["--allow", "MatMul", "--allow", "Transpose", "--explain", "op"]
    ops, fused = convert_and_compare(tmp_path, build_group(middle), *args)
    assert fused["QLinearMatMul"] + fused["QGemm"] == 1
    assert (ops["first"]["type"], ops["op"]["type"]) == ("f16", "f32")
    assert "part of a quantized group with DequantizeLinear 'd'" in ops["op"]["reason"]


def test_a_pin_does(tmp_path):
    (tmp_path / "p.json").write_text('{"pins": {"op": "f16"}}')
    model = build_group("[op] c = MatMul(d, w)")
    _, said = convert(tmp_path, model, "--policy", tmp_path / "p.json")
    assert "100.0%" in said
    _, said = convert(tmp_path, model, "--explain", "op")
    assert "help: only a pin" in said


def test_a_group_that_comes_low_is_not_widened(tmp_path):
    text = """g (uint8[8,8] q) => (uint8[8,8] r) { d = DequantizeLinear(q, step)
    e = Exp(d)  r = QuantizeLinear(e, step) }"""
    model = build(text, opset=21, ir=10, step=np.float16(0.01))
    assert convert(tmp_path, model)[0] == model


@pytest.mark.parametrize(
    ("opset", "code", "blocks", "low"),
    [
        (17, TensorProto.INT8, 0, "f32"),
        (21, TensorProto.INT8, 0, "f16"),
        (21, TensorProto.INT8, 2, "f16"),
        (21, TensorProto.INT4, 2, "f16"),
        (23, TensorProto.INT4, 2, "f32"),
    ],
)
def test_quantized_weights_reach_a_matmul_uncast(opset, code, blocks, low, tmp_path):
    form = "<axis=0, block_size=32>" if blocks else ""
    text = f"""g (float[8,64] x) => (float[8,8] y) {{
    [weights] w = DequantizeLinear{form}(K, step)  [op] y = MatMul(x, w) }}"""
    values = np.random.default_rng(0).integers(-7, 8, (64, 8))
    step = np.full((blocks, 8) if blocks else (8,), 0.03, np.float32)
    weights = values.astype(helper.tensor_dtype_to_np_dtype(code))
    model = build(text, opset, 11, K=weights, step=step)
    ops, fused = convert_and_compare(tmp_path, model)
    assert ops["weights"]["type"] == ops["op"]["type"] == low
    assert not blocks or fused == {"MatMulNBits": 1}


@pytest.mark.parametrize(("opset", "source"), [(17, "f32"), (21, "f16")])
def test_a_convolution_of_floats_goes_low(opset, source, tmp_path):
    text = """g (float[1,8,4,4] x) => (float[1,8,4,4] y) {
    [weights] w = DequantizeLinear(K, step)  [op] y = Conv(x, w) }"""
    weights = np.random.default_rng(0).integers(-99, 99, (8, 8, 1, 1), np.int8)
    model = build(text, opset, 10, K=weights, step=np.float32(0.01))
    ops, _ = convert_and_compare(tmp_path, model)
    assert (ops["weights"]["type"], ops["op"]["type"]) == (source, "f16")
