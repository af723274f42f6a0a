"""Models that look wrong and yet run, and ones that look right and do not."""

import numpy as np
import onnx
import pytest
from checking import check, diagnose, list_errors, list_requirements, net, runs, unet
from harness import tool
from onnx import TensorProto, helper


def widening_loop(limit, starts, test):
    return net(
        "float[2, 4] x",
        f"""y = Loop (limit, starts, x) <body = b (int64 i, bool c, float[] s)
            => (bool d, float[] t) {{ t = MatMul (s, K)\n {test} }}>""",
        limit=limit,
        starts=np.array(starts),
        K=(4, 6),
        zero=0,
        nine=9,
        high=1e9,
    )


ON_DATA = "m = ReduceMax <keepdims = 0> (t)\n d = Less (m, high)"


@pytest.mark.parametrize(
    ("limit", "starts", "test", "works"),
    [
        (1, True, ON_DATA, True),
        (2, True, ON_DATA, False),
        (5, True, "d = Less (i, zero)", True),
        (5, True, "d = Less (i, nine)", False),
        (5, False, ON_DATA, True),
        (0, True, "d = Identity (c)", True),
    ],
)
def test_an_iteration_that_never_comes_cannot_fail(limit, starts, test, works):
    model = widening_loop(limit, starts, test)
    assert runs(model) == works
    check(model, 0 if works else 1)


def test_an_unknown_op_does_not_keep_its_annotated_batch():
    body = "u = example.Squash (x)\n y = Concat <axis = 1> (u, x)"
    model = net("float[n, 3] x", body, imports=', "example" : 1')
    info = helper.make_tensor_value_info("u", TensorProto.FLOAT, [1, 3])
    model.graph.value_info.append(info)
    assert not check(model, 0, x=(4, 3))["diagnostics"]


def test_sizes_of_one_name_may_differ_between_inputs():
    body = "j = Concat <axis = 1> (x, B)\n y = Concat <axis = 0> (j, mask)"
    model = net("float[1, n] x, float[1, n] mask", body, B=(1, 1))
    assert runs(model, x=(1, 4), mask=(1, 5))
    (warning,) = check(model, 0)["diagnostics"]
    assert "sizes that have the same name differ" in warning["notes"][0]


def test_a_branch_may_not_suit_the_given_shapes():
    model = net(
        "float[1, n] x, bool c",
        """y = If (c) <then_branch = a () => (float[] t) { t = Neg (x) },
            else_branch = b () => (float[] e) { e = Reshape (x, T) }>""",
        T=[1, 1],
    )
    assert runs(model, x=(1, 5))
    (warning,) = check(model, 0, x=(1, 5))["diagnostics"]
    assert warning["message"].endswith("for these inputs")


@pytest.mark.parametrize(
    ("opset", "node", "size"),
    [
        (10, "u = Resize (x, S)", 7),
        (18, 'u = Resize <axes = [2]> (x, "", A)', 7),
        (
            17,
            "u, i = MaxPool <kernel_shape = [1], strides = [5], ceil_mode = 1> (x)",
            2,
        ),
    ],
)
def test_sizes_follow_the_runtime_where_onnx_infers_others(opset, node, size):
    model = net(
        "float[1, 1, 10] x",
        node + "\n y = Concat <axis = 1> (u, B)",
        opset=opset,
        S=[1.0, 1.0, 0.7],
        A=[0.7],
        B=(1, 1, size),
    )
    check(model, 0)


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ("y, z = Split <axis = 1> (x)", "axis 1 of 1x5x2x2 into 2 equal parts"),
        ("y = QuantizeLinear (x, S)", "a channel count of 5 in input 0, but 3"),
        ("y, z = TopK <axis = 1> (x, K)", "takes the top 6 on axis 1 of 1x5x2x2"),
    ],
)
def test_more_that_runtimes_refuse(body, text):
    model = net("float[1, 5, 2, 2] x", body, S=[1.0, 1.0, 1.0], K=[6])
    model.graph.output[0].ClearField("type")
    assert text in diagnose(model)


def test_a_huge_block_size_is_an_error():
    model = net("float[1, 4, 2, 2] x", "y = DepthToSpace <blocksize = 4294967296> (x)")
    assert "invalid block size" in list_errors(model)[0]["message"]


@pytest.mark.parametrize(
    ("body", "target", "text"),
    [
        ("y = Reshape (x, T)", [1080, 1920, 3], "6220800"),
        ("y = Reshape (x, T)", [-1, 16000], "a multiple of 16000"),
        ("y = Reshape (x, T)", [-1, 1024], "a multiple of 1024"),
        ("y, i = TopK (x, T)", [300], "at least 300"),
    ],
)
def test_large_numbers_are_stated_exactly(body, target, text):
    assert list_requirements(net("float[n] x", body, T=target)) == ["n must be " + text]


def test_the_nearest_multiples_of_a_large_number():
    said = diagnose(net("float[n] x", "y = Reshape (x, T)", T=[-1, 16000]), x=(90000,))
    assert "are x=80000 and x=96000" in said


def test_a_count_of_patches_is_not_taken_for_a_range():
    body = "p = Conv <strides = [16, 16]> (x, K)\n f = Flatten (p)\n y = MatMul (f, M)"
    model = net("float[1, 1, h, w] x", body, K=(1, 1, 16, 16), M=(196, 2))
    assert runs(model, x=(1, 1, 112, 448))
    assert list_requirements(model)[-1].startswith(
        "floor(h/16)*floor(w/16) must equal 196, as where h is "
    )


def test_requirements_that_exclude_each_other_are_not_called_sound():
    body = "a = MatMul (x, A)\n [second] y = MatMul (x, B)"
    report = check(net("float[1, n] x", body, A=(300, 2), B=(400, 2)), 0)
    assert [each["node"] for each in report["diagnostics"]] == ["second"]
    assert "sound" not in report["said"]


def test_a_fixed_error_does_not_hide_one_for_every_size():
    body = """[fixed] a = Conv (x, K)
        u = Resize (x, "", S)
        [always] y = Concat <axis = 1> (u, x)"""
    model = net("float[1, 1, w] x", body, K=(1, 2, 1), S=[1.0, 1.0, 2.0])
    assert [each["node"] for each in list_errors(model)] == ["fixed", "always"]


def test_random_samples_take_sizes_that_work():
    onnx.save(unet(7), "m.onnx")
    said = tool("amp-opt", "m.onnx", "-o", "out.onnx", "--verify", "random").stderr
    assert "synthetic" in said
