"""The benchmark's judge, against the evaluator that runs one node at a time."""

import math

import ml_dtypes
import numpy as np
import onnx
import pytest
from evaluator import LOW_TYPES, Evaluator, open_session
from harness import build, make_feeds, noise

from bench.accuracy import tally
from bench.accuracy.faithful import FaithfulSession
from bench.arrays import measure_error
from bench.cache import BenchError

CODES = {"f16": 10, "bf16": 16}
NAMES = {"f16": "float16", "bf16": "bfloat16"}
BODIES = {
    "chain": "a = MatMul(h, w) b = Tanh(a) c = Mul(b, a) r = Softmax(c)",
    "round trip": "a = Cast<to=1>(h) b = Exp(a) r = Cast<to=CODE>(b)",
    "two results": """a, b = Split<num_outputs=2>(h) c = Div(a, b)
        r = Concat<axis=0>(c, a)""",
    "cast like": "a = CastLike(x, w) b = Add(a, h) r = Sigmoid(b)",
    "filled": "s = Shape(h) a = ConstantOfShape<value=LOW[1]{16000}>(s) r = Add(a, h)",
    "omitted operand": "a = ReduceMean<keepdims=0>(h) r = Clip(h, , a)",
    "branches": """t = Constant<value=bool{1}>()
        r = If(t) <then_branch = g1() => (LOW[8,8] p) { a = Exp(h) p = Mul(a, w) },
                   else_branch = g2() => (LOW[8,8] q) { q = Neg(h) }>""",
    "loop": """n = Constant<value=int64{5}>()
        r = Loop(n, , h) <body = g(int64 i, bool c, LOW[8,8] s) => (bool d, LOW[8,8] t)
            { d = Identity(c) a = MatMul(s, w) t = Add(a, h) }>""",
}


def build_low(body, dtype="f16"):
    text = "m(float[8,8] x) => (float[8,8] y) { h = Cast<to=CODE>(x) BODY "
    text = (text + "y = Cast<to=1>(r) }").replace("BODY", body)
    text = text.replace("CODE", str(CODES[dtype])).replace("LOW", NAMES[dtype])
    return build(text, opset=22, ir=10, w=noise(8, 8).astype(LOW_TYPES[dtype]))


@pytest.mark.parametrize("dtype", CODES)
@pytest.mark.parametrize("body", BODIES)
def test_it_rounds_as_the_evaluator_does(body, dtype):
    model = build_low(BODIES[body], dtype)
    feeds = make_feeds(model)
    want = Evaluator(model).run(feeds)["y"]
    assert np.isfinite(want).all()
    np.testing.assert_array_equal(FaithfulSession(model).run(feeds).outputs["y"], want)


def test_it_shows_the_overflow_that_onnx_runtime_hides():
    model = build_low("a = Mul(h, h) r = Sqrt(a)")
    feeds = {"x": np.full((8, 8), 300, np.float32)}
    assert (open_session(model, optimize=True).run(None, feeds)[0] == 300).all()
    assert np.isposinf(FaithfulSession(model).run(feeds).outputs["y"]).all()


@pytest.mark.parametrize("dtype", CODES)
def test_ties_subnormals_and_limits(dtype):
    info = ml_dtypes.finfo(LOW_TYPES[dtype])
    eps, least, most = map(float, (info.eps, info.smallest_subnormal, info.max))
    row = [1 + eps / 2, 1 + 3 * eps / 2, least, least / 2, least * 1.5]
    x = np.array([[*row, most, most * (1 + eps / 8), -3.4e38]] * 8, np.float32)
    got = FaithfulSession(build_low("r = Identity(h)", dtype)).run({"x": x})
    with np.errstate(over="ignore"):
        want = x.astype(LOW_TYPES[dtype]).astype(np.float32)
    np.testing.assert_array_equal(got.outputs["y"], want)


def test_an_ill_typed_model_is_refused():
    with pytest.raises(onnx.shape_inference.InferenceError, match="inconsistent type"):
        FaithfulSession(build_low("r = Add(h, x)"))


def test_a_stale_annotation_is_not_obeyed():
    model = build_low("a = Mul(h, h) r = Sqrt(a)")
    model.graph.value_info.append(onnx.helper.make_tensor_value_info("a", 1, [8, 8]))
    run = FaithfulSession(model).run({"x": np.full((8, 8), 300, np.float32)})
    assert np.isposinf(run.outputs["y"]).all()


def test_work_is_counted_from_the_real_shapes():
    model = build(
        """m(float[N,4,5,5] x) => (float[N,7] y) {
            c = Conv<group=2>(x, k)
            f = Flatten(c)
            h = Cast<to=10>(f)
            p = MatMul(h, w)
            q = Cast<to=1>(p)
            same = Cast<to=1>(q)
            t = Transpose(same)
            one = Constant<value=float{1}>()
            y = Gemm<transA=1>(t, v, one)
        }""",
        k=noise(6, 2, 3, 3),
        w=noise(54, 8, dtype=np.float16),
        v=noise(8, 7),
    )
    session = FaithfulSession(model)
    facts = session.graph, session.types
    shapes = session.run({"x": noise(3, 4, 5, 5)}).shapes
    conv, matmul, gemm = 2 * 3 * 54 * 18, 2 * 3 * 54 * 8, 2 * 3 * 8 * 7
    assert tally.count_flops(*facts, shapes) == (matmul, conv + matmul + gemm)
    row = 54 * (4 + 4 + 2) + 8 * (2 + 4 + 4 + 4) + 7 * 4
    assert tally.count_bytes(*facts, shapes) == 3 * row
    assert tally.count_casts(*facts) == 2


def test_flops_that_cannot_be_counted_are_an_error():
    session = FaithfulSession(build_low(BODIES["loop"]))
    with pytest.raises(BenchError, match="MatMul"):
        tally.count_flops(session.graph, session.types, {})


def test_the_error_is_that_of_the_worst_output():
    want = {"a": np.array([3.0, 4.0]), "b": np.array([100.0])}
    assert measure_error(want | {"a": np.array([3.0, 4.5])}, want) == 0.1
    assert measure_error(want | {"b": np.array([np.nan])}, want) == math.inf
    with pytest.raises(ValueError, match="'b' has shape"):
        measure_error(want | {"b": np.array([[100.0]])}, want)
