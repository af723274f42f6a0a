"""Expressions of x, which is 2x4x6x8, and y, which is 6x8; by family."""

import torch
import torch.nn.functional as F

INF = float("inf")


def weight(*shape):
    count = torch.Size(shape).numel()
    return (torch.arange(count) * 7 % 11 - 5).reshape(shape) / 8


def integers(y):
    """From -5 to 5, in y's shape."""
    return torch.arange(y.numel()).reshape(y.shape) * 7 % 11 - 5


def put(x, index, value):
    x = x.clone()
    x[index] = value
    return x


def attend(x, **options):
    return F.scaled_dot_product_attention(x, x.flip(0), x.flip(1), **options)


def positive(x):
    return x.abs() + 0.5


ARITHMETIC = {
    "add": lambda x, y: x + y + 2,
    "add alpha": lambda x, y: torch.add(x, y, alpha=3),
    "sub": lambda x, y: torch.sub(x, y, alpha=2) - 1,
    "rsub": lambda x, y: 3 - x,
    "mul by integers": lambda x, y: x * integers(y),
    "mul by mask": lambda x, y: x * (integers(y) > 0),
    "integers times a float": lambda x, y: 0.5 * integers(y) + y,
    "div": lambda x, y: x / positive(y) / 3,
    "div integers": lambda x, y: integers(y) / 2,
    "floor div integers": lambda x, y: integers(y) // -2,
    "trunc div integers": lambda x, y: torch.div(integers(y), 2, rounding_mode="trunc"),
    "floor div": lambda x, y: weight(6, 8) // 0.25,
    "trunc div": lambda x, y: torch.div(weight(6, 8), 0.25, rounding_mode="trunc"),
    "remainder": lambda x, y: weight(6, 8) % -0.25,
    "remainder integers": lambda x, y: integers(y) % 3,
    "fmod": lambda x, y: torch.fmod(weight(6, 8), 0.25),
    "pow": lambda x, y: x**2 + 2**y + positive(x) ** y,
    "extremes": lambda x, y: torch.maximum(x, y) + torch.min(x, y * 2),
    "clamp": lambda x, y: x.clamp(-0.5, 1) + x.clamp(min=0) + x.clamp_max(0.25),
    "clamp by tensors": lambda x, y: x.clamp(-y.abs(), y.abs()),
    "lerp": lambda x, y: x.lerp(y, 0.25) + x.lerp(y, y),
    "addcmul": lambda x, y: x.addcmul(x, y, value=2).addcdiv(y, positive(y)),
    "outer": lambda x, y: torch.outer(y[0], y[1]),
    "scalar tensor": lambda x, y: x * y.mean().double(),
    "f64": lambda x, y: (x.double() * y).float(),
    "roots": lambda x, y: (
        positive(x).sqrt() + positive(y).rsqrt() + positive(y).reciprocal()
    ),
    "logs": lambda x, y: positive(x).log() + positive(x).log2() + positive(y).log10(),
    "near one": lambda x, y: (y.abs() / 64).log1p() + (y / 64).expm1(),
    "exps": lambda x, y: x.exp() + y.exp2(),
    "waves": lambda x, y: x.sin() + y.cos() + (y / 8).tan() + y.atan() + y.asinh(),
    "hyperbolic": lambda x, y: y.sinh() + y.cosh() + (y / 8).atanh() + (y / 8).acos(),
    "erf": lambda x, y: x.erf() + y.erfc() * 2,
    "rounding": lambda x, y: torch.stack(
        [
            f(weight(6, 8) * 4)
            for f in (torch.floor, torch.ceil, torch.round, torch.trunc, torch.sign)
        ]
    ),
    "square": lambda x, y: -x.square(),
    "where": lambda x, y: (
        torch.where(integers(y) > 0, x, y) + torch.where(integers(y) < 2, 1.0, y)
    ),
    "masked fill": lambda x, y: x.masked_fill(integers(y) == 1, -3),
    "comparisons": lambda x, y: (
        (integers(y) >= 0.5) ^ (weight(6, 8) != 0) | (integers(y) <= -4)
    ),
    "logic": lambda x, y: torch.logical_and(
        integers(y), ~(integers(y) > 2)
    ).logical_not(),
    "bits": lambda x, y: (integers(y) & 3) | ~integers(y),
    "adding booleans": lambda x, y: (
        (integers(y) > 0) + (integers(y) < -2) * (integers(y) > -5)
    ),
    "finite": lambda x, y: (1 / weight(6, 8)).isfinite() & ~y.isnan() & ~y.isinf(),
}

ACTIVATIONS = {
    name: lambda x, y, name=name: getattr(F, name)(x * 2)
    for name in [
        "relu",
        "relu6",
        "gelu",
        "silu",
        "mish",
        "sigmoid",
        "tanh",
        "hardswish",
        "hardsigmoid",
        "hardtanh",
        "leaky_relu",
        "elu",
        "selu",
        "celu",
        "softplus",
        "logsigmoid",
        "glu",
        "softsign",
    ]
} | {
    "gelu tanh": lambda x, y: F.gelu(x, approximate="tanh"),
    "leaky slope": lambda x, y: F.leaky_relu(x, 0.3),
    "elu alpha": lambda x, y: F.elu(x, 2.0) + F.celu(x, 0.5),
    "softplus beta": lambda x, y: F.softplus(x, 2.0),
    "threshold": lambda x, y: F.threshold(weight(6, 8), 0.2, 3.0) + y,
    "prelu": lambda x, y: F.prelu(x, weight(4)) + F.prelu(y, weight(1)),
    "in place": lambda x, y: F.hardtanh_(F.relu(x * 2, inplace=True)).mul_(y).add_(1),
    "dropout off": lambda x, y: F.dropout(x, 0.5, False) + F.dropout2d(x, 0.5, False),
}

REDUCTIONS = {
    "sum": lambda x, y: x.abs().sum() + x.sum((1, -1), keepdim=True),
    "sum of booleans": lambda x, y: (integers(y) > 0).sum(0),
    "mean": lambda x, y: x.mean(1) + y.mean(),
    "prod": lambda x, y: positive(y).prod(0),
    "logsumexp": lambda x, y: x.logsumexp((0, 2)),
    "amax": lambda x, y: x.amax((0, 1)) - x.amin(0).amin(0) + y.max(),
    "max with indices": lambda x, y: torch.stack(weight(6, 8).max(1)) + y.min(1).values,
    "argmax": lambda x, y: weight(6, 8).argmax(0) + weight(6, 8).argmin(),
    "any": lambda x, y: (integers(y) > 4).any(1) ^ (integers(y) > -5).all(1) ^ y.any(),
    "var": lambda x, y: x.var(-1) + x.var(-1, unbiased=False) + y.var(),
    "std": lambda x, y: x.std((0, 1), correction=2, keepdim=True),
    "var and mean": lambda x, y: torch.stack(torch.var_mean(x, 1)),
    "norms": lambda x, y: x.norm(dim=1) + x.norm(1, 1) + x.norm(3, 1) + x.norm(INF, 1),
    "normalize": lambda x, y: F.normalize(x, dim=-1),
    "softmax": lambda x, y: x.softmax(1) + x.softmax(-1, dtype=torch.float32),
    "log softmax": lambda x, y: x.log_softmax(2),
    "cumsum": lambda x, y: x.cumsum(2) + (integers(y) > 0).cumsum(-1),
    "cumprod": lambda x, y: positive(y).cumprod(0),
    "topk": lambda x, y: x.topk(3).values + x.topk(3, largest=False).values,
    "sort": lambda x, y: y.sort(0, descending=True).values,
    "argsort": lambda x, y: weight(11).argsort(),
}

VIEWS = {
    "reshape": lambda x, y: x.reshape(x.shape[0], -1, 3).view(-1),
    "view as": lambda x, y: y.flatten().view_as(y) + x.reshape_as(x.mT).mT,
    "flatten": lambda x, y: x.flatten(1) + x.flatten(1, 2).flatten(-2),
    "unflatten": lambda x, y: x.unflatten(-1, (2, -1)),
    "squeeze": lambda x, y: (
        x[:, :1, None].squeeze(1).squeeze(-1).unsqueeze(-1).squeeze()
    ),
    "permute": lambda x, y: (
        x.permute(0, -1, 1, 2).transpose(1, -1).swapaxes(0, 1).contiguous()
    ),
    "t": lambda x, y: y.t() + y.T * 2,
    "movedim": lambda x, y: x.movedim(1, -1).movedim((0, 1), (2, 0)),
    "expand": lambda x, y: y[:, :1].expand(3, -1, 5) + y[:1, :1].expand_as(y[:, :5]),
    "repeat": lambda x, y: y.repeat(2, 1, 3) + y.tile(3),
    "cat": lambda x, y: torch.cat([x, x[:, :1] * 2, torch.zeros(0)], 1),
    "cat with integers": lambda x, y: torch.cat([y, integers(y)], -1),
    "stack": lambda x, y: torch.stack([y, -y], -1),
    "split": lambda x, y: torch.cat(x.split(3, -1)[::-1], -1),
    "split by sizes": lambda x, y: x.split([1, 3], 1)[1],
    "chunk": lambda x, y: x.chunk(3, -1)[2],
    "unbind": lambda x, y: x.unbind(1)[2],
    "pad": lambda x, y: F.pad(x, (1, 2, 0, -1), value=1.5),
    "pad modes": lambda x, y: torch.stack(
        [F.pad(x, (1, 2, 2, 0), mode) for mode in ("reflect", "replicate", "circular")]
    ),
    "reflect and crop": lambda x, y: F.pad(x, (-6, 3, 0, 0), "reflect"),
    "triangles": lambda x, y: x.tril() + y.triu(2),
    "pixel shuffle": lambda x, y: F.pixel_shuffle(x, 2),
    "pixel unshuffle": lambda x, y: F.pixel_unshuffle(x, 2),
    "clone": lambda x, y: x.clone().detach(),
}

INDEXING = {
    "slice": lambda x, y: x[:, 1:, ::2, -5:-1],
    "narrow": lambda x, y: x.narrow(-1, -3, 2),
    "select": lambda x, y: x[-1, :, 2],
    "flip": lambda x, y: x.flip(0, -1),
    "roll": lambda x, y: x.roll((1, -2), (2, 3)) + y.roll(5),
    "unfold": lambda x, y: x.unfold(2, 3, 2),
    "index": lambda x, y: x[:, :, integers(y)],
    "adjacent indices": lambda x, y: x[:, integers(y)[:, :1] % 4, integers(y)[0]],
    "parted indices": lambda x, y: x[:, integers(y)[0] % 4, :, integers(y)[1]],
    "index select": lambda x, y: x.index_select(2, integers(y)[0] % 6),
    "gather": lambda x, y: y.gather(1, integers(y)[:3, :5] % 8),
    "embedding": lambda x, y: F.embedding(integers(y) % 6, y),
    "put": lambda x, y: put(x, (slice(None), torch.tensor([2, -4])), y),
    "put by mask": lambda x, y: put(y, integers(y) > 0, 2.0),
    "put and add": lambda x, y: y.index_put(
        (integers(y)[0] % 3,), y[1], accumulate=True
    ),
    "scatter": lambda x, y: y.scatter(1, integers(y)[:, :1] % 8, y * 2),
    "scatter a value": lambda x, y: y.scatter(1, integers(y)[:, :2] % 8, 3.0),
    "scatter add": lambda x, y: y.scatter_add(0, integers(y) % 6, y),
    "write a slice": lambda x, y: put(x, (..., slice(1, 3)), y[:, :2]),
    "write every other": lambda x, y: put(x, (..., slice(1, None, 2)), 4.0),
    "write a row": lambda x, y: put(y, -2, y[0]),
    "repeat interleave": lambda x, y: x.repeat_interleave(2, 1),
    "one hot": lambda x, y: F.one_hot(integers(y) % 4, 4),
    "zeros": lambda x, y: (
        torch.zeros_like(x) + x.new_ones(8) + torch.full((6, 1), 2.5) + y
    ),
    "like, in other types": lambda x, y: (
        torch.ones_like(y, dtype=torch.int32)
        + torch.full_like(integers(y), 2, dtype=torch.float32)
    ),
    "arange": lambda x, y: torch.arange(0, 0.8, 0.1) + torch.arange(8.0) + y,
    "every byte": lambda x, y: torch.arange(256, dtype=torch.uint8),
    "linspace": lambda x, y: torch.linspace(-1, 1, 8) + y,
    "eye": lambda x, y: torch.eye(6, 8) + y,
    "meshgrid": lambda x, y: torch.stack(torch.meshgrid(y[0], y[:, 0], indexing="xy")),
    "type as": lambda x, y: integers(y).type_as(x) + x,
    "to": lambda x, y: (weight(6, 8) * 3).long().to(x) + x.to(torch.float32),
}

LAYERS = {
    "linear": lambda x, y: (
        F.linear(x, y, y[:, 0]) + F.linear(y, y) + F.linear(y, y, y[:, 1])
    ),
    "matmul": lambda x, y: x @ y.T + (y @ y[0]) + y[0] @ y[1],
    "mm": lambda x, y: y.mm(y.T) + y.mv(y[0]) + y[0].dot(y[1]),
    "addmm": lambda x, y: torch.addmm(y[:, 0], y, y.T, beta=2, alpha=0.5),
    "baddbmm": lambda x, y: (
        torch.baddbmm(y[:, 0], x[0], x[1].mT, beta=0.5, alpha=2)
        + torch.baddbmm(y[:, 0], x[0], x[1].mT, beta=0)
        + x[0].bmm(x[1].mT)
    ),
    "einsum": lambda x, y: torch.einsum("b c h w, hw -> bc", x, y),
    "einsum with uneven ellipses": lambda x, y: torch.einsum("...j,...j->...", x, y),
    "conv": lambda x, y: F.conv2d(
        x, weight(6, 2, 3, 2), weight(6), (2, 1), (1, 0), (1, 2), 2
    ),
    "conv same": lambda x, y: F.conv2d(x, weight(3, 4, 2, 3), padding="same"),
    "conv without a batch": lambda x, y: F.conv2d(x[0], weight(3, 4, 3, 3)),
    "conv1d": lambda x, y: F.conv1d(x[0], weight(3, 6, 3), padding=1),
    "conv3d": lambda x, y: F.conv3d(x[:, None], weight(3, 1, 2, 2, 2)),
    "conv transpose": lambda x, y: F.conv_transpose2d(
        x, weight(4, 3, 3, 3), weight(6), 2, 1, 1, 2
    ),
    "max pool": lambda x, y: F.max_pool2d(x, 3, 2, 1, ceil_mode=True),
    "max pool 1d": lambda x, y: F.max_pool1d(x[0], 2, dilation=2),
    "avg pool": lambda x, y: (
        F.avg_pool2d(x, 3, 2, 1, True) + F.avg_pool2d(x, 3, 2, 1, True, False)
    ),
    "avg pool 3d": lambda x, y: F.avg_pool3d(x, 2),
    "adaptive pools": lambda x, y: (
        F.adaptive_avg_pool2d(x, 1)
        + F.adaptive_avg_pool2d(x, (3, 2))
        + F.adaptive_max_pool2d(x, 1)
    ),
    "pool of channels last": lambda x, y: F.adaptive_avg_pool2d(
        x.permute(0, 3, 1, 2), 1
    ),
    "uneven pool": lambda x, y: F.adaptive_avg_pool2d(x, (4, 3)),
    "nearest": lambda x, y: (
        F.interpolate(x, scale_factor=1.5)
        + F.interpolate(x, (9, 12), mode="nearest-exact")
    ),
    "nearest on a border": lambda x, y: F.interpolate(x[:, :, :2], (82, 3)),
    "a scale that keeps a size": lambda x, y: (
        F.interpolate(x, scale_factor=(1.1, 2.1))
        + F.interpolate(x, scale_factor=(1.1, 2.1), mode="bilinear")
    ),
    "bilinear": lambda x, y: F.interpolate(x, (9, 5), mode="bilinear"),
    "bilinear by scale": lambda x, y: (
        F.interpolate(x, scale_factor=1.7, mode="bilinear")
        + F.interpolate(x, scale_factor=1.7, mode="bilinear", align_corners=True)
    ),
    "bicubic": lambda x, y: F.interpolate(x, (7, 11), mode="bicubic"),
    "linear upsampling": lambda x, y: F.interpolate(
        x[0], scale_factor=2.0, mode="linear"
    ),
    "grid sample": lambda x, y: F.grid_sample(
        x[:1], weight(1, 3, 5, 2), align_corners=False
    ),
    "batch norm": lambda x, y: (
        F.batch_norm(x, weight(4), positive(weight(4)), weight(4), weight(4))
        + F.batch_norm(x, weight(4), positive(weight(4)))
    ),
    "batch norm by the batch": lambda x, y: F.batch_norm(
        x, None, None, weight(4), training=True
    ),
    "layer norm": lambda x, y: (
        F.layer_norm(x, (6, 8), y, y) + F.layer_norm(x, (8,), eps=0.5)
    ),
    "rms norm": lambda x, y: F.rms_norm(x, (8,), y[0]) + F.rms_norm(x / 64, (8,)),
    "group norm": lambda x, y: (
        F.group_norm(x, 2, weight(4), weight(4)) + F.group_norm(x, 4)
    ),
    "instance norm": lambda x, y: (
        F.instance_norm(x, weight=weight(4)) + F.instance_norm(x)
    ),
    "weight norm": lambda x, y: torch._weight_norm(y, y[:, :1], 0),
    "weight norm from the back": lambda x, y: torch._weight_norm(y, y[:, :1], -2),
    "attention": lambda x, y: attend(x) + attend(x, is_causal=True, scale=0.5),
    "attention with a mask": lambda x, y: attend(x, attn_mask=integers(y)[:1, :6] > -3),
    "attention with a bias": lambda x, y: attend(x, attn_mask=y[:, :6]),
    "attention with a masked row": lambda x, y: attend(
        x, attn_mask=integers(y)[:, :1] > -3
    ),
    "attention without heads": lambda x, y: attend(x[0]),
    "attention that broadcasts": lambda x, y: (
        F.scaled_dot_product_attention(x[:1, :1], x, x)
        + F.scaled_dot_product_attention(x, x[:1], x[:, :1])
    ),
    "attention with a negative scale": lambda x, y: attend(x, scale=-0.5),
    "grouped attention": lambda x, y: F.scaled_dot_product_attention(
        x, x[:, :2], x[:, 2:], enable_gqa=True
    ),
}

FAMILIES = {
    "arithmetic": ARITHMETIC,
    "activations": ACTIVATIONS,
    "reductions": REDUCTIONS,
    "views": VIEWS,
    "indexing": INDEXING,
    "layers": LAYERS,
}
