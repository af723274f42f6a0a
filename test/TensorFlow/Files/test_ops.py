"""Each known op gives TensorFlow's results, and converts to one that runs."""

import inspect
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from amp_opt._versions import TENSORFLOW, release
from graphs import LOW, list_nodes, list_types, noise, tool, trace, weight
from tensorflow.python.framework import kernels, op_def_registry

raw = tf.raw_ops
TABLE = Path(__file__).parents[3] / "lib/Formats/TensorFlow/ops.txt"
LINES = [s for s in TABLE.read_text().splitlines() if s and not s.startswith("#")]

# Eighths are exact in both low types, so that rounding and comparing cannot flip.
X, Y = (np.round(noise(3, 4, 5, seed=seed) * 8) / 8 for seed in (0, 1))
POSITIVE, UNIT = np.abs(X) + 0.5, np.tanh(X) * 0.9
IMAGE, VOLUME = noise(2, 9, 8, 4), noise(1, 5, 6, 4, 2)
INTS = np.arange(-7, 8, dtype=np.int32).reshape(3, 5)
ROWS = np.array([[2, 0], [1, 3], [0, 0]], np.int32)
BOXES = np.array([[0, 0, 4, 4], [0, 1, 4, 5], [5, 5, 8, 8], [5, 0, 8, 2]], np.float32)
UNIQUE = np.arange(24, dtype=np.float32).reshape(2, 4, 3) / 512
STATISTICS = [noise(4, seed=1), noise(4, seed=2), noise(4, seed=3), np.ones(4, "f")]


def each(names, keywords=None):
    """Apply several raw ops to the same inputs."""

    def apply(*xs):
        results = []
        for name in names.split():
            inputs = inspect.signature(getattr(raw, name)).parameters
            arguments = dict(zip(inputs, xs, strict=False)) | (keywords or {})
            results.append(getattr(raw, name)(**arguments))
        return results

    return apply


def convolve(x):
    return [
        tf.nn.conv2d(x, weight(3, 2, 4, 6), 2, "SAME"),
        tf.nn.conv2d(x, weight(3, 3, 4, 6), [1, 2], "VALID"),
        tf.nn.conv2d(x, weight(2, 2, 4, 6), 1, "SAME", dilations=2),
        tf.nn.conv2d(x, weight(3, 3, 4, 2), 1, [[0, 0], [1, 2], [0, 1], [0, 0]]),
        tf.nn.depthwise_conv2d(x, weight(3, 3, 4, 2), [1, 2, 2, 1], "SAME"),
        tf.nn.depthwise_conv2d(x, weight(3, 3, 4, 1), [1] * 4, "SAME", None, [2, 3]),
    ]


def transpose_convolutions(x):
    def up(size, kernel, stride, padding):
        shape = [tf.shape(x)[0], *size, 3]
        return tf.nn.conv2d_transpose(x, weight(*kernel, 3, 4), shape, stride, padding)

    return [
        up((18, 16), (3, 4), 2, "SAME"),
        up((17, 15), (3, 3), 2, "SAME"),
        up((18, 16), (1, 1), 2, "SAME"),
        up((20, 17), (3, 3), 2, "VALID"),
        up((9, 9), (3, 3), 1, [[0, 0], [1, 1], [0, 1], [0, 0]]),
    ]


def pool(x):
    window = {"ksize": [1, 3, 2, 1], "strides": [1, 2, 2, 1]}
    return [
        *(
            f(x, 3, 2, p)
            for f in (tf.nn.max_pool2d, tf.nn.avg_pool2d)
            for p in PADDINGS
        ),
        tf.nn.max_pool2d(x, 1, 3, "SAME"),
        raw.MaxPoolV2(input=x, padding="SAME", **window),
    ]


PADDINGS = ["SAME", "VALID"]


def resize(x):
    modes = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
    return [
        op(images=x, size=size, **mode)
        for op in (raw.ResizeBilinear, raw.ResizeNearestNeighbor)
        for size in ([4, 13], tf.shape(x)[1:3] * 2)
        for mode in modes
    ]


def detect(images, boxes, scores):
    shared = tf.tile(boxes[None, :, None], [2, 1, 1, 1])
    own = shared * np.array([[1], [0.5], [2]], np.float32)
    return [
        tf.image.crop_and_resize(images, boxes, [0, 1, 1, 0], [3, 4], "bilinear", -2),
        tf.image.crop_and_resize(images, boxes, [1, 1, 0, 0], [1, 5], "nearest"),
        tf.image.combined_non_max_suppression(shared, scores, 2, 5, 0.5, 0.3),
        tf.image.combined_non_max_suppression(own, scores, 2, 9, 0.5, 1.0, True, False),
    ]


def normalize(x):
    names = dict(zip(["scale", "offset", "mean", "variance"], STATISTICS, strict=True))
    versions = raw.FusedBatchNorm, raw.FusedBatchNormV2, raw.FusedBatchNormV3
    return [
        *(op(x=x, is_training=False, epsilon=0.01, **names)[0] for op in versions),
        raw.FusedBatchNormV3(x=x, is_training=True, **names)[0],
        tf.nn.lrn(x, 1, 2.0, 0.3, 0.75),
    ]


def index(x, i):
    return [
        *(x[1], x[-1, 1:], x[..., -2], x[:, ::-1], x[None, 1:, ..., None, 3:0:-2]),
        *(x[i], x[:, i:, -i], x[1, ..., 2, None], x[...], x[-9:9, 1:1], x[0, -1, 2]),
        tf.slice(x, [1, 0, i], [-1, 2, 3]),
        tf.reverse(x, [0, -1]),
    ]


def gather(x, rows):
    return [
        tf.gather(x, rows, axis=1),
        tf.gather(x, rows, batch_dims=1),
        each("Gather")(x, rows[:, 0]),
        tf.roll(x, [rows[0, 0], -7], [1, -1]),
        tf.unique(rows[:, 1]),
        tf.broadcast_dynamic_shape(tf.shape(x[:, :1]), [4, 1]),
        tf.gather_nd(x, rows),
        tf.one_hot(rows - 1, 3, 2.0, -1.0),
        tf.one_hot(rows, 4, axis=1),
        tf.scatter_nd(rows, x[:, 0], [3, 4, 5]),
        tf.tensor_scatter_nd_add(x, rows, x[:, 1]),
        tf.tensor_scatter_nd_update(x, rows, x[:, 1]),
    ]


def pad(x):
    sizes = [[1, 2], [0, 0], [3, 1]]
    modes = ["CONSTANT", "REFLECT", "SYMMETRIC"]
    return [*(tf.pad(x, sizes, m) for m in modes), tf.pad(x, sizes, constant_values=2)]


def multiply(x, y):
    return [
        tf.matmul(x[0], y[0], transpose_a=True),
        tf.matmul(x[0], y[0], transpose_b=True),
        raw.BatchMatMul(x=x, y=y, adj_x=True),
        raw.BatchMatMulV2(x=x, y=y[0], adj_y=True),
        raw.Einsum(inputs=[x, y], equation="abc,adc->abd"),
    ]


def reduce(x):
    return [
        each("Sum Mean Max Min Prod")(x, axes) + each("All Any")(x > -1, axes)
        for axes in (1, [0, -1], tf.constant([], tf.int32))
    ] + [
        each("Sum Max", {"keep_dims": True})(x, tf.range(tf.rank(x))),
        each("Cumsum Cumprod", {"exclusive": True, "reverse": True})(x, 1),
        each("L2Loss Softmax LogSoftmax")(x),
    ]


def rearrange(x):
    return [
        each("Identity Snapshot StopGradient PreventGradient OnesLike ZerosLike")(x),
        each("Shape Size Rank")(x),
        tf.shape_n([x, x[0]]),
        tf.identity_n([x, -x]),
        tf.debugging.check_numerics(tf.ensure_shape(x, [None, 4, 5]), "fine"),
        tf.reshape(x, [-1, 10]),
        tf.squeeze(tf.expand_dims(x, -2), [2]),
        tf.transpose(x, tf.math.invert_permutation([2, 0, 1])),
        tf.broadcast_to(x[:, :1], tf.shape(x)),
        tf.tile(x, [1, 2, 1]),
        tf.fill(tf.shape(x), x[0, 0, 0]),
        tf.linalg.band_part(x, 1, -1),
    ]


def join(x, y):
    return [
        tf.concat([x, y, x], -2),
        tf.stack([x, y], -2),
        tf.unstack(x, axis=1),
        tf.split(x, 2, 1),
        tf.split(x, [1, -1, 2], -1),
    ]


UNARY = """Abs Ceil Cos Cosh Elu Erf Erfc Exp Expm1 Floor IsFinite IsInf IsNan LeakyRelu
    Neg Relu Relu6 Rint Round Selu Sigmoid Sign Sin Sinh Softplus Softsign Square Tanh
    Asinh Atan"""
BINARY = """Add AddV2 Sub Mul Maximum Minimum SquaredDifference Equal NotEqual Less
    LessEqual Greater GreaterEqual DivNoNan MulNoNan"""
CASES = {
    "unary": (each(UNARY), X * 2),
    "on positives": (each("Inv Reciprocal Log Log1p Rsqrt Sqrt"), POSITIVE),
    "near zero": (each("Log1p Expm1"), X * 1e-4),
    "on the unit interval": (each("Acos Asin Atanh Tan"), UNIT),
    "above one": (each("Acosh"), POSITIVE + 1),
    "binary": (each(BINARY), X, Y[0]),
    "quotients": (
        each("Div RealDiv FloorDiv FloorMod Mod TruncateMod"),
        X,
        np.float32(-0.75),
    ),
    "integer quotients": (
        each("Div FloorDiv FloorMod Mod TruncateDiv"),
        INTS,
        np.int32(-3),
    ),
    "powers": (lambda x, y: [each("Xlogy Xdivy")(x, y), y**x], X, POSITIVE),
    "logic": (lambda a, b: [a & b, a | ~b, tf.where(a)], X > 0, Y > 0),
    "choices": (
        lambda x, y: [
            tf.where(x > 0, x, y[0]),
            raw.Select(condition=x[:, 0, 0] > 0, x=x, y=y),
            raw.ClipByValue(t=x, clip_value_min=-0.5, clip_value_max=1.0),
            tf.add_n([x, y, x]),
            tf.nn.bias_add(x, y[0, 0]),
            tf.nn.bias_add(x, y[0, :, 0], "NCHW"),
            tf.cast(x * 4, tf.int32),
        ],
        X,
        Y,
    ),
    "reductions": (reduce, X),
    "extremes": (
        lambda x: [tf.argmax(x, 1), tf.argmin(x, -1, tf.int32), tf.math.top_k(x, 2)],
        np.random.default_rng(0).permutation(60).reshape(3, 4, 5).astype("f"),
    ),
    "suppression": (
        lambda boxes, scores: [
            tf.image.non_max_suppression(boxes, scores, 3, 0.5, 0.2),
            each("NonMaxSuppressionV2")(boxes, scores, 4, 0.5),
            each("NonMaxSuppressionV4")(boxes, scores, 4, 0.5, 0.2, True),
            each("NonMaxSuppressionV5")(boxes, scores, 4, 0.5, 0.2, 0.0, True),
            tf.image.non_max_suppression_with_scores(boxes, scores, 2),
        ],
        BOXES,
        np.array([0.5, 0.75, 0.125, 0.25], np.float32),
    ),
    "detection": (detect, IMAGE, BOXES / 7 - 0.1, np.abs(X[:2, :, :3]) + UNIQUE),
    "cubic resizes": (
        lambda x: [
            raw.ResizeBicubic(images=x, size=[18, 32], half_pixel_centers=centred)
            for centred in (False, True)
        ],
        IMAGE,
    ),
    "products": (multiply, X, Y),
    "convolutions": (convolve, IMAGE),
    "transposed convolutions": (transpose_convolutions, IMAGE),
    "volumes": (
        lambda x: [
            tf.nn.conv3d(x, weight(2, 3, 2, 2, 3), [1, 2, 1, 2, 1], "SAME"),
            tf.nn.conv3d_transpose(x, weight(2, 3, 2, 3, 2), [1, 10, 12, 8, 3], 2),
            tf.nn.max_pool3d(x, 2, 2, "SAME"),
            tf.nn.avg_pool3d(x, 3, 2, "SAME"),
        ],
        VOLUME,
    ),
    "pools": (pool, IMAGE),
    "normalisations": (normalize, IMAGE),
    "resizes": (resize, IMAGE),
    "blocks": (
        lambda x: [tf.nn.depth_to_space(x, 2), tf.nn.space_to_depth(x[:, 1:], 2)],
        IMAGE,
    ),
    "indexing": (index, X, np.int32(1)),
    "gathers": (gather, X, ROWS),
    "pads": (pad, X),
    "rearranging": (rearrange, X),
    "joins": (join, X, Y),
}


@pytest.mark.parametrize("dynamic", [(), (0,)], ids=["static", "dynamic"])
@pytest.mark.parametrize("name", CASES)
def test_amp_run_gives_tensorflows_results(name, dynamic):
    case = trace(*CASES[name], dynamic=dynamic)
    case.check_run("in.pb", *(["--interpret"] if dynamic else []))
    said = tool("amp-opt", "in.pb", "--check-only", *case.flags).stderr
    assert "warning" not in said


ALWAYS_WIDE = {"logic", "integer quotients", "cubic resizes", "detection"}


@pytest.mark.parametrize("dtype", LOW)
@pytest.mark.parametrize("name", [n for n in CASES if n not in ALWAYS_WIDE])
def test_tensorflow_runs_every_op_that_may_go_low(name, dtype):
    case = trace(*CASES[name])
    case.convert("--allow", "*", dtype=dtype)
    assert case.report["summary"]["low_ops"] or (name, dtype) == ("suppression", "bf16")


def test_grouped_and_channels_first_convolutions():
    """TensorFlow has no CPU kernels for these, so it judges their equivalents."""
    kernel = weight(3, 3, 2, 6)

    def plain(x):
        halves = zip(tf.split(x, 2, 3), np.split(kernel, 2, 3), strict=True)
        y = tf.concat([tf.nn.conv2d(a, k, 2, "SAME") for a, k in halves], 3)
        return tf.nn.max_pool2d(y, 2, 1, "VALID")

    def special(x):
        y = tf.nn.conv2d(tf.transpose(x, [0, 3, 1, 2]), kernel, 2, "SAME", "NCHW")
        y = tf.transpose(tf.nn.max_pool2d(y, 2, 1, "VALID", "NCHW"), [0, 2, 3, 1])
        return tf.identity(y, "y0")

    case = trace(plain, IMAGE)
    spec = tf.TensorSpec(IMAGE.shape, name="x0")
    graph = tf.function(special).get_concrete_function(spec).graph.as_graph_def()
    Path("special.pb").write_bytes(graph.SerializeToString())
    case.check_run("special.pb")
    assert "only on a GPU" in tool("amp-opt", "special.pb", "-o", "out.pb").stderr


@pytest.mark.parametrize("dtype", LOW)
def test_a_large_window_is_summed_wide(dtype):
    def pool_whole(x):
        return tf.nn.avg_pool2d(tf.abs(x @ weight(4, 4)), 65, 1, "VALID")

    case = trace(pool_whole, noise(1, 65, 65, 4))
    assert list_types(case.convert(dtype=dtype), "AvgPool") == {tf.float32}


def test_the_cases_cover_every_op_that_runs():
    text = TABLE.read_text()
    section = text[text.index("# Pointwise") : text.index("# Gradients")]
    listed = {s.split()[0] for s in section.splitlines() if s and not s.startswith("#")}
    seen = {n.op for case in CASES.values() for n in list_nodes(trace(*case).graph)}
    only_for_training = {
        "SoftmaxCrossEntropyWithLogits",
        "SparseSoftmaxCrossEntropyWithLogits",
        "UnsortedSegmentSum",
    }
    assert listed - seen == only_for_training


def spell(argument, definition, is_named):
    attributes = {attribute.name: attribute for attribute in definition.attr}
    text = argument.type_attr or "DT_" + tf.as_dtype(argument.type or 1).name.upper()
    text = text.replace("DT_FLOAT32", "DT_FLOAT")
    if argument.type_attr and attributes[text].HasField("default_value"):
        default = tf.as_dtype(attributes[text].default_value.type).name.upper()
        text += "=DT_" + default.replace("FLOAT32", "FLOAT")
    if text == "DT_VARIANT" and "element_dtype" in attributes:
        text = "[element_dtype]"
    if argument.number_attr:
        text = f"{argument.number_attr}*{text}"
    if argument.type_list_attr:
        text = f"*{argument.type_list_attr}"
    return f"{argument.name}:{text}" if is_named else text


@pytest.mark.skipif(
    release(tf.__version__) < release(TENSORFLOW.newest),
    reason="the table has the attributes that ops have gained since this TensorFlow",
)
def test_the_table_agrees_with_tensorflows_registries():
    assert len(LINES) > 200
    for line in LINES:
        sides, _, choice = line.partition(" | ")
        name, *words = (word.split("@")[0].split("#")[0] for word in sides.split())
        op = op_def_registry.get(name)
        inputs = [spell(argument, op, False) for argument in op.input_arg]
        outputs = [spell(each, op, len(op.output_arg) > 1) for each in op.output_arg]
        assert words == [*inputs, ">", *outputs], name
        attribute, *lows = choice.split() or [None]
        on_cpu = [
            {each.name: each.allowed_values.list.type for each in kernel.constraint}
            for kernel in kernels.get_registered_kernels_for_op(name).kernel
            if kernel.device_type in {"CPU", "DEFAULT"} and not kernel.label
        ]
        for low in (LOW[each].as_datatype_enum for each in lows):
            assert any(low in kernel.get(attribute, [low]) for kernel in on_cpu), name
