"""Properties of seeded graphs with mixed types, control flow and hazards."""

import json
import random

import numpy as np
import onnx
import pytest
from evaluator import Evaluator, walk
from harness import build, convert, convert_and_check, make_feeds, noise
from onnx import TensorProto

UNARY = [
    *[
        "Abs",
        "Exp",
        "Floor",
        "Identity",
        "Log",
        "Neg",
        "Relu",
        "Sigmoid",
        "Sin",
        "Softmax",
        "Sqrt",
        "Tanh",
    ],
    *["Relu", "Transpose", "Transpose", "Cast<to=1>", "Cast<to=10>"],
]
BINARY = [
    "MatMul",
    "MatMul",
    "MatMul",
    "MatMul",
    "Add",
    "Add",
    "Sub",
    "Mul",
    "Mul",
    "Div",
    "Max",
    "Pow",
]
PATTERNS = [
    "{y}n = ReduceL2<axes=[1]>({a}) {y}e = Add({y}n, tiny) {y} = Div({a}, {y}e)",
    "{y}m = ReduceMax<axes=[1]>({a}) {y}d = Sub({a}, {y}m) {y}e = Exp({y}d)"
    " {y}t = ReduceSum({y}e, last) {y} = Div({y}e, {y}t)",
    "{y}s = Mul({a}, {a}) {y}m = ReduceMean<axes=[1]>({y}s) {y}r = Sqrt({y}m)"
    " {y}i = Reciprocal({y}r) {y} = Mul({a}, {y}i)",
    "{y}m = ReduceMean<axes=[1]>({a}) {y}d = Sub({a}, {y}m) {y}s = Pow({y}d, two)"
    " {y}v = ReduceMean<axes=[1]>({y}s) {y}e = Add({y}v, tiny) {y}r = Sqrt({y}e)"
    " {y}n = Div({y}d, {y}r) {y}g = Mul({y}n, row) {y} = Add({y}g, row)",
    "{y}j = Concat<axis=0>({a}, {b}) {y}u, {y} = Split({y}j)",
    "{y} = LayerNormalization({a}, row)",
    "{y} = Clip({a}, tiny, two)",
]
WEIGHTS = {
    "wide": noise(8, 8),
    "half": noise(8, 8, dtype=np.float16),
    "huge": noise(8, 8) * 1e7,
}
SMALL = {
    "tiny": np.float32(1e-12),
    "two": np.float32(2),
    "last": np.array([1]),
    "row": noise(8),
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
        elif kind < 0.55:
            lines.append(f"{name} = {rng.choice(UNARY)}({a})")
        elif kind < 0.67:
            lines.append(rng.choice(PATTERNS).format(y=name, a=a, b=b))
        else:
            lines.append(f"{name} = {rng.choice(BINARY)}({a}, {b})")
        values = [*values, name]
    return "\n".join(lines), values


def make_body(rng, values, prefix, state):
    nodes, inner = make_nodes(rng, values, prefix, rng.randint(1, 3))
    going = (f"bool {prefix}go, ", f"{prefix}go = Identity(c)") if state else ("", "")
    results = f"{going[0]}float[8,8] {inner[-1]}"
    return f"{prefix} ({state}) => ({results}) {{ {going[1]} {nodes} }}"


def make_model(rng):
    nodes, values = make_nodes(rng, [*WEIGHTS, "h", "x"], "v", rng.randint(4, 14))
    outputs = dict.fromkeys([values[-1], *rng.choices(values[5:], k=2)])
    declared = ", ".join(
        f"{rng.choice(['float', 'float16'])}[8,8] {v}" for v in outputs
    )
    inputs = "float[8,8] x, float16[8,8] h, int64[8,8] counts, bool c, int64 n"
    return build(f"g ({inputs}) => ({declared}) {{ {nodes} }}", **WEIGHTS, **SMALL)


@pytest.mark.parametrize("seed", range(200))
def test_the_result_is_well_typed_and_a_second_run_changes_nothing(seed, tmp_path):
    rng = random.Random(seed)
    model = make_model(rng)
    dtype = rng.choice(["f16", "f16", "bf16"])
    mode = rng.choice([[], [], [], ["--lists-only"], ["--target", "sm_80"]])
    convert_and_check(tmp_path, model, "--dtype", dtype, *mode)


def get_types(model):
    inferred = onnx.shape_inference.infer_shapes(model, strict_mode=True).graph
    graphs = [inferred, *(a.g for node in walk(inferred) for a in node.attribute)]
    types = {t.name: t.data_type for g in graphs for t in g.initializer}
    for graph in graphs:
        for value in [*graph.input, *graph.value_info, *graph.output]:
            types[value.name] = value.type.tensor_type.elem_type
    return types


@pytest.mark.parametrize("seed", range(60))
def test_repair_never_narrows(seed, tmp_path):
    model = make_model(random.Random(seed))
    for node in walk(model.graph):
        node.name = node.output[-1]
    repaired, _ = convert(tmp_path, model, "--repair-only")
    onnx.checker.check_model(repaired, full_check=True)
    types = get_types(repaired)
    nodes = {node.name: node for node in walk(repaired.graph)}
    added = {
        node.output[0]: node.input[0]
        for node in walk(repaired.graph)
        if node.name not in {old.name for old in walk(model.graph)}
    }
    was_wide = {"wide", "huge", "x", "tiny", "two", "row"}
    for old in walk(model.graph):
        new = nodes[old.name]
        for before, after in zip(old.input, new.input, strict=True):
            if old.op_type == "Pow" and before == old.input[1]:
                continue  # An exponent has a type of its own.
            if (
                before in was_wide
                or types[added.get(after, after)] == TensorProto.FLOAT
            ):
                assert types[after] == TensorProto.FLOAT, old.name
                if old.op_type not in {"Cast", "Loop"}:
                    assert types[new.output[0]] == TensorProto.FLOAT, old.name


def check_bounds(seed, tmp_path):
    """Return how many results had bounds to check."""
    model = make_model(random.Random(seed))
    for node in walk(model.graph):
        node.name = node.output[0]
    result, _ = convert(tmp_path, model, "--report", tmp_path / "report.json")
    report = json.loads((tmp_path / "report.json").read_text())
    bounds = {op["name"]: op["bounds"] for op in report["ops"] if op.get("bounds")}
    evaluator = Evaluator(result)
    with np.errstate(all="ignore"):
        evaluator.run(make_feeds(result))
    checked = 0
    for node, _, results in evaluator.trace:
        if node.name not in bounds:
            continue
        values = np.asarray(results[0], np.float64)
        values = values[np.isfinite(values)]
        least, greatest = (float(end) for end in bounds[node.name])
        # The bounds are those of exact arithmetic.
        slack = 1e-2 * np.abs(values) + 1e-3
        assert (values + slack >= least).all(), node.name
        assert (values - slack <= greatest).all(), node.name
        checked += 1
    return checked


def test_proved_bounds_hold(tmp_path):
    assert sum(check_bounds(seed, tmp_path) for seed in range(80)) > 400
