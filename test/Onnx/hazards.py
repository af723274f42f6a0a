"""Small models that a blunt conversion to f16 breaks, several for each hazard.

Each starts with `h = MatMul(x, A)` unless it says otherwise. A MatMul whose result is
called `wide...` may stay in f32, and every other must go low.
"""

from dataclasses import dataclass, field

import numpy as np
from harness import build, noise

ROWS, WIDTH = 16, 32


def normal(*shape, scale=1.0, seed=1):
    return np.random.default_rng(seed).normal(0, scale, shape).astype(np.float32)


@dataclass
class Hazard:
    kind: str
    nodes: str
    feeds: dict = field(default_factory=dict)
    constants: dict = field(default_factory=dict)
    # Whether the constants survive a blunt conversion, so that it can be mended.
    mendable: bool = True

    def make(self):
        feeds = {"x": normal(ROWS, WIDTH)} | self.feeds
        types = {"float32": "float", "int64": "int64", "bool": "bool"}
        inputs = ", ".join(
            f"{types[a.dtype.name]}{list(a.shape) or ''} {n}" for n, a in feeds.items()
        )
        constants = {n: noise(WIDTH, WIDTH, seed=ord(n)) for n in "ABCD"}
        constants |= {"first": np.array([0]), "last": np.array([-1])}
        constants |= {"one": 1.0, "two": 2.0, "half": 0.5} | self.constants
        text = f"g ({inputs}) => (float[?,?] y) {{ h = MatMul(x, A) {self.nodes} }}"
        words = set("".join(c if c.isalnum() else " " for c in text).split())
        used = {
            name: np.float32(value) if isinstance(value, float) else value
            for name, value in constants.items()
            if name in words
        }
        return build(text, **used), feeds


LARGE = {"x": normal(ROWS, WIDTH, scale=400)}
PADDED = {"x": normal(ROWS, WIDTH) * (np.arange(ROWS) < 12)[:, None].astype("f")}
# The last query sees no key, as in a padded batch.
MASK = {"mask": np.tril(np.ones((ROWS, ROWS), np.int64), -1)[::-1].copy()}
POSITIONS = np.arange(3001, 3001 + ROWS).reshape(ROWS, 1)
FREQUENCIES = (0.9 ** np.arange(WIDTH, dtype=np.float32)).reshape(1, WIDTH)
UNEVEN = np.where(np.arange(WIDTH) < 4, 1e7, 1).astype("f")
SCORES = "k = MatMul(x, B) t = Transpose(k) r = MatMul(h, t) s = Mul(r, scale)"
ATTEND = "p = Softmax(m) v = MatMul(x, C) y = MatMul(p, v)"
TURN = "c = Cos(a) s = Sin(a) u = Mul(h, c) v = Add(u, s) y = MatMul(v, B)"

HAZARDS = {
    "mask by product": Hazard(
        "magnitude",
        f"{SCORES} f = Cast<to=1>(mask) i = Sub(one, f) b = Mul(i, lowest)"
        f" n = Add(s, b) m = Add(n, again) {ATTEND}",
        MASK,
        {"scale": 0.1, "lowest": -1e9, "again": np.full(ROWS, -20, "f")},
        mendable=False,
    ),
    "two masks that each fit": Hazard(
        "magnitude",
        f"{SCORES} f = Cast<to=9>(mask) b = Where(f, zero, lowest) n = Add(s, b)"
        f" m = Add(n, b) {ATTEND}",
        MASK,
        {"scale": 0.1, "lowest": -4e4, "zero": 0.0},
    ),
    "weights that fit, and overflow": Hazard(
        "magnitude",
        "wide = MatMul(h, big) r = Relu(wide) s = Div(r, by) y = MatMul(s, B)",
        constants={"big": normal(WIDTH, WIDTH, scale=1.2e4), "by": 6e4},
    ),
    "tiny, and rescaled later": Hazard(
        "magnitude",
        "a = Mul(h, small) b = Mul(a, small) r = Relu(b) c = Mul(r, big)"
        " d = Mul(c, big) y = MatMul(d, B)",
        constants={"small": 2e-4, "big": 5e3},
    ),
    "norm plus epsilon": Hazard(
        "epsilon",
        "n = ReduceL2<axes=[-1]>(h) e = Add(n, eps) q = Div(h, e) y = MatMul(q, B)",
        PADDED,
        {"eps": 1e-12},
        mendable=False,
    ),
    "log of a softmax": Hazard(
        "epsilon",
        "z = Mul(h, six) p = Softmax(z) l = Log(p) y = MatMul(l, B)",
        constants={"six": 6.0},
    ),
    "log of one minus a sigmoid": Hazard(
        "epsilon",
        "z = Add(h, six) p = Sigmoid(z) q = Sub(one, p) l = Log(q) y = MatMul(l, B)",
        constants={"six": 6.0},
    ),
    "log of one minus a squared tanh": Hazard(
        "epsilon",
        "z = Add(h, two) t = Tanh(z) s = Mul(t, t) q = Sub(one, s) l = Log(q)"
        " y = MatMul(l, B)",
    ),
    "gates over their sum": Hazard(
        "epsilon",
        "z = Add(h, shift) p = Softmax(z) g, rest = Split<axis=1>(p)"
        " t = ReduceSum(g, last) y = Div(g, t)",
        {"shift": np.repeat(np.array([[-14, 0]], "f"), WIDTH // 2, axis=1)},
    ),
    "norm by an einsum": Hazard(
        "epsilon",
        's = Einsum<equation="ij,ij->i">(h, h) r = Sqrt(s) n = Unsqueeze(r, last)'
        " q = Div(h, n) y = MatMul(q, B)",
        LARGE,
    ),
    "log of a filter bank": Hazard(
        "epsilon",
        "s = Mul(h, h) wide = MatMul(s, bank) l = Log(wide) y = MatMul(l, B)",
        {"x": normal(ROWS, WIDTH, scale=1e-4)},
        {"bank": np.abs(noise(WIDTH, WIDTH))},
    ),
    "log of the labelled probability": Hazard(
        "epsilon",
        "z = Mul(h, eight) p = Softmax(z) w = Mul(p, labels) s = ReduceSum(w, last)"
        " y = Log(s)",
        {"labels": np.eye(ROWS, WIDTH, dtype="f")},
        {"eight": 8.0},
    ),
    "inverse of a tanh": Hazard(
        "epsilon",
        "z = Add(h, two) t = Tanh(z) a = Atanh(t) y = MatMul(a, B)",
    ),
    "root of a difference": Hazard(
        "epsilon",
        "z = Add(h, four) t = Tanh(z) s = Mul(t, t) q = Sub(one, s) y = Sqrt(q)",
        {"x": normal(ROWS, WIDTH, scale=0.1)},
        {"four": 4.0},
    ),
    "channels that are tiny, and rescaled later": Hazard(
        "magnitude",
        "wide = MatMul(h, uneven) r = Mul(wide, back) y = MatMul(r, B)",
        constants={"uneven": noise(WIDTH, WIDTH) / UNEVEN, "back": UNEVEN},
        mendable=False,
    ),
    "a mask that fits, over a whole row": Hazard(
        "magnitude",
        f"{SCORES} f = Cast<to=1>(mask) i = Sub(one, f) b = Mul(i, lowest)"
        f" m = Add(s, b) {ATTEND}",
        MASK,
        {"scale": 0.1, "lowest": -1e4},
    ),
    "softmax that is normalised late": Hazard(
        "sum",
        f"{SCORES} e = Exp(s) v = MatMul(x, C) wide = MatMul(e, v)"
        " n = ReduceSum(e, last) q = Div(wide, n) y = MatMul(q, D)",
        {"x": normal(ROWS, WIDTH, scale=1.5)},
        {"scale": 0.4},
    ),
    "pooling by a mask": Hazard(
        "sum",
        "wide = MatMul(weights, h) n = ReduceSum(weights, last) y = Div(wide, n)",
        {"x": normal(256, WIDTH) + 400, "weights": np.ones((2, 256), "f")},
    ),
    "a fraction of a length": Hazard(
        "integer",
        "s = Sigmoid(h) f = Cast<to=1>(length) t = Mul(s, f) y = Div(t, rate)",
        {"length": np.full((ROWS, 1), 160000)},
        {"rate": 16000.0},
    ),
    "Fourier features": Hazard(
        "angle",
        f"wide = MatMul(x, rates) a = Identity(wide) {TURN}",
        constants={"rates": normal(WIDTH, WIDTH, scale=40)},
        mendable=False,
    ),
    "root mean square": Hazard(
        "square",
        "s = Mul(h, h) m = ReduceMean<axes=[-1]>(s) e = Add(m, eps) r = Sqrt(e)"
        " i = Reciprocal(r) n = Mul(h, i) g = Mul(n, gain) y = MatMul(g, B)",
        LARGE,
        {"eps": 1e-3, "gain": normal(WIDTH)},
    ),
    "variance as a difference": Hazard(
        "square",
        "m = ReduceMean<axes=[-1]>(h) s = Mul(h, h) q = ReduceMean<axes=[-1]>(s)"
        " p = Mul(m, m) v = Sub(q, p) r = Sqrt(v) d = Sub(h, m) n = Div(d, r)"
        " y = MatMul(n, B)",
        LARGE,
    ),
    "dot product": Hazard(
        "square",
        "k = MatMul(x, B) p = Mul(h, k) m = ReduceMean<axes=[0]>(p) y = Mul(m, by)",
        LARGE,
        {"by": 1e-3},
    ),
    "areas of boxes": Hazard(
        "square",
        "a, b, c, d = Split<axis=1>(h) u = Sub(c, a) v = Sub(d, b) w = Abs(u)"
        " t = Abs(v) area = Mul(w, t) y = Sqrt(area)",
        LARGE,
    ),
    "cube": Hazard(
        "square",
        "s = Mul(h, h) c = Mul(s, h) d = Mul(c, by) y = MatMul(d, B)",
        {"x": normal(ROWS, WIDTH, scale=30)},
        {"by": 1e-3},
    ),
    "written-out softmax": Hazard(
        "epsilon",
        "z = Add(h, shift) e = Exp(z) t = ReduceSum(e, last) p = Div(e, t)"
        " y = MatMul(p, B)",
        {"shift": np.full((1, 1), 11, "f")},
    ),
    "mean by a matrix product": Hazard(
        "sum",
        "o = Add(h, shift) wide = MatMul(ones, o) y = Div(wide, count)",
        {"x": normal(256, WIDTH)},
        {"shift": 700.0, "ones": np.ones((1, 256), "f"), "count": 256.0},
    ),
    "running sum": Hazard(
        "sum",
        "y = Loop(trips, go, h) <body = b (int64 i, bool c, float[16,32] s)"
        " => (bool d, float[16,32] t) { d = Identity(c) t = Add(s, step) }>",
        {"x": normal(ROWS, WIDTH, scale=0.1)},
        {"trips": np.array(600), "go": np.array(True), "step": 0.07},
    ),
    "row and column": Hazard(
        "integer",
        "f = Cast<to=1>(at) q = Div(f, side) r = Floor(q) s = Mul(r, side)"
        " c = Sub(f, s) u = Mul(h, c) y = MatMul(u, B)",
        {"at": POSITIONS * 2 + 1},
        {"side": 8.0},
    ),
    "a size as a divisor": Hazard(
        "integer",
        "big = Expand(h, times) n = Size(big) f = Cast<to=1>(n) r = Sqrt(f)"
        " u = Div(h, r) y = MatMul(u, B)",
        constants={"times": np.array([200, 1, 1])},
    ),
    "positions added to scores": Hazard(
        "integer",
        f"{SCORES} f = Cast<to=1>(at) b = Mul(f, half) m = Add(s, b) {ATTEND}",
        {"at": POSITIONS.T + 2000},
        {"scale": 0.1},
    ),
    "rotary product": Hazard(
        "angle",
        f"f = Cast<to=1>(at) wide = MatMul(f, rates) a = Identity(wide) {TURN}",
        {"at": POSITIONS},
        {"rates": FREQUENCIES},
        mendable=False,
    ),
    "rotary einsum of float positions": Hazard(
        "angle",
        f'a = Einsum<equation="ik,kj->ij">(at, rates) {TURN}',
        {"at": POSITIONS.astype("f")},
        {"rates": FREQUENCIES},
        mendable=False,
    ),
    "phase plus a learned offset": Hazard(
        "angle",
        f"f = Cast<to=1>(at) a = Add(f, h) {TURN}",
        {"at": POSITIONS},
    ),
}
