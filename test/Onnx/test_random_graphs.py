"""Seeded graphs with mixed types: the result is well typed, and a fixed point."""

import random

import numpy as np
import pytest
from harness import build, convert_and_check, noise

UNARY = [
    "Relu",
    "Exp",
    "Tanh",
    "Identity",
    "Transpose",
    "Sin",
    "Cast<to=1>",
    "Cast<to=10>",
]
BINARY = ["MatMul", "MatMul", "Add", "Mul", "Max", "Pow"]
WEIGHTS = {
    "wide": noise(8, 8),
    "half": noise(8, 8, dtype=np.float16),
    "huge": noise(8, 8) * 1e7,
}


def make_nodes(rng, values, prefix, count):
    lines = []
    for i in range(count):
        name, (a, b) = f"{prefix}{i}", rng.choices(values[-4:] * 3 + values, k=2)
        kind = rng.random()
        if kind < 0.1 and len(prefix) < 3:
            first, second = (make_body(rng, values, name + side, "") for side in "te")
            lines.append(
                f"{name} = If(c) <then_branch = {first}, else_branch = {second}>"
            )
        elif kind < 0.17 and len(prefix) < 3:
            state = f"int64 {name}i, bool {name}c, float[8,8] {name}s"
            body = make_body(rng, [*values, name + "s"], name + "b", state)
            lines.append(f"{name} = Loop(n, c, {a}) <body = {body}>")
        elif kind < 0.25:
            lines.append(f"{name} = Where(c, {a}, {b})")
        elif kind < 0.3:
            lines.append(f"{name} = Cast<to={rng.choice([1, 10])}>(counts)")
        elif kind < 0.6:
            lines.append(f"{name} = {rng.choice(UNARY)}({a})")
        else:
            lines.append(f"{name} = {rng.choice(BINARY)}({a}, {b})")
        values = [*values, name]
    return "\n".join(lines), values


def make_body(rng, values, prefix, state):
    nodes, inner = make_nodes(rng, values, prefix, rng.randint(1, 3))
    going = (f"bool {prefix}go, ", f"{prefix}go = Identity(c)") if state else ("", "")
    results = f"{going[0]}float[8,8] {inner[-1]}"
    return f"{prefix} ({state}) => ({results}) {{ {going[1]} {nodes} }}"


@pytest.mark.parametrize("seed", range(150))
def test_random_graph(seed, tmp_path):
    rng = random.Random(seed)
    nodes, values = make_nodes(rng, [*WEIGHTS, "h", "x"], "v", rng.randint(4, 14))
    outputs = dict.fromkeys([values[-1], *rng.choices(values[5:], k=2)])
    declared = ", ".join(
        f"{rng.choice(['float', 'float16'])}[8,8] {v}" for v in outputs
    )
    inputs = "float[8,8] x, float16[8,8] h, int64[8,8] counts, bool c, int64 n"
    model = build(f"g ({inputs}) => ({declared}) {{ {nodes} }}", **WEIGHTS)
    convert_and_check(tmp_path, model, "--dtype", rng.choice(["f16", "f16", "bf16"]))
