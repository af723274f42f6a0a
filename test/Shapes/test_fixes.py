"""Each help line is applied to the model, and ONNX Runtime then runs it."""

import re

import pytest
from checking import diagnose, list_errors, net, runs

WHOLE = " makes the whole graph check"


def resized(scale):
    body = """d = MaxPool <kernel_shape = [4, 4], strides = [4, 4]> (x)
        [up] u = Resize (d, "", S)
        y = Concat <axis = 1> (u, x)"""
    return net("float[1, 1, 16, 16] x", body, S=[1.0, 1.0, scale, scale])


def heads(target):
    body = "[split] h = Reshape (x, T)\n y = MatMul (h, K)"
    return net("float[2, 5, 48] x", body, T=target, K=(12, 3))


def merged(target):
    body = "[merge] h = Reshape (x, T)\n y = Conv (h, K)"
    return net("float[3, 5, 7, 2, 7, 2] x", body, T=target, K=(1, 5, 1, 1))


def convolved(channels):
    body = "[stem] a = Conv (x, A, B)\n [next] y = Conv (a, K)"
    weights = {"A": (channels, 3, 1, 1), "B": (channels,), "K": (2, 8, 1, 1)}
    return net("float[1, 3, 4, 4] x", body, **weights)


def residual(stride):
    body = f"[main] a = Conv <strides = [{stride}, {stride}]> (x, K)\n y = Add (a, x)"
    return net("float[1, 2, 8, 8] x", body, K=(2, 2, 1, 1))


def sliced(end):
    body = "[crop] a = Slice (x, F, E, A)\n y = MatMul (a, K)"
    return net("float[2, 9] x", body, F=[1], E=[end], A=[1], K=(5, 2))


@pytest.mark.parametrize(
    ("make", "wrong", "right", "advice"),
    [
        (resized, 2.0, 4.0, "resizing Resize 'up' to 16x16 (a scale of 4)"),
        (heads, [2, 5, 3, 12], [2, 5, 4, 12], "Reshape 'split' the target 2x5x4x12"),
        (heads, [0, -1, 7, 12], [0, -1, 4, 12], "Reshape 'split' the target 0x-1x4x12"),
        (heads, [2, 5, -1, 8], [2, 5, -1, 12], "Reshape 'split' the target 2x5x-1x12"),
        (merged, [1, 5, 8, 8], [3, 5, 14, 14], "Reshape 'merge' the target 3x5x14x14"),
        (convolved, 6, 8, "Conv 'stem' 8 output channels"),
        (residual, 2, 1, "Conv 'main' a stride of 1"),
        (sliced, 8, 6, "Slice 'crop' the ends 6"),
    ],
)
def test_the_fix_works(make, wrong, right, advice):
    assert advice + WHOLE in diagnose(make(wrong))
    assert runs(make(right))


def test_a_fix_that_breaks_a_later_op_is_not_offered():
    body = """[stem] a = Conv (x, A)
        [odd] b = Conv (a, K)
        [fine] y = Conv (a, L)"""
    weights = {"A": (6, 3, 1, 1), "K": (2, 8, 1, 1), "L": (2, 6, 1, 1)}
    said = diagnose(net("float[1, 3, 4, 4] x", body, **weights))
    assert re.findall("help: (.*)", said) == [
        "giving Conv 'odd' a filter for 6 input channels" + WHOLE
    ]


def test_no_fix_is_claimed_for_the_whole_graph_while_an_error_remains():
    body = "a = MatMul (x, A)\n y = MatMul (x, B)"
    errors = list_errors(net("float[2, 3] x", body, A=(4, 9), B=(5, 9)))
    assert [e["notes"][-1].endswith("removes this error") for e in errors] == [True] * 2


def test_nothing_is_offered_where_nothing_helps():
    model = net("float[2, 3] a, float[4, 5] b", "y = Add (a, b)")
    assert "help:" not in diagnose(model)


def attention(batch):
    layers = [
        f"""[split{i}] s{i} = Reshape (h{i}, S)
        [merge{i}] m{i} = Reshape (s{i}, M)
        h{i + 1} = Add (m{i}, h{i})"""
        for i in range(3)
    ]
    body = "\n".join(["h0 = Relu (x)", *layers, "y = Relu (h3)"])
    return net("float[batch, 5, 12] x", body, S=[batch * 15, 4], M=[batch, 5, 12])


@pytest.mark.parametrize("baked", [1, 2])
def test_a_batch_that_is_baked_into_many_places(baked):
    said = diagnose(attention(baked), x=(7, 5, 12))
    assert (
        f"help: a batch of {baked} is baked into Reshape 'split0', Reshape 'merge0', "
        "Reshape 'split1' and 3 more; taking it from input 'x'"
    ) in said
    assert f"help: the nearest shape that works is x={baked}x5x12" in said
    assert runs(attention(7), x=(7, 5, 12))
