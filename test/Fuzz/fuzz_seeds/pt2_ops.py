"""ATen calls that reach each lowering: names, arguments, and results if not one f32."""

from . import pt2
from .pt2 import BOOL, I64, T

X, ROW, INTS, MASK = T(), T((4,)), T(dtype=I64), T(dtype=BOOL)
IMAGE, SQUARE, AT = T((1, 4, 4, 4)), T((4, 4)), T((2,), I64)
ONE, TWO, ALONG = {"self": X}, {"self": X, "other": X}, {"self": X, "dim": 1}
WINDOW = {"stride": [1, 2], "padding": [1], "dilation": [1, 1]}
NORM = {"input": IMAGE, "weight": ROW, "bias": None, "eps": 1e-3}
STORED = {"running_mean": ROW, "running_var": ROW, "training": False}
RECURRENT = {"params": [SQUARE, SQUARE, ROW, ROW], "has_biases": True, "num_layers": 1}
HEADS = {"query": IMAGE, "key": T((1, 1, 4, 4)), "value": IMAGE}

CALLS = [
    ("abs ceil acos sgn hardswish trunc rsqrt square erfc log2 exp2 log1p expm1", ONE),
    ("gelu leaky_relu silu mish hardsigmoid hardtanh elu celu selu glu", ONE),
    ("log_sigmoid clone flatten squeeze t numpy_T tril zeros_like zero_ item", ONE),
    ("softplus", ONE | {"beta": 2.0, "threshold": 5}),
    ("threshold", ONE | {"threshold": 0.5, "value": 1}),
    ("prelu", ONE | {"weight": ROW}),
    ("isnan isfinite logical_not all", ONE, [MASK]),
    ("ne lt logical_and", {"self": INTS, "other": 2}, [MASK]),
    ("bitwise_or bitwise_not floor_divide remainder", TWO | {"self": INTS}, [INTS]),
    ("add rsub mul div floor_divide remainder fmod max", TWO | {"alpha": 2}),
    ("matmul view_as expand_as type_as", TWO),
    ("div", TWO | {"rounding_mode": "trunc"}),
    ("where", {"condition": MASK} | TWO),
    ("masked_fill fill_", ONE | {"mask": MASK, "value": -1.5}),
    ("pow", ONE | {"exponent": 2}),
    ("clamp", ONE | {"min": 0, "max": X}),
    ("lerp", ONE | {"end": X, "weight": 0.5}),
    ("addcmul", ONE | {"tensor1": X, "tensor2": X, "value": 2}),
    ("outer", {"self": ROW, "vec2": ROW}),
    ("sum logsumexp softmax _safe_softmax cumsum unsqueeze argmax any", ALONG),
    ("max var_mean std sort unbind", ALONG | {"keepdim": False}, [X, INTS]),
    ("topk", ALONG | {"k": 2}, [X, INTS]),
    ("norm", ALONG | {"p": 3.0}),
    ("addmm baddbmm", ONE | {"mat1": X, "mat2": SQUARE, "beta": 0.5, "alpha": 2}),
    ("linear", {"input": IMAGE, "weight": SQUARE, "bias": ROW}),
    ("einsum", {"equation": "...i, ...ij->j", "tensors": [X, IMAGE]}),
    ("conv2d conv_transpose2d convolution", {"input": IMAGE, "weight": IMAGE} | WINDOW),
    ("conv2d.padding", {"input": T((4, 4, 4)), "weight": IMAGE, "padding": "same"}),
    ("max_pool2d avg_pool2d", {"self": IMAGE, "kernel_size": [2, 2]} | WINDOW),
    ("adaptive_avg_pool2d", {"self": IMAGE, "output_size": [3, 2]}),
    ("adaptive_max_pool2d upsample_bicubic2d", {"self": IMAGE, "output_size": [2, 2]}),
    (
        "upsample_nearest2d upsample_bilinear2d _upsample_nearest_exact2d",
        {"input": IMAGE, "scale_factors": [1.7, 2.0]},
        [T((1, 4, 6, 8))],
    ),
    (
        "grid_sampler",
        {"input": IMAGE, "grid": IMAGE, "interpolation_mode": 0, "padding_mode": 1},
    ),
    ("scaled_dot_product_attention", HEADS | {"attn_mask": MASK, "scale": -0.5}),
    ("scaled_dot_product_attention", HEADS | {"attn_mask": X, "dropout_p": 0.5}),
    ("dropout", {"input": X, "p": 0.5, "train": False}),
    ("batch_norm instance_norm native_batch_norm_backward", NORM | STORED),
    ("batch_norm instance_norm", NORM | {"training": True, "use_input_stats": True}),
    ("layer_norm rms_norm", NORM | {"normalized_shape": [4]}),
    ("group_norm", NORM | {"num_groups": 2}),
    ("_weight_norm", {"v": X, "g": ROW, "dim": 0}),
    ("lstm.input", {"input": IMAGE, "hx": [X, X]} | RECURRENT, [X, X, X]),
    ("gru.input rnn_relu.input", {"input": IMAGE, "hx": X} | RECURRENT, [X, X]),
    ("index index_put", {"self": IMAGE, "indices": [None, AT, MASK], "values": X}),
    ("index index_put", ONE | {"indices": [MASK], "values": T(())}),
    ("scatter gather index_select", ALONG | {"index": INTS, "src": X}),
    ("slice slice_scatter", ALONG | {"src": X, "start": 1, "end": 3, "step": 2}),
    ("select select_scatter copy_", ALONG | {"index": 1, "src": ROW}),
    ("narrow", ALONG | {"start": 1, "length": 2}),
    ("roll flip permute tile", ONE | {"shifts": [1, 2], "dims": [1, 0]}),
    ("unfold", ONE | {"dimension": 1, "size": 2, "step": 1}),
    ("embedding", {"weight": X, "indices": AT}),
    ("repeat_interleave repeat", ALONG | {"repeats": 2}),
    ("nonzero one_hot", {"self": INTS, "num_classes": 3}, [INTS]),
    ("view expand full new_ones", ONE | {"size": [-1, 4], "fill_value": 2.5}),
    ("unflatten", ALONG | {"sizes": [2, 2]}),
    ("transpose", ONE | {"dim0": 0, "dim1": -1}),
    ("movedim", {"self": IMAGE, "source": [0, 1], "destination": [2, 3]}),
    ("pixel_shuffle", {"self": IMAGE, "upscale_factor": 2}),
    ("pixel_unshuffle", {"self": IMAGE, "downscale_factor": 2}),
    ("cat stack", {"tensors": [X, T((0,)), X], "dim": 0}),
    ("broadcast_tensors meshgrid", {"tensors": [ROW, ROW], "indexing": "xy"}, [X, X]),
    ("split", ALONG | {"split_size": 2}, [X, X]),
    ("chunk", ALONG | {"chunks": 2}, [X, X]),
    ("split_with_sizes", ALONG | {"split_sizes": [1, 3]}, [X, X]),
    ("pad reflection_pad1d", ONE | {"pad": [1, -1], "value": 0.5}),
    ("arange linspace", {"start": 0, "end": 2.5, "step": 1, "steps": 4}),
    ("arange", {"end": 4}, [INTS]),
    ("eye", {"n": 2, "m": 3}),
]


def list_seeds():
    yield from (pt2.make_control_flow(), pt2.make_sizes())
    yield from (pt2.make_stored(), pt2.make_stored(is_live=True))
    yield pt2.make_writes("slice.Tensor", dim=1, start=0, end=2)
    yield pt2.make_writes("reshape", shape=[-1])
    yield pt2.make_writes("as_strided", size=[2])
    for ops, *rest in CALLS:
        yield from (pt2.make_call(op, *rest) for op in ops.split())
