"""ONNX Runtime's own operators, judged by its schemas and its kernels."""

import json

import numpy as np
import onnx
import pytest
from evaluator import open_session
from harness import (
    build,
    convert,
    convert_and_check,
    make_feeds,
    noise,
    relative_l2,
    tool,
)
from onnx import TensorProto, helper
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema
from shape_oracle import infer

DOMAIN = "com.microsoft"
IMPORTS = f', "{DOMAIN}" : 1'
SCHEMAS = {
    schema.name: schema
    for schema in get_all_operator_schema()
    if schema.domain == DOMAIN or schema.name == "SimplifiedLayerNormalization"
}
DESCRIBED = """Attention BiasAdd BiasGelu BiasSoftmax BiasSplitGelu DecoderAttention
DecoderMaskedMultiHeadAttention DecoderMaskedSelfAttention EmbedLayerNormalization
FastGelu FusedConv FusedGemm FusedMatMul Gelu GemmFastGelu GroupNorm GroupQueryAttention
LongformerAttention MatMulNBits MultiHeadAttention NhwcConv PackedAttention
PackedMultiHeadAttention QuickGelu RemovePadding RestorePadding RotaryEmbedding
SimplifiedLayerNormalization SkipGroupNorm SkipLayerNormalization
SkipSimplifiedLayerNormalization TransposeMatMul"""
CODES = {"f16": TensorProto.FLOAT16, "bf16": TensorProto.BFLOAT16}

WEIGHTS = {
    "v": noise(16),
    "w": noise(16, 16),
    "qkv": noise(16, 48),
    "v48": noise(48),
    "w32": noise(16, 32),
    "cache": noise(1, 2, 3, 8),
    "cache1": noise(1, 1, 3, 8),
    "both": noise(2, 1, 2, 3, 8),
    "lengths": np.int32([6]),
    "total": np.int32(7),
    "ids": np.int32([[1, 2, 3, 4]]),
    "start": np.int64([0]),
    "angles": noise(8, 4),
    "packed": np.arange(128, dtype=np.uint8).reshape(16, 1, 8),
    "scales": np.full(16, 0.05, np.float32),
    "image": np.int64([1, 4, 4, 4]),
    "matrix": np.int64([4, 16]),
    "filter": noise(6, 4, 3, 3),
}
# From `a`, which is 1x4x16: the nodes, and the FLOPs of the one called op.
CASES = {
    "Attention<num_heads=2>(a, qkv, v48)": 2 * 4 * 16 * 48 + 4 * 4 * 4 * 16,
    "b, c = Attention<num_heads=2, unidirectional=1>(a, qkv, v48, , both)": (
        2 * 4 * 16 * 48 + 4 * 4 * 7 * 16
    ),
    "MultiHeadAttention<num_heads=2>(a, a, a)": 4 * 4 * 4 * 16,
    "MultiHeadAttention<num_heads=2>(a, cache, cache)": 4 * 4 * 3 * 16,
    "b, c, d = MultiHeadAttention<num_heads=2>(a, a, a, v48, , , cache, cache)": (
        4 * 4 * 7 * 16
    ),
    "b, c, d = GroupQueryAttention<num_heads=2, kv_num_heads=2>"
    "(a, a, a, cache, cache, lengths, total)": 4 * 4 * 7 * 16,
    "p = MatMul(a, w32); b, c, d = GroupQueryAttention<num_heads=2, kv_num_heads=1>"
    "(p, , , cache1, cache1, lengths, total)": 4 * 4 * 7 * 16,
    "SkipLayerNormalization(a, a, v, v, v)": 0,
    'b, "", "", c = SkipSimplifiedLayerNormalization(a, a, v)': 0,
    "SimplifiedLayerNormalization(a, v)": 0,
    "LayerNormalization(a, v, v)": 0,
    "b, c = EmbedLayerNormalization(ids, , w, w, , v, v)": 0,
    "Gelu(a)": 0,
    "FastGelu(a, v)": 0,
    "BiasGelu(a, v)": 0,
    "QuickGelu(a)": 0,
    "RotaryEmbedding(a, start, angles, angles)": 0,
    "FusedMatMul<transA=1, alpha=0.5>(a, a)": 2 * 16 * 16 * 4,
    "FusedMatMul<transB=1, transBatchA=1>(a, a)": 2 * 4 * 4 * 16,
    'p = Reshape(a, matrix); b = FusedGemm<activation="Relu">(p, w32)': 2 * 4 * 16 * 32,
    'p = Reshape(a, image); b = FusedConv<activation="Relu">(p, filter)': 2 * 24 * 36,
    "MatMulNBits<K=16, N=16, bits=4, block_size=16>(a, packed, scales)": 2
    * 4
    * 16
    * 16,
}


def build_case(case, opset=16):
    """The op between two products, with its other results as outputs too."""
    before, _, line = case.rpartition(";")
    results, call = line.split(" = ") if " = " in line else ("b", line)
    domain = "" if call.startswith(("Simplified", "Layer")) else f"{DOMAIN}."
    others = "".join(f", float[] {name}" for name in "cd" if name in results)
    if call.startswith("Embed"):
        others = ""
    text = f"""g (float[1,4,16] x) => (float[] y{others}) {{ a = MatMul(x, w)  {before}
    [op] {results} = {domain}{call}  y = Einsum<equation="...i,...i->...">(b, b) }}"""
    return build(text, opset, imports=IMPORTS, **WEIGHTS)


def convert_op(folder, model, *args):
    result, _ = convert(folder, model, "--report", folder / "r.json", *args)
    ops = json.loads((folder / "r.json").read_text())["ops"]
    return result, next(op for op in ops if op["name"] == "op")


@pytest.mark.parametrize("case", CASES)
def test_it_goes_low_and_runs(case, tmp_path):
    model = build_case(case)
    result, op = convert_op(tmp_path, model)
    assert (op["type"], op["flops"]) == ("f16", CASES[case])
    model.graph.output.add(name="b")
    feeds = make_feeds(model)
    *want, own = open_session(model, optimize=False).run(None, feeds)
    inferred, _ = infer(tmp_path / "in.onnx")
    assert list(inferred["op"][0]) == list(own.shape)
    got = open_session(result, optimize=True).run(None, feeds)
    for array, expected in zip(got, want, strict=True):
        assert relative_l2(array, expected) < 1e-2
    assert convert(tmp_path, result)[0] == result


def build_whole(schema):
    """A node with every input, and every output that has the type of one."""
    legal = {c.type_param_str: c.allowed_type_strs for c in schema.type_constraints}
    given = {parameter.typeStr for parameter in schema.inputs}

    def declare(parameter):
        types = legal.get(parameter.typeStr, [parameter.typeStr])
        # MatMulNBits' zero points are rarely floats.
        is_float = "tensor(float)" in types and parameter.name != "zero_points"
        name = "FLOAT" if is_float else types[0][7:-1].upper()
        return helper.make_tensor_value_info(
            parameter.name, getattr(TensorProto, name), None
        )

    inputs = list(map(declare, schema.inputs))
    outputs = [declare(p) if p.typeStr in given else None for p in schema.outputs]
    names = [v.name for v in inputs], [v.name if v else "" for v in outputs]
    node = helper.make_node(schema.name, *names, name="op", domain=schema.domain)
    graph = helper.make_graph([node], "g", inputs, list(filter(None, outputs)))
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid(DOMAIN, 1)]
    return helper.make_model(graph, opset_imports=opsets), legal


@pytest.mark.parametrize("dtype", CODES)
@pytest.mark.parametrize("name", DESCRIBED.split())
def test_its_types_are_those_of_onnx_runtimes_schema(name, dtype, tmp_path):
    schema = SCHEMAS[name]
    model, legal = build_whole(schema)
    result, op = convert_op(tmp_path, model, "--dtype", dtype, "--allow", "op")
    spelled = f"tensor({TensorProto.DataType.Name(CODES[dtype]).lower()})"
    goes_low = spelled in legal[schema.outputs[0].typeStr]
    assert op["type"] == (dtype if goes_low else "f32")

    values = [*model.graph.input, *model.graph.output]
    codes = {value.name: value.type.tensor_type.elem_type for value in values}
    for cast in (node for node in result.graph.node if node.op_type == "Cast"):
        codes[cast.output[0]] = cast.attribute[0].i
        codes.setdefault(cast.input[0], CODES[dtype])
    (node,) = (node for node in result.graph.node if node.name == "op")
    bound = {}
    parameters = [*schema.inputs, *schema.outputs]
    for value, parameter in zip([*node.input, *node.output], parameters, strict=True):
        if value:
            kind = f"tensor({TensorProto.DataType.Name(codes[value]).lower()})"
            assert kind in legal.get(parameter.typeStr, [parameter.typeStr])
            # Kernels need a cache of floats in the op's own type.
            assert (
                bound.setdefault(parameter.typeStr.removesuffix("_CACHE"), kind) == kind
            )


@pytest.mark.parametrize(("extra", "low"), [("total", "f16"), ("v", "f32")])
def test_a_newer_version_may_add_attributes_and_inputs(extra, low, tmp_path):
    model = build_case(f"BiasGelu<novelty=1>(a, v, {extra})")
    assert convert_op(tmp_path, model)[1]["type"] == low


def test_a_quantized_cache_keeps_its_type(tmp_path):
    text = f"""g (float[1,4,16] x, int8[1,2,3,8] past)
    => (float[] y, int8[] k, int8[] v) {{
    [op] y, k, v = {DOMAIN}.GroupQueryAttention<num_heads=2, kv_num_heads=2>
        (x, x, x, past, past, lengths, total, , , , , , scale, scale) }}"""
    weights = {name: WEIGHTS[name] for name in ("lengths", "total")}
    model = build(text, imports=IMPORTS, scale=np.float32([0.1]), **weights)
    result, op = convert_op(tmp_path, model)
    assert op["type"] == "f16"
    assert result.graph.initializer == model.graph.initializer


def test_bf16_raises_the_opset_for_its_casts(tmp_path):
    text = f"""g (float[4,16] x) => (float[4,16] y) {{
    [op] a = {DOMAIN}.FusedMatMul(x, w)  y = LayerNormalization(a, v) }}"""
    model = build(text, opset=12, imports=IMPORTS, w=WEIGHTS["w"], v=WEIGHTS["v"])
    result, op = convert_op(tmp_path, model, "--dtype", "bf16")
    assert (op["type"], result.opset_import[0].version) == ("bf16", 13)


def test_other_operators_keep_their_types(tmp_path):
    text = f"""g (float[8,8] x) => (float[8,8] y) {{ a = MatMul(x, W0)
    b = {DOMAIN}.Inverse(a)  y = MatMul(b, W1) }}"""
    _, said = convert_and_check(tmp_path, build(text, imports=IMPORTS))
    assert f"their FLOPs are not counted: {DOMAIN}::Inverse" in said


def test_weights_of_another_width_are_an_error(tmp_path):
    onnx.save(build_case("FastGelu(a, v48)"), tmp_path / "in.onnx")
    said = tool("amp-opt", tmp_path / "in.onnx", "--check-only", status=1).stderr
    assert "'op' is given rows of 16, but has a bias for 48" in said
