"""What the check asks of dynamic inputs is what ONNX Runtime asks of them."""

import re

import pytest
from checking import check, diagnose, list_requirements, make_runner, net, runs, unet

STRIDED = "Conv <strides = [2, 2], pads = [1, 1, 1, 1]> ({}, K)"
IMAGE = "float[N, 1, height, width] x"
ROW = "float[1, 1, 1, w] x"

WINDOWS = net(
    IMAGE,
    """area = Shape <start = 2> (x)
    counts = Div (area, seven)
    down, across = Split (counts)
    lead = Shape <end = 1> (x)
    target = Concat <axis = 0> (lead, down, seven, across, seven)
    y = Reshape (x, target)""",
    seven=[7],
)
POSITIONS = net(
    ROW,
    """s = Shape (x)
    n = Gather (s, three)
    p = Range (zero, n, one)
    q = Add (p, three)
    y = Gather (table, q)""",
    zero=0,
    one=1,
    three=3,
    table=(40, 2),
)
SHUFFLED = net(
    ROW,
    """t = Tile (x, four)
    d = MaxPool <kernel_shape = [1, 2], strides = [1, 2]> (t)
    u = DepthToSpace <blocksize = 2> (d)
    y = Concat <axis = 2> (u, x)""",
    four=[1, 4, 1, 1],
)
TRANSPOSED = net(
    ROW,
    """d = Conv <strides = [1, 4]> (x, K)
    u = ConvTranspose <strides = [1, 4]> (d, K)
    y = Concat <axis = 1> (u, x)""",
    K=(1, 1, 1, 5),
)
STEERED = net(
    ROW,
    """n = Size (x)
    long = Greater (n, ten)
    y = If (long) <then_branch = a () => (float[] t) { t = Reshape (x, pairs) },
        else_branch = b () => (float[] e) { e = Flatten (x) }>""",
    ten=10,
    pairs=[-1, 2],
)


@pytest.mark.parametrize(
    ("model", "text", "admits"),
    [
        (unet(5), "height and width must be multiples of 32", lambda w: w % 32 == 0),
        (
            unet(3, STRIDED),
            "height and width must be multiples of 8",
            lambda w: w % 8 == 0,
        ),
        (WINDOWS, "height and width must be multiples of 7", lambda w: w % 7 == 0),
        (POSITIONS, "w must be at most 37", lambda w: w <= 37),
        (SHUFFLED, "w must be a multiple of 2", lambda w: w % 2 == 0),
        (
            TRANSPOSED,
            "w must be at least 5 and 1 more than a multiple of 4",
            lambda w: w >= 5 and w % 4 == 1,
        ),
        (
            net(ROW, "y = Conv (x, K)", K=(1, 1, 1, 9)),
            "w must be at least 9",
            lambda w: w >= 9,
        ),
        (
            net(ROW, "y = Add (x, B)", B=(12,)),
            "w must be 1 or 12",
            lambda w: w in (1, 12),
        ),
        (
            STEERED,
            "w must be at least 10 and a multiple of 2, "
            "though some smaller sizes work too",
            lambda w: w % 2 == 0 or w < 10,
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_requirement_is_exact(model, text, admits):
    assert list_requirements(model) == [text]
    run = make_runner(model)
    height = 224 if "height" in text else 1
    # ONNX Runtime lets a pool empty a tensor that is narrower than its window.
    for width in range(2, 100):
        assert run(x=(1, 1, height, width)) == admits(width), width


def test_a_size_far_beyond_the_usual():
    model = net("float[samples] x", "y = Reshape (x, T)", T=[3000, 160])
    assert list_requirements(model) == ["samples must be 480000"]


def test_a_batch_of_one():
    body = "f = Reshape (x, T)\n y = MatMul (f, K)"
    model = net("float[batch, 2, 3] x", body, T=[1, -1], K=(6, 4))
    assert list_requirements(model) == ["batch must be 1"]


def test_sizes_that_must_go_together_are_stated_once():
    body = """j = Concat <axis = 1> (past, x)
        k = Concat <axis = 0> (j, mask)
        r = Relu (j)
        y = Concat <axis = 0> (r, mask)"""
    model = net("float[1, p] past, float[1, n] x, float[1, ?] mask", body)
    assert list_requirements(model) == ["n+p must equal axis 1 of 'mask'"]


def test_a_product_is_not_taken_for_two_fixed_sizes():
    model = net(IMAGE, "f = Flatten (x)\n y = MatMul (f, K)", K=(36, 2))
    assert list_requirements(model) == ["height*width must equal 36"]


def test_a_model_that_takes_any_size_says_so():
    report = check(net(IMAGE, "y = " + STRIDED.format("x"), K=(1, 1, 3, 3)), 0)
    assert "the graph is sound for inputs of any size" in report["said"]


@pytest.mark.parametrize(
    ("model", "given", "nearest"),
    [
        (unet(5), (2, 1, 100, 64), [(2, 1, 96, 64), (2, 1, 128, 64)]),
        (unet(3, STRIDED), (1, 1, 37, 50), [(1, 1, 32, 48), (1, 1, 40, 56)]),
        (WINDOWS, (3, 1, 30, 40), [(3, 1, 28, 35), (3, 1, 35, 42)]),
        (POSITIONS, (1, 1, 1, 5000), [(1, 1, 1, 37)]),
    ],
)
def test_the_nearest_shapes_work(model, given, nearest):
    (line,) = re.findall("help: the nearest .*", diagnose(model, x=given))
    offered = [tuple(map(int, s.split("x"))) for s in re.findall(r"x=(\S+)", line)]
    assert offered == nearest
    assert all(runs(model, x=shape) for shape in offered)


def test_a_model_that_no_size_suits_is_an_error():
    body = '[up] u = Resize (x, "", S)\n [join] y = Concat <axis = 1> (u, x)'
    report = check(net(ROW, body, S=[1.0, 1.0, 1.0, 2.0]), 1)
    assert (
        "this fails whatever w is; the sizes shown are for x=1x1x1x256"
        in report["said"]
    )


def test_a_model_that_only_tiny_sizes_suit_is_a_warning():
    body = f"""a = {STRIDED.format("x")}
        b = {STRIDED.format("a")}
        [join] y = Concat <axis = 1> (a, b)"""
    model = net(ROW, body, K=(1, 1, 3, 3))
    (warning,) = check(model, 0)["diagnostics"]
    assert warning["notes"][0].startswith("this fails wherever w is over 2")
    assert [w for w in range(1, 20) if runs(model, x=(1, 1, 1, w))] == [1, 2]


def test_a_clean_check_counts_what_it_could_not_see():
    model = net(
        "float[2, 3] x",
        """a = Relu (x)
        b = CumSum (a, zero)
        [squash] u = example.Squash (b)
        [late] y = Add (u, x)""",
        imports=', "example" : 1',
        zero=0,
    )
    report = check(model, 0)
    assert report["shapes"] == {
        "proved": 1,
        "inferred": 1,
        "unseen": 2,
        "requirements": [],
    }
    assert "cannot see into example::Squash 'squash' and Add 'late'" in report["said"]
    assert "sound" not in report["said"]


def test_a_size_that_depends_on_data_is_not_proved():
    body = "i = NonZero (x)\n f = Cast <to = 1> (i)\n y = MatMul (f, K)"
    assert check(net("float[9] x", body, K=(4, 2)), 0)["shapes"]["unseen"] == 1
