"""Ill-typed models, which no runtime loads, come out well typed and right."""

import numpy as np
import onnx
import pytest
from evaluator import Evaluator
from harness import build, check_values, convert_and_check, make_feeds, noise, tool

HEAD = "g (float[8,8] x, float16[8,8] h, bool c) => (float[8,8] y) { a = MatMul(x, W0) "
TAIL = " y = MatMul(b, W1) }"
# Each gives `b`, and is well typed when h is f32.
FAULTS = {
    "Mul": "b = Mul(a, h)",
    "MatMul": "b = MatMul(h, a)",
    "Gemm": "b = Gemm(a, a, h)",
    "Sum": "b = Sum(h, a, h)",
    "Concat": "j = Concat<axis=0>(h, a)  b, rest = Split(j)",
    "Where": "b = Where(c, h, a)",
    "Less": "less = Less(x, h)  b = Where(less, a, x)",
    "LayerNormalization": "b = LayerNormalization(a, h)",
    "Einsum": 'b = Einsum<equation="ij,jk->ik">(a, h)',
    "SequenceConstruct": """s = SequenceConstruct(h, a)
        j = ConcatFromSequence<axis=0>(s)  b, rest = Split(j)""",
    "If": """b = If(c) <then_branch = t () => (float[8,8] r) { r = Identity(h) },
                        else_branch = e () => (float[8,8] s) { s = Identity(a) }>""",
    "Loop": """n = Constant<value_int=2>()
        b = Loop(n, c, h) <body = l (int64 i, bool go, float[8,8] s)
        => (bool on, float[8,8] t)
            { on = Identity(go)  t = Add(s, a) }>""",
}


@pytest.mark.parametrize("args", [[], ["--dtype", "bf16"], ["--repair-only"]])
@pytest.mark.parametrize("op", FAULTS)
def test_operands_are_made_to_agree(op, args, tmp_path):
    text = HEAD + FAULTS[op] + TAIL
    model = build(text)
    with pytest.raises(onnx.shape_inference.InferenceError):
        onnx.checker.check_model(model, full_check=True)
    result, said = convert_and_check(tmp_path, model, *args)
    assert f"repaired {op} '" in said

    feeds = make_feeds(model)
    wide_feeds = feeds | {"h": feeds["h"].astype(np.float32)}
    want = Evaluator(build(text.replace("float16", "float"))).run(wide_feeds)
    wide = check_values(result, want, feeds, "bf16" if "bf16" in args else "f16")
    assert bool(wide) == ("--repair-only" in args)


def test_an_operand_goes_back_to_its_only_type(tmp_path):
    text = "g (float[1,1,2,2] x) => (float[1,1,4,4] y) { y = Resize(x, , s) }"
    result, said = convert_and_check(tmp_path, build(text, s=np.float16([1, 1, 2, 2])))
    assert "repaired Resize 'y'" in said
    assert result == build(text, s=np.float32([1, 1, 2, 2]))


def test_a_declared_output_type_is_kept(tmp_path):
    model = build("g (float[8,8] x) => (float16[8,8] y) { y = Exp(x) }")
    result, said = convert_and_check(tmp_path, model)
    assert "repaired the output 'y'" in said
    assert [node.op_type for node in result.graph.node] == ["Exp", "Cast"]
    assert (
        "declared as 'f16'"
        in tool("amp-opt", tmp_path / "in.onnx", "--check-only", status=1).stderr
    )


def test_a_stale_annotation_is_corrected(tmp_path):
    model = build(
        "g (float[8,8] x) => (float[8,8] y) <float16[8,8] a> { a = Exp(x)  y = Log(a) }"
    )
    result, _ = convert_and_check(tmp_path, model)
    assert result.graph.node == model.graph.node


def test_an_f16_model_is_widened_only_where_denied(tmp_path):
    text = """g (float16[8,8] x) => (float16[8,8] y) { r = Relu(x)  a = MatMul(r, K)
        y = Exp(a) }"""
    result, _ = convert_and_check(
        tmp_path, build(text, K=noise(8, 8, dtype=np.float16))
    )
    assert [n.op_type for n in result.graph.node] == [
        "Relu",
        "MatMul",
        "Cast",
        "Exp",
        "Cast",
    ]


@pytest.mark.parametrize("passes", [[], ["--amp-check-shapes"]])
def test_what_cannot_be_repaired_is_not_written(passes, tmp_path):
    model = build("g (float[8] x, int64[8] n) => (float[8] y) { y = Mul(x, n) }")
    onnx.save(model, tmp_path / "in.onnx")
    done = tool(
        "amp-opt", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", *passes, status=1
    )
    assert "Mul 'y' needs one type, but has 'f32' and 'i64'" in done.stderr
    assert not (tmp_path / "out.onnx").exists()


def test_a_stray_f64_constant_does_not_spread(tmp_path):
    model = build(HEAD + "b = Mul(half, a)" + TAIL, half=np.float64(0.5))
    result, _ = convert_and_check(tmp_path, model)
    feeds = make_feeds(model)
    want = feeds["x"] @ noise(8, 8) @ noise(8, 8, seed=1) / 2
    assert not check_values(result, {"y": want}, feeds)
