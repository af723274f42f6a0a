"""Valid models whose structure breaks simple converters."""

import numpy as np
import onnx
import pytest
from evaluator import Evaluator, open_session, walk
from harness import (
    build,
    check_values,
    convert,
    convert_and_check,
    list_casts,
    make_feeds,
    noise,
    relative_l2,
    tool,
)
from onnx import TensorProto

XY = "g (float[8,8] x) => (float[8,8] y)"
IMAGE = "g (float[1,8,4,4] x) => (float[1,8,H,W] y)"
FILTER = noise(8, 8, 1, 1)

MODELS = {
    "names that casts would take": build(
        XY + "{ x_f16 = MatMul(x, W0)  y_f16 = Neg(x_f16)  y = MatMul(y_f16, W1) }"
    ),
    "existing casts": build(
        """g (float[8,8] x, int64[8,1] mask) => (float[8,8] y) {
        a = MatMul(x, W0)  m = Cast<to=1>(mask)  b = Mul(a, m)  c = Cast<to=1>(b)
        d = MatMul(c, W1)  y = Cast<to=1>(d) }"""
    ),
    "outputs that are consumed, repeated, an input or a weight": build(
        """g (float[8,8] x) => (float[8,8] a, float[8,8] b, float[8,8] y, float[8,8] x,
                               float[8,8] W0) {
        a = MatMul(x, W0)  b = Cast<to=1>(a)  y = MatMul(b, W1) }"""
    ),
    "constants without a tensor": build(
        XY
        + """{ a = MatMul(x, W0)  s = Shape(a)  z = ConstantOfShape(s)
        h = Constant<value_float=0.5>()  k = Constant<value_floats=[2.0]>()
        b = Max(a, z)  c = Mul(b, h)  d = Add(c, k)  y = MatMul(d, W1) }"""
    ),
    "a weight that is needed in two types": build(
        XY
        + """{ a = Gemm(x, W0, step)  r = Range(step, end, step)  b = Add(a, r)
        y = MatMul(b, W1) }""",
        step=np.float32(0.125),
        end=np.float32(1.125),
    ),
    "an overridable weight": build(
        "g (float[8,8] x, float[8,8] W0) => (float[8,8] y) { y = MatMul(x, W0) }"
    ),
    "weights as inputs in IR 3": build(
        """g (float[8,8] x, float[8,8] W0) => (float[8,8] y, float[8,8] e) {
        y = MatMul(x, W0)  e = Exp(W0) }""",
        opset=8,
        ir=3,
    ),
    "attributes of old opsets": build(
        XY
        + """{ a = MatMul(x, W0)  b = Clip<max=1.0>(a)
        c = Pad<pads=[0,1,0,0], value=2.0>(b)
        d = Slice<starts=[0], ends=[8], axes=[1]>(c)  e = Unsqueeze<axes=[0]>(d)
        f = Softmax(e)  h = Squeeze<axes=[0]>(f)  y = MatMul(h, W1) }""",
        opset=9,
    ),
    "resize scales": build(
        IMAGE + "{ a = Conv(x, F)  b = Resize(a, , s)  y = Conv(b, F) }",
        opset=22,
        ir=10,
        F=FILTER,
        s=np.float32([1, 1, 2, 2]),
    ),
    "statistics beyond f16": build(
        IMAGE
        + """{ a = Conv(x, F)  b = BatchNormalization(a, big, one, one, huge)
        y = Conv(b, F) }""",
        opset=22,
        ir=10,
        F=FILTER,
        one=np.ones(8, np.float32),
        big=np.full(8, 1e3, np.float32),
        huge=np.full(8, 1e6, np.float32),
    ),
    "an op with no low form": build(
        XY + "{ a = MatMul(x, W0)  b = Celu(a)  y = MatMul(b, W1) }"
    ),
    "a type taken from another value": build(
        """g (float[8,8] x, int64[8] n) => (float[8,8] y) {
        a = MatMul(x, W0)  c = CastLike(n, a)  e = EyeLike(a)  b = Sum(a, c, e)
        y = MatMul(b, W1) }"""
    ),
    "a mask beyond f16": build(
        XY
        + """{ a = MatMul(x, W0)  m = Unsqueeze(mask, axis)  b = Add(a, m)
        c = Softmax(b)
        y = MatMul(c, W1) }""",
        mask=np.float32([-1e9] * 4 + [-2e9] * 4),
        axis=np.int64([0]),
    ),
    "branches that capture": build(
        """g (float[8,8] x, bool c) => (float[8,8] y) { a = MatMul(x, W0)
        b = If(c) <then_branch = t () => (float[8,8] r) { r = MatMul(a, W1) },
                   else_branch = e () => (float[8,8] r) { r = Exp(a) }>
        y = MatMul(b, W2) }"""
    ),
    "a branch that only casts": build(
        """g (float[8,8] x, bool c) => (float[8,8] y) { a = MatMul(x, W0)
        b = If(c) <then_branch = t () => (float[8,8] r) { r = Cast<to=1>(a) },
                   else_branch = e () => (float[8,8] s) { s = Identity(x) }>
        y = MatMul(b, W2) }"""
    ),
    "a loop with state and rows": build(
        """g (float[8,8] x, int64 n) => (float[8,8] y, float[N,8,8] rows) {
        last, rows = Loop(n, , x) <body = b (int64 i, bool go, float[8,8] s)
            => (bool on, float[8,8] t, float[8,8] row) {
            on = Identity(go)  u = MatMul(s, W0)  t = Tanh(u)  row = Exp(t) }>
        y = MatMul(last, W1) }"""
    ),
    "a scan": build(
        """g (float[8] h, float[8,8] x) => (float[8] last, float[8,8] y) {
        last, rows = Scan(h, x) <num_scan_inputs = 1,
        body = b (float[8] s, float[8] item)
            => (float[8] t, float[8] row) { u = MatMul(item, W0)  t = Add(s, u)
            row = Relu(t) }>
        y = MatMul(rows, W1) }"""
    ),
    "inputs and results left out": build(
        """g (float[4,8,8] x) => (float[1,8,8] y) { a = MatMul(x, W0)
        z = ConstantOfShape(s)
        "", h = LSTM<hidden_size=8>(a, K, K, , , z, z)  y = MatMul(h, W1) }""",
        K=noise(1, 32, 8) / 4,
        s=np.int64([1, 8, 8]),
    ),
    "sequences": build(
        """g (float[2,8,8] x) => (float[8,8] y) { a = MatMul(x, W0)
        parts = SplitToSequence<keepdims=0>(a)  first = SequenceAt(parts, zero)
        none = SequenceEmpty()  b = MatMul(first, W1)  one = SequenceInsert(none, b)
        c = ConcatFromSequence<axis=1>(one)  y = MatMul(c, W2) }""",
        zero=np.int64(0),
    ),
    "a batch norm after a matmul": build(
        XY
        + """{ a = MatMul(x, W0)  b = BatchNormalization(a, v, v, v, v)
        y = MatMul(b, W1) }""",
        v=np.full(8, 0.5, np.float32),
    ),
    "a branch that annotates what it captures": build(
        """g (float[8,8] x, bool c) => (float[8,8] y) { a = MatMul(x, W0)
        y = If(c) <then_branch = t () => (float[8,8] r) <float[8,8] a> { r = Exp(a) },
                   else_branch = e () => (float[8,8] s) { s = MatMul(a, W1) }> }"""
    ),
    "a bias that vanishes": build(
        XY + "{ y = Gemm(x, W0, bias) }", bias=np.full((8, 8), 1e-12, np.float32)
    ),
    "attention": build(
        """g (float[1,2,8,8] x, float[8,8] mask) => (float[1,2,8,8] y) {
        q = MatMul(x, W0)  y = Attention(q, x, x, mask) }""",
        opset=23,
        ir=11,
    ),
    "local functions": build(
        XY
        + """{ a = local.Layer(x, W0)  y = local.Layer(a, W1) }
        <domain: "local", opset_import: ["" : 17]>
        Layer (v, w) => (r) { p = MatMul(v, w)  r = Tanh(p) }""",
        imports=', "local" : 1',
    ),
}


@pytest.mark.parametrize("dtype", ["f16", "bf16"])
@pytest.mark.parametrize("name", MODELS)
def test_contractions_go_low_and_values_hold(name, dtype, tmp_path):
    model = MODELS[name]
    result, _ = convert_and_check(tmp_path, model, "--dtype", dtype)
    feeds = make_feeds(model)
    names = [value.name for value in model.graph.output]
    want = dict(
        zip(names, open_session(model, optimize=False).run(None, feeds), strict=True)
    )
    assert not check_values(result, want, feeds, dtype)


@pytest.mark.parametrize("name", MODELS)
def test_mlir_round_trips(name, tmp_path):
    onnx.save(MODELS[name], tmp_path / "in.onnx")
    tool("amp-opt", tmp_path / "in.onnx", "-o", tmp_path / "a.mlir")
    tool("amp-opt", tmp_path / "a.mlir", "--amp-check-types", "-o", tmp_path / "b.mlir")
    assert (tmp_path / "a.mlir").read_text() == (tmp_path / "b.mlir").read_text()


@pytest.mark.parametrize("annotated", [True, False])
def test_an_unknown_op_keeps_its_types(annotated, tmp_path):
    info = "<float[8,8] b>" if annotated else ""
    text = (
        XY
        + info
        + "{ a = MatMul(x, W0)  b = my.Op(a)  c = Relu(b)  y = MatMul(c, W1) }"
    )
    result, said = convert_and_check(
        tmp_path, build(text, imports=', "my" : 1'), loads=False
    )
    assert "100.0%" in said
    (custom,) = (node for node in result.graph.node if node.domain)
    (cast,) = (node for node in list_casts(result) if node.output == custom.input)
    assert cast.attribute[0].i == TensorProto.FLOAT


def test_a_graph_inside_a_foreign_op_still_reads_f32(tmp_path):
    model = build(
        XY
        + """{ a = MatMul(x, W0)  items = SequenceConstruct(x)
        sums = SequenceMap(items) <body = b (float[8,8] v)
        => (float[8,8] r) { r = Add(v, a) }>
        y = ConcatFromSequence<axis=0>(sums) }"""
    )
    result, _ = convert_and_check(tmp_path, model)
    assert [n.input[1] for n in walk(result.graph) if n.op_type == "Add"] == ["a_f32"]


def test_weights_are_narrowed_in_place_and_the_rest_survives(tmp_path):
    model = build(XY + "<float[8,8] a> { a = MatMul(x, W0)  y = MatMul(a, W1) }")
    model.doc_string = model.graph.node[0].doc_string = "kept"
    onnx.helper.set_model_props(model, {"key": "value"})
    result, _ = convert_and_check(tmp_path, model)
    for before, after in zip(
        model.graph.initializer, result.graph.initializer, strict=True
    ):
        assert after.name == before.name
        assert (
            after.raw_data
            == onnx.numpy_helper.to_array(before).astype(np.float16).tobytes()
        )
    assert [node.op_type for node in result.graph.node] == [
        "Cast",
        "MatMul",
        "MatMul",
        "Cast",
    ]
    assert result.doc_string == result.graph.node[1].doc_string == "kept"
    assert result.metadata_props == model.metadata_props
    assert result.graph.value_info[0].type.tensor_type.elem_type == TensorProto.FLOAT16


def test_f64_stays_as_it_is(tmp_path):
    model = build("g (double[8,8] x) => (double[8,8] y) { y = MatMul(x, x) }")
    assert convert(tmp_path, model)[0] == model


def test_nodes_out_of_order_are_sorted(tmp_path):
    model = build(XY + "{ y = MatMul(b, W1)  b = Relu(a)  a = MatMul(x, W0) }")
    result, _ = convert_and_check(tmp_path, model)
    feeds = make_feeds(model)
    want = np.maximum(feeds["x"] @ noise(8, 8), 0) @ noise(8, 8, seed=1)
    assert not check_values(result, {"y": want}, feeds)


def test_external_data_is_named_after_the_output(tmp_path):
    model = build(
        "g (float[8,64] x) => (float[8,64] y) { y = MatMul(x, K) }", K=noise(64, 64)
    )
    feeds = make_feeds(model)
    want = Evaluator(model).run(feeds)
    onnx.save(
        model, tmp_path / "in.onnx", save_as_external_data=True, location="in.bin"
    )
    tool("amp-opt", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx")
    assert (tmp_path / "out.onnx.data").stat().st_size == 64 * 64 * 2
    assert not check_values(onnx.load(tmp_path / "out.onnx"), want, feeds)


def test_stale_annotations_do_not_survive(tmp_path):
    text = """<float[3,5] a, float[2] s> { a = MatMul(x, W0)  s = Shape(a)
        y = Reshape(a, s) }"""
    result, _ = convert_and_check(tmp_path, build(XY + text))
    assert result.graph.value_info[1].type.tensor_type.elem_type == TensorProto.INT64


def test_functions_keep_their_defaults_at_any_depth(tmp_path):
    text = """{ y = local.Outer(x, W0) }
    <domain: "local", opset_import: ["" : 16, "local" : 1]>
    Outer <slope> (v, w) => (r) { p = MatMul(v, w)
        r = local.Leak<slope: float = @slope>(p) }
    <domain: "local", opset_import: ["" : 16]>
    Leak <slope: float = 0.5> (v) => (r) { r = LeakyRelu<alpha: float = @slope>(v) }"""
    model = build(XY + text, imports=', "local" : 1')
    result, said = convert_and_check(tmp_path, model)
    assert "100.0%" in said
    feeds = make_feeds(model)
    product = feeds["x"] @ noise(8, 8)
    # ONNX's inliner, which the evaluator uses, would drop the default.
    (got,) = open_session(result, optimize=False).run(None, feeds)
    assert relative_l2(got, np.maximum(product, product / 2)) < 1e-2


def test_an_unknown_op_may_give_a_sequence_or_a_loop_its_state(tmp_path):
    text = """{ s = my.Parts(x)  a = ConcatFromSequence<axis=0>(s)  b = MatMul(a, W0)
    start = my.Op(b)  y = Loop(n, , start) <body = l (int64 i, bool go, float[8,8] t)
        => (bool on, float[8,8] u) { on = Identity(go)  u = MatMul(t, W1) }> }"""
    model = build(XY + text, imports=', "my" : 1', n=np.int64(2))
    assert "100.0%" in convert_and_check(tmp_path, model, loads=False)[1]


@pytest.mark.parametrize("args", [[], ["--deny", "scaled"]])
@pytest.mark.parametrize("tail", ["y = MatMul(b, W1)", "y = Add(b, a)"])
def test_a_written_out_layer_norm_survives_its_fusion(tail, args, tmp_path):
    text = """{ a = MatMul(x, W0)  m = ReduceMean<axes=[-1]>(a)  d = Sub(a, m)
    p = Pow(d, two)  v = ReduceMean<axes=[-1]>(p)  e = Add(v, epsilon)  s = Sqrt(e)
    n = Div(d, s)  scaled = Mul(n, scale)  b = Add(scaled, shift) """
    weights = {"scale": noise(8), "shift": noise(8, seed=1)}
    model = build(
        XY + text + tail + "}", two=np.float32(2), epsilon=np.float32(1e-5), **weights
    )
    result, _ = convert_and_check(tmp_path, model, *args)
    feeds = make_feeds(model)
    assert not check_values(result, Evaluator(model).run(feeds), feeds)


def test_a_branch_that_a_test_on_sizes_avoids_is_no_error(tmp_path):
    text = """g (float[N,8] x) => (float[A,B] y) { s = Shape(x)  least = ReduceMin(s)
    c = Equal(least, one)
    y = If(c) <then_branch = t () => (float[A,B] r) { r = Reshape(x, target) },
               else_branch = e () => (float[A,B] u) { u = Relu(x) }> }"""
    model = build(text, one=np.int64(1), target=np.int64([0, 3]))
    assert convert(tmp_path, model)[0] == model


@pytest.mark.parametrize(
    "text",
    [
        """(float[1,2,3,4] x, int64[n] s) => (float[1,2,3,4] y, float[1,2,3,3] qk) {
        q = Reshape(x, s)  y, "", "", qk = Attention(q, q, q) }""",
        """(float[1,2,3,4] x, float[1,2,n,4] p) => (float[1,2,3,4] y, float[1,2,3,8] qk)
        { y, a, b, qk = Attention(x, x, x, "", p, p) }""",
    ],
    ids=["an unknown rank", "a past of unknown length"],
)
def test_attentions_scores_give_no_false_shape_error(tmp_path, text):
    onnx.save(build("g " + text, opset=23, ir=11), tmp_path / "m.onnx")
    said = tool("amp-opt", tmp_path / "m.onnx", "--check-only").stderr
    assert "no shape or type errors" in said
