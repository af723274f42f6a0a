"""An error tells where both of its sizes came from, and stands alone."""

import numpy as np
import onnx
import pytest
from checking import check, diagnose, list_errors, net, runs, unet
from harness import tool
from onnx import TensorProto, helper

STRIDED = "Conv <strides = [2, 2], pads = [1, 1, 1, 1]>"
CUSTOM = ', "example" : 1'


def decoder(divisor):
    return net(
        "float[1, 1, 64, 64] image",
        f"""[stride2] a = {STRIDED} (image, K)
        [stride4] b = {STRIDED} (a, K)
        [stride8] c = {STRIDED} (b, K)
        [context] d = {STRIDED} (c, K)
        area = Shape <start = 2> (image)
        [shrink] part = Div (area, divisor)
        lead = Shape <end = 2> (d)
        sizes = Concat <axis = 0> (lead, part)
        [upsample] up = Resize (d, "", "", sizes)
        [join] y = Concat <axis = 1> (up, c)""",
        K=(1, 1, 3, 3),
        divisor=divisor,
    )


def test_both_sides_of_a_concat_are_traced():
    assert diagnose(decoder(4)).splitlines() == [
        "Concat 'join' joins along axis 1, but 1x1x16x16 and 1x1x8x8 differ on "
        "axes 2 and 3",
        "input 0 is 1x1x16x16, from Resize 'upsample'; 16 was set by Resize "
        "'upsample' (size = 64 / 4, at Div 'shrink'); 64 is axis 2 of input 'image'",
        "input 1 is 1x1x8x8, from Conv 'stride8'; 8 is 'image' (64) after 3 strides "
        "of 2, at Conv 'stride2', Conv 'stride4' and Conv 'stride8'",
        "help: resizing Resize 'upsample' to 8x8 (64 / 8) makes the whole graph check",
        "help: giving Conv 'stride8', Conv 'stride4' or Conv 'stride2' a stride of 1 "
        "makes the whole graph check",
    ]
    assert runs(decoder(8))
    check(decoder(8), 0)


def after(cause, crash, **constants):
    """`cause` gives `a` from `x`, and `crash` reads it as `b` a little later."""
    body = f"[cause] a = {cause}\n r = Relu (a)\n b = Neg (r)\n [crash] {crash}"
    return net("float[2, 4, 6, 6] x", body, **constants)


CONV = "Conv (x, K)"
FAULTS = {
    "reshape": (
        after(CONV, "y = Reshape (b, T)", K=(4, 4, 3, 3), T=[2, 144]),
        "Conv 'cause' turns 6 into 4, with a window of 3 and no padding",
    ),
    "broadcast": (
        after("Pad (x, P)", "y = Add (b, x)", P=[0, 0, 1, 0, 0, 0, 2, 0]),
        "9 was set by Pad 'cause' (6 padded by 1 and 2)",
    ),
    "matmul": (
        after("Flatten (x)", "y = MatMul (b, K)", K=(100, 3)),
        "144 was set by Flatten 'cause' (4 * 6 * 6)",
    ),
    "channels": (
        after("Concat <axis = 1> (x, x)", "y = Conv (b, K)", K=(3, 4, 1, 1)),
        "8 was set by Concat 'cause' (4 + 4)",
    ),
    "groups": (
        after(CONV, "y = Conv <group = 2> (b, G)", K=(6, 4, 1, 1), G=(2, 2, 1, 1)),
        "6 was set by Conv 'cause' (axis 0 of constant 'K')",
    ),
    "split": (
        after(
            "Tile (x, R)", "y, z = Split <axis = 1> (b, S)", R=[1, 3, 1, 1], S=[2, 2]
        ),
        "12 was set by Tile 'cause' (4 * 3)",
    ),
    "slice": (
        after("Slice (x, F, E, A)", "y = Add (b, x)", F=[1], E=[-1], A=[3]),
        "4 was set by Slice 'cause' ([1:-1] of 6)",
    ),
    "pad": (
        after(CONV, "y = Pad (b, P)", K=(4, 4, 5, 5), P=[0, 0, -3, 0, 0, 0, 0, 0]),
        "Conv 'cause' turns 6 into 2",
    ),
    "gather": (
        after(CONV, "y = Gather <axis = 1> (b, I)", K=(3, 4, 1, 1), I=[0, 3]),
        "3 was set by Conv 'cause'",
    ),
    "minus one": (
        after("Reshape (x, T)", "y = MatMul (b, K)", T=[2, 4, 3, -1], K=(6, 2)),
        "12 was set by Reshape 'cause' (-1 = 6 * 6 / 3)",
    ),
    "rank": (
        after("Unsqueeze (x, A)", "y = Concat <axis = 1> (b, x)", A=[0]),
        "its rank of 5 was set by Unsqueeze 'cause'",
    ),
    "transposed convolution": (
        after(
            "ConvTranspose <strides = [2, 2]> (x, K)", "y = Add (b, x)", K=(4, 4, 2, 2)
        ),
        "12 was set by ConvTranspose 'cause' (6 at a stride of 2, with a window of 2)",
    ),
    "through a foreign op": (
        after("SpaceToDepth <blocksize = 2> (x)", "y = Conv (b, K)", K=(1, 4, 1, 1)),
        "16 was set by SpaceToDepth 'cause' (from 4); 4 is axis 1 of input 'x'",
    ),
    "at a foreign op": (
        after(CONV, "y = DepthToSpace <blocksize = 2> (b)", K=(6, 4, 1, 1)),
        "6 was set by Conv 'cause'",
    ),
    "einsum": (
        after(
            CONV,
            'y = Einsum <equation = "nc...,cd->nd..."> (b, M)',
            K=(6, 4, 1, 1),
            M=(4, 2),
        ),
        "6 was set by Conv 'cause'",
    ),
    "the format's own inference": (
        after(CONV, "y = Det (b)", K=(3, 4, 1, 2)),
        "Det 'crash' refuses its inputs",
    ),
    "more than there are": (
        after(CONV, "y, i = TopK <axis = 1> (b, C)", K=(3, 4, 1, 1), C=[4]),
        "3 was set by Conv 'cause'",
    ),
}


@pytest.mark.parametrize("kind", FAULTS)
def test_the_cause_is_named(kind):
    model, expected = FAULTS[kind]
    said = diagnose(model)
    assert "'crash'" in said.splitlines()[0]
    assert expected in said


def test_sizes_are_followed_through_floats():
    model = net(
        "float[1, 1, 1, w] x",
        """s = Shape (x)
        f = Cast <to = 1> (s)
        [less] m = Mul (f, factor)
        r = Floor (m)
        sizes = Cast <to = 7> (r)
        [resize] small = Resize (x, "", "", sizes)
        y = MatMul (small, K)""",
        factor=[1.0, 1.0, 1.0, 0.7],
        K=(7, 2),
    )
    assert "(size = floor(13 * 0.7), at Mul 'less')" in diagnose(model, x=(1, 1, 1, 13))
    assert "w must be from 10 to 11" in check(model, 0)["said"]
    assert [w for w in range(2, 20) if runs(model, x=(1, 1, 1, w))] == [10, 11]


def test_a_rounded_size_is_pointed_out():
    said = diagnose(unet(1), x=(1, 1, 37, 24))
    assert "MaxPool 'down0' rounds 37 / 2 down to 18" in said


def test_an_error_downstream_is_reported_only_if_it_is_independent():
    model = net(
        "float[1, 3, 8, 8] x",
        """[first] a = Conv (x, A)
        [second] b = Conv (a, B)
        [third] c = Reshape (b, T)
        [follower] y = MatMul (c, M)""",
        A=(4, 5, 1, 1),
        B=(6, 7, 1, 1),
        T=[1, 100],
        M=(384, 2),
    )
    assert [e["node"] for e in list_errors(model)] == ["first", "second", "third"]


def test_a_missing_transpose_is_one_error():
    body = "[product] p = MatMul (x, K)\n y = Add (p, B)"
    diagnose(net("float[2, 5] x", body, K=(7, 5), B=(7,)))


def test_one_cause_of_two_failures_is_one_error():
    body = """[stem] s = Conv (x, A)
        [left] l = Conv (s, B)
        [right] r = Conv (s, B)
        y = Add (l, r)"""
    said = diagnose(net("float[1, 3, 2, 2] x", body, A=(5, 3, 1, 1), B=(2, 4, 1, 1)))
    assert "the same cause breaks Conv 'right'" in said
    assert "help: giving Conv 'stem' 4 output channels makes the whole" in said


def test_an_unknown_op_hides_only_what_depends_on_it():
    model = net(
        "float[1, 3, 8, 8] x",
        """u = example.Squash (x)
        [hidden] a = Conv (u, A)
        [channels] b = Conv (a, A)
        [project] p = MatMul (u, M)
        [bias] q = Add (p, B)
        [apart] y = MatMul (x, M)""",
        imports=CUSTOM,
        A=(4, 9, 1, 1),
        M=(9, 5),
        B=(6,),
    )
    assert [e["node"] for e in list_errors(model)] == ["channels", "bias", "apart"]


def annotate(model, name, shape):
    info = helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
    model.graph.value_info.append(info)
    return model


def test_an_unknown_op_is_taken_at_its_annotation():
    body = "[squash] u = example.Squash (x)\n y = MatMul (u, M)"
    model = annotate(net("float[2, 3] x", body, imports=CUSTOM, M=(9, 5)), "u", [2, 3])
    (error,) = list_errors(model)
    assert "3 is only the model's annotation for example::Squash" in error["notes"][0]


def test_a_stale_annotation_is_a_warning_and_is_not_written():
    body = "[act] a = Relu (x)\n y = MatMul (a, M)"
    model = net("float[2, 3] x", body, "float[2, 5] y", M=(3, 5))
    onnx.save(annotate(model, "a", [2, 7]), "m.onnx")
    said = tool("amp-opt", "m.onnx", "-o", "out.onnx").stderr
    assert "warning: Relu 'act' is annotated as 'tensor<2x7xf32>', but gives" in said
    onnx.checker.check_model("out.onnx", full_check=True)


def test_a_declared_output_is_checked():
    body = "[head] a = MatMul (x, M)\n [act] y = Relu (a)"
    (error,) = list_errors(net("float[n, 3] x", body, "float[n, 4] y", M=(3, 5)))
    assert error["node"] == "act"
    assert error["message"].startswith("the output 'y' is declared as [?]x4, but")
    assert error["notes"][0].startswith("5 was set by MatMul 'head'")


def test_an_output_that_holds_only_the_exported_batch_is_a_warning():
    model = net("float[n, 3] x", "y = Relu (x)", "float[1, 3] y")
    assert runs(model, x=(7, 3))
    (warning,) = check(model, 0, x=(7, 3))["diagnostics"]
    assert warning["message"].endswith("gives 7x3 for these inputs")


def loop(step, trips, **constants):
    return net(
        "float[2, 4] x",
        f"""[repeat] y = Loop (trips, "", x) <body = b (int64 i, bool c, float[] s)
            => (bool d, float[] t) {{ d = Identity (c)\n {step} }}>""",
        trips=trips,
        **constants,
    )


def test_a_state_that_fails_the_next_iteration():
    step = "[cell] t = MatMul (s, K)"
    said = diagnose(loop(step, 3, K=(4, 6)))
    assert (
        "iteration 2 of Loop 'repeat', whose state 0 has gone from 2x4 to 2x6" in said
    )
    assert "help: giving MatMul 'cell' weights of 4x4" in said
    assert runs(loop(step, 1, K=(4, 6)))
    check(loop(step, 1, K=(4, 6)), 0)


@pytest.mark.parametrize("trips", [4, 5])
def test_a_state_is_followed_for_as_long_as_the_loop_runs(trips):
    step = "u = Gather <axis = 1> (s, zero)\n t = Slice (s, one, nine, one)"
    model = loop(step, trips, zero=[0], one=[1], nine=[9])
    check(model, 0 if runs(model) else 1)
    assert runs(model) == (trips == 4)


def test_a_scan_keeps_the_shape_of_its_state():
    model = net(
        "float[3] s, float[5, 3] x",
        """[scan] y = Scan <num_scan_inputs = 1, body = b (float[] old, float[] row)
            => (float[] new) { [grow] new = Concat <axis = 0> (old, row) }> (s, x)""",
    )
    said = diagnose(model)
    assert "needs one shape for state 0, but its body turns 3 into 6" in said
    assert "6 was set by Concat 'grow' (3 + 3)" in said


def test_sizes_are_followed_into_a_branch():
    model = net(
        "float[2, 6] x, bool c",
        """s = Shape (x)
        [halve] target = Div (s, two)
        y = If (c) <
            then_branch = a () => (float[] t) { [fold] t = Reshape (x, target) },
            else_branch = b () => (float[] e) { e = Neg (x) }>""",
        two=[1, 2],
    )
    assert "3 is 6 / 2, at Div 'halve'" in diagnose(model)


@pytest.mark.parametrize(
    "command",
    [
        ["amp-opt", "-o", "out.onnx", "--input-shape", "x=1x1x6x8"],
        ["amp-opt", "-o", "out.onnx", "--calibrate", "bad.npz"],
        ["amp-opt", "-o", "out.onnx", "--verify", "bad.npz"],
        ["amp-run", "--inputs", "bad.npz"],
        ["amp-run", "--inputs", "bad.npz", "--interpret"],
        [
            "amp-run",
            "--inputs",
            "bad.npz",
            "--interpret",
            "--amp",
            "--verify",
            "random",
        ],
    ],
    ids=" ".join,
)
def test_a_bad_shape_never_reaches_a_kernel(command, tmp_path):
    onnx.save(unet(), "m.onnx")
    np.savez("bad.npz", x=np.ones((1, 1, 6, 8), np.float32))
    said = tool(command[0], "m.onnx", *command[1:], status=1).stderr
    assert "Concat 'join1' joins along axis 1" in said
    assert "nearest shapes that work are x=1x1x4x8 and x=1x1x8x8" in said
    assert not (tmp_path / "out.onnx").exists()
