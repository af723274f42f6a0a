"""What the pass does not change comes out as it went in."""

import numpy as np
import onnx
import pytest
from harness import build, convert, convert_and_check, noise
from onnx import TensorProto, helper, numpy_helper

PRODUCT = "g (float[8,8] x) => (float[8,8] y) { y = MatMul(x, W0) }"
QUANTIZED = ["INT8", "UINT8", "INT16", "INT4", "UINT4", "FLOAT8E4M3FN", "FLOAT8E5M2"]
# Field 999 holds "new": no version of ONNX has it.
UNKNOWN = b"\xba\x3e\x03new"


def convert_beside_a_product(folder, model, *args):
    """Add a MatMul that goes low, and demand that all else stays the same."""
    graph = model.graph
    product = build(PRODUCT).graph
    for field in ("node", "input", "output", "initializer"):
        getattr(graph, field).extend(getattr(product, field))
    onnx.checker.check_model(model)
    result, _ = convert(folder, model, *args)
    assert result.graph.initializer[-1].data_type != TensorProto.FLOAT
    rest = onnx.ModelProto.FromString(result.SerializeToString())
    for kept in (graph, rest.graph):
        del kept.initializer[-1]
        for node in [n for n in kept.node if {"x", "W0", "y"} & {*n.input, *n.output}]:
            kept.node.remove(node)
    assert rest.SerializeToString() == model.SerializeToString()


@pytest.mark.parametrize("dtype", ["f16", "bf16"])
@pytest.mark.parametrize(
    "text",
    [
        """g (seq(float[N]) s, float[3] t) => (seq(float[N]) r, int64 n) {
        r = SequenceInsert(s, t)  n = SequenceLength(r) }""",
        """g (optional(float[3]) o, optional(seq(float[3])) p, float[3] t)
        => (bool has, float[3] v, seq(float[3]) s, optional(float[3]) made) {
        has = OptionalHasElement(o)  v = OptionalGetElement(o)
        s = OptionalGetElement(p)  made = Optional(t) }""",
        """g (string[2] s) => (string[2] r, float[2] n) <string[2] tail = {"1", "2"}> {
        r = StringConcat(s, tail)  n = Cast<to=1>(r) }""",
        """g (map(int64, float[]) m, float[1,2] p) => (float[1,2] v,
        seq(map(int64, float[])) z) {
        v = ai.onnx.ml.DictVectorizer<int64_vocabulary=[4,7]>(m)
        z = ai.onnx.ml.ZipMap<classlabels_int64s=[4,7]>(p) }""",
    ],
    ids=["sequences", "optionals", "strings", "maps"],
)
def test_values_that_are_no_float_tensors(text, dtype, tmp_path):
    model = build(text, opset=21, ir=10, imports=', "ai.onnx.ml" : 3')
    convert_beside_a_product(tmp_path, model, "--dtype", dtype)


def test_an_optional_between_low_ops_keeps_its_type(tmp_path):
    text = """g (float[8,8] x) => (float[8,8] y, optional(float[8,8]) o) {
    a = MatMul(x, W0)  o = Optional(a)  b = OptionalGetElement(o)
    y = MatMul(b, W1) }"""
    assert "100.0%" in convert_and_check(tmp_path, build(text))[1]


@pytest.mark.parametrize("is_raw", [True, False])
@pytest.mark.parametrize("name", QUANTIZED)
def test_quantized_tensors(name, is_raw, tmp_path):
    code = getattr(TensorProto, name)
    values = np.arange(5).astype(helper.tensor_dtype_to_np_dtype(code))
    text = "g () => (float[5] r) { r = DequantizeLinear(q, step) }"
    model = build(text, opset=21, ir=10, step=np.float32(0.1))
    model.graph.initializer.append(
        numpy_helper.from_array(values, "q")
        if is_raw
        else helper.make_tensor("q", code, [5], values)
    )
    note = model.graph.quantization_annotation.add(tensor_name="q")
    note.quant_parameter_tensor_names.add(key="SCALE_TENSOR", value="step")
    convert_beside_a_product(tmp_path, model)


@pytest.mark.parametrize("is_initializer", [True, False])
def test_a_sparse_weight_stays_sparse_and_is_cast(is_initializer, tmp_path):
    sparse = helper.make_sparse_tensor(
        numpy_helper.from_array(noise(3), "s"),
        numpy_helper.from_array(np.int64([0, 9, 63])),
        [8, 8],
    )
    model = build(PRODUCT.replace("W0", "s"))
    if is_initializer:
        model.graph.sparse_initializer.append(sparse)
    else:
        constant = helper.make_node("Constant", [], ["s"], sparse_value=sparse)
        model.graph.node.insert(0, constant)
    result, said = convert(tmp_path, model)
    onnx.checker.check_model(result)
    assert "100.0%" in said
    assert result.graph.sparse_initializer == model.graph.sparse_initializer
    assert is_initializer or constant in result.graph.node


@pytest.mark.parametrize("ir", range(3, onnx.IR_VERSION + 1))
def test_every_ir_version(ir, tmp_path):
    model = build(PRODUCT, opset=8, ir=ir)
    if ir < 4:
        weight = helper.make_tensor_value_info("W0", TensorProto.FLOAT, [8, 8])
        model.graph.input.append(weight)
    result, said = convert_and_check(tmp_path, model)
    assert "100.0%" in said
    assert (result.ir_version, result.opset_import) == (ir, model.opset_import)


@pytest.mark.parametrize("ir", [1, 2])
def test_the_versions_before_opsets_get_none(ir, tmp_path):
    model = build("g (float[8] x) => (float[8] y) { y = Relu(x) }", ir=ir)
    del model.opset_import[:]
    result, _ = convert(tmp_path, model)
    onnx.checker.check_model(result)
    assert result == model


@pytest.mark.parametrize("opset", range(7, onnx.defs.onnx_opset_version() + 1))
def test_every_opset(opset, tmp_path):
    model = build(PRODUCT, opset=opset, ir=onnx.IR_VERSION)
    result, said = convert_and_check(tmp_path, model, loads=False)
    assert "100.0%" in said
    assert result.opset_import == model.opset_import


@pytest.mark.parametrize(("dtype", "opset"), [("f16", 17), ("bf16", 11)])
def test_unknown_fields_and_metadata_of_what_does_change(dtype, opset, tmp_path):
    text = """g (float[8,8] x) => (float[8,8] y) <float[8,8] a> {
    [first] a = Gemm<alpha=2.0>(x, W0)  y = MatMul(a, W1) }"""
    model = build(text, opset=opset, ir=10)

    def list_parts(model):
        graph = model.graph
        (node,) = (node for node in graph.node if node.name == "first")
        values = [graph.input[0], graph.output[0], graph.value_info[0]]
        return [model, graph, node, graph.initializer[0], *values]

    for part in list_parts(model):
        part.doc_string = "kept"
        part.metadata_props.add(key="key", value="value")
        part.MergeFromString(UNKNOWN)
    model.producer_name, model.domain, model.model_version = "maker", "org.example", 7
    result, said = convert(tmp_path, model, "--dtype", dtype)
    assert "100.0%" in said
    for was, now in zip(list_parts(model), list_parts(result), strict=True):
        assert (now.doc_string, now.metadata_props) == ("kept", was.metadata_props)
        assert now.SerializeToString().endswith(UNKNOWN)
    for field in ("producer_name", "domain", "model_version"):
        assert getattr(result, field) == getattr(model, field)
