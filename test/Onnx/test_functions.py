"""A converted model keeps its local functions and their calls."""

import json
import random
import re

import numpy as np
import onnx
import pytest
from evaluator import Evaluator, open_session, walk
from harness import (
    build,
    check_values,
    convert,
    convert_and_check,
    make_feeds,
    noise,
    tool,
)
from onnx import helper
from test_random_graphs import make_model

XY = "g (float[8,8] x) => (float[8,8] y)"
HEAD = '\n<domain: "my", opset_import: ["" : {0}, "my" : 1]>\n'
LAYER = "Layer (v, w) => (r) { [product] p = MatMul(v, w)  r = Tanh(p) }"
TWO_LAYERS = "{ [one] a = my.Layer(x, W0)  [two] y = my.Layer(a, W1) }"


def build_calls(graph, *functions, opset=17, head=XY, **weights):
    text = head + graph + "".join(HEAD.format(opset) + f for f in functions)
    return build(text, opset, ir=10, imports=', "my" : 1', **weights)


def list_calls(model):
    return [node.op_type for node in walk(model.graph) if node.domain == "my"]


def convert_and_run(folder, model, *args):
    result, said = convert_and_check(folder, model, *args)
    feeds = make_feeds(model)
    names = [value.name for value in model.graph.output]
    want = open_session(model, optimize=False).run(None, feeds)
    wide = check_values(
        result,
        dict(zip(names, want, strict=True)),
        feeds,
        "bf16" if "bf16" in args else "f16",
    )
    assert b"amp.origin" not in result.SerializeToString()
    return result, wide, said


MODELS = {
    "layers": build_calls(TWO_LAYERS, LAYER),
    "nested": build_calls(
        "{ a = my.Block(x, W0, W1)  y = my.Block(a, W2, W3) }",
        """Block (v, w, u) => (r) { [in] a = my.Layer(v, w)  [out] b = my.Layer(a, u)
        r = Add(a, b) }""",
        LAYER,
    ),
    "attributes": build_calls(
        "{ a = my.Outer<slope=0.25>(x, W0)  y = my.Outer(a, W1) }",
        """Outer <slope> (v, w) => (r) { p = MatMul(v, w)
        r = my.Leak<slope: float = @slope>(p) }""",
        "Leak <slope> (v) => (r) { r = LeakyRelu<alpha: float = @slope>(v) }",
    ),
    "inputs and outputs left out, repeated or ignored": build_calls(
        """{ a, "" = my.Affine(x, x, W0)  b, c = my.Affine(a, W1, W2, a)
        y = MatMul(b, c) }""",
        """Affine (v, w, ignored, bias) => (r, s) { r = Gemm<alpha=0.25>(v, w, bias)
        s = Neg(r) }""",
    ),
    "a cast inside": build_calls(
        "{ a = my.Soft(x, W0)  y = my.Soft(a, W1) }",
        """Soft (v, w) => (r) { p = MatMul(v, w)  s = Sigmoid(p)  e = Exp(s)
        t = Mul(e, s)  r = MatMul(t, w) }""",
    ),
    "an input in two types": build_calls(
        "{ y = my.Both(x, W0) }",
        "Both (v, w) => (r) { e = Exp(v)  p = MatMul(v, w)  r = Add(e, p) }",
    ),
    "casts of its own": build_calls(
        "{ a = my.Same(x)  b = my.Wrap<to=1>(a, W0)  y = MatMul(b, W1) }",
        "Same (v) => (r) { r = Cast<to=1>(v) }",
        """Wrap <to> (v, w) => (r) { c = Cast<to: int = @to>(v)  p = MatMul(c, w)
        r = Cast<to: int = @to>(p) }""",
    ),
    "constants and annotations": build_calls(
        "{ a = my.Scale<by=0.5>(x, W0)  y = my.Scale<by=2.0>(a, W1) }",
        """Scale <by> (v, w) => (r) <float[8,8] p, float[8,8] v> { p = MatMul(v, w)
        k = Constant<value_float: float = @by>()  s = Mul(p, k)  r = MatMul(s, w) }""",
    ),
    "calls in branches, in a function": build_calls(
        "{ a = my.Choose(x, W0, c)  y = my.Choose(a, W1, c) }",
        """Choose (v, w, c) => (r) { p = MatMul(v, w)
        r = If(c) <then_branch = t () => (float[8,8] s) { s = my.Layer(p, w) },
                   else_branch = e () => (float[8,8] s) <float[8,8] m> {
                       m = MatMul(v, w)  s = Exp(m) }> }""",
        LAYER,
        head="g (float[8,8] x, bool c) => (float[8,8] y)",
    ),
    "a loop": build_calls(
        "{ y = my.Repeat(x, W0, n) }",
        """Repeat (v, w, n) => (r) { r = Loop(n, , v) <body =
        b (int64 i, bool go, float[8,8] s) => (bool on, float[8,8] t) {
            on = Identity(go)  t = my.Layer(s, w) }> }""",
        LAYER,
        n=np.int64(3),
    ),
    "an opset that bf16 has to raise": build_calls(
        "{ a = my.Old(x, W0)  y = my.Old(a, W1) }",
        """Old (v, w) => (r) { p = MatMul(v, w)  u = Unsqueeze<axes=[0]>(p)
        s = Softmax<axis=1>(u)  r = Squeeze<axes=[0]>(s) }""",
        opset=11,
    ),
}


@pytest.mark.parametrize("dtype", ["f16", "bf16"])
@pytest.mark.parametrize("name", MODELS)
def test_calls_stay_and_values_hold(name, dtype, tmp_path):
    model = MODELS[name]
    result, wide, _ = convert_and_run(tmp_path, model, "--dtype", dtype)
    assert not wide
    assert len(list_calls(result)) == len(list_calls(model))


@pytest.mark.parametrize("name", sorted(MODELS.keys() - {"casts of its own"}))
def test_a_model_that_stays_wide_is_the_same(name, tmp_path):
    result, _ = convert(tmp_path, MODELS[name], "--unlist", "*")
    del result.metadata_props[:]
    assert result == MODELS[name]


@pytest.mark.parametrize("name", ["layers", "nested", "attributes"])
def test_a_function_that_goes_low_as_a_whole_is_the_same(name, tmp_path):
    result, _ = convert(tmp_path, MODELS[name], "--lists-only")
    assert result.functions == MODELS[name].functions
    assert list_calls(result) == list_calls(MODELS[name])


def test_calls_that_change_alike_share_a_function(tmp_path):
    result, _ = convert(tmp_path, MODELS["a cast inside"])
    (function,) = result.functions
    assert list_calls(result) == ["Soft", "Soft"]
    assert "Cast" in [node.op_type for node in function.node]


def test_a_call_that_differs_gets_a_copy(tmp_path):
    model = MODELS["layers"]
    args = ["--lists-only", "--deny", "product__1", "--allow", "Tanh"]
    result, wide, _ = convert_and_run(tmp_path, model, *args)
    assert len(wide) == 1
    assert list_calls(result) == ["Layer_2", "Layer"]
    assert result.functions[0] == model.functions[0]
    assert [node.name for node in result.graph.node if node.domain] == ["one", "two"]


def test_a_call_stays_inlined_if_saved_choices_could_not_find_its_node(tmp_path):
    spare = "Spare <k: float = 1.0> (v) => (r) { r = Elu<alpha: float = @k>(v) }"
    model = build_calls(TWO_LAYERS, LAYER, spare)
    result, wide, said = convert_and_run(tmp_path, model, "--deny", "product__2")
    assert "inlined 1 of the 2 calls" in said
    assert (len(wide), list_calls(result)) == (1, ["Layer"])
    assert result.functions == model.functions


def test_nodes_have_the_names_that_onnx_gives_them(tmp_path):
    model = MODELS["nested"]
    convert(tmp_path, model, "--report", tmp_path / "r.json")
    ops = json.loads((tmp_path / "r.json").read_text())["ops"]
    nodes = onnx.inliner.inline_local_functions(model).graph.node
    assert [op["name"] for op in ops] == [n.name or n.output[0] for n in nodes]


def test_a_graph_that_a_call_passes_is_inlined(tmp_path):
    model = build_calls(
        "{ y = my.Maybe<branch = t () => (float[8,8] s) { s = MatMul(x, W0) }>(c) }",
        """Maybe <branch> (c) => (r) {
        r = If<then_branch: graph = @branch, else_branch: graph = @branch>(c) }""",
        head="g (float[8,8] x, bool c) => (float[8,8] y)",
    )
    result, said = convert_and_check(tmp_path, model)
    assert "inlined 1 of the 1 calls" in said
    assert not result.functions


def test_a_weight_in_a_function_may_be_external(tmp_path):
    model = build_calls("{ y = my.Own(x) }", "Own (v) => (r) { r = MatMul(v, k) }")
    weight = onnx.numpy_helper.from_array(noise(8, 8))
    model.functions[0].node.insert(
        0, helper.make_node("Constant", [], ["k"], value=weight)
    )
    feeds = make_feeds(model)
    external = {"size_threshold": 0, "convert_attribute": True}
    onnx.save(model, tmp_path / "in.onnx", save_as_external_data=True, **external)
    (tmp_path / "out").mkdir()
    tool("amp-opt", tmp_path / "in.onnx", "-o", tmp_path / "out/m.onnx")
    result = onnx.load(tmp_path / "out/m.onnx")
    assert list_calls(result) == ["Own"]
    assert not check_values(result, {"y": feeds["x"] @ noise(8, 8)}, feeds)


def test_functions_that_nothing_calls_stay_with_their_external_data(tmp_path):
    spares = ["Own (v) => (r) { r = MatMul(v, k) }", "Spare (v) => (r) { r = Neg(v) }"]
    model = build_calls(TWO_LAYERS, LAYER, *spares)
    weight = onnx.numpy_helper.from_array(noise(32, 32))
    model.functions[1].node.insert(
        0, helper.make_node("Constant", [], ["k"], value=weight)
    )
    external = {"save_as_external_data": True, "convert_attribute": True}
    onnx.save(model, tmp_path / "in.onnx", **external)
    (tmp_path / "out").mkdir()
    tool("amp-opt", tmp_path / "in.onnx", "-o", tmp_path / "out/m.onnx")
    result = onnx.load(tmp_path / "out/m.onnx")
    assert [function.name for function in result.functions] == ["Layer", "Own", "Spare"]
    assert result.functions[1].node[0].attribute[0].t.raw_data == weight.raw_data


def list_reads(nodes):
    return [name for node in walk(onnx.GraphProto(node=nodes)) for name in node.input]


def move_into_function(rng, model, graph):
    """Replace some neighbouring nodes by a call."""
    nodes = [onnx.NodeProto.FromString(n.SerializeToString()) for n in graph.node]
    start = rng.randrange(len(nodes))
    end = start + rng.randint(1, 6)
    body, rest = nodes[start:end], nodes[end:]
    everything = list(walk(onnx.GraphProto(node=body)))
    own = {name for node in everything for name in node.output}
    own |= {v.name for node in everything for a in node.attribute for v in a.g.input}
    inputs = list(dict.fromkeys(name for name in list_reads(body) if name not in own))
    needed = {*list_reads(rest), *(v.name for v in graph.output), *body[-1].output}
    outputs = [name for node in body for name in node.output if name in needed]
    name = f"F{len(model.functions)}"
    call = helper.make_node(name, inputs, outputs, domain="my")
    del graph.node[:]
    graph.node.extend([*nodes[:start], call, *rest])
    model.functions.append(
        helper.make_function("my", name, inputs, outputs, body, model.opset_import)
    )


@pytest.mark.parametrize("seed", range(40))
def test_functions_change_no_value_in_a_random_graph(seed, tmp_path):
    rng = random.Random(seed)
    model = make_model(rng)
    args = ["--dtype", rng.choice(["f16", "bf16"])]
    feeds = make_feeds(model)
    want = Evaluator(convert(tmp_path, model, *args)[0]).run(feeds)
    model.opset_import.add(domain="my", version=1)
    for _ in range(rng.randint(1, 6)):
        bodies = [a.g for n in walk(model.graph) for a in n.attribute if a.g.node]
        move_into_function(rng, model, rng.choice([model.graph] * 4 + bodies))
    result, _ = convert_and_check(tmp_path, model, *args)
    for name, array in Evaluator(result).run(feeds).items():
        np.testing.assert_array_equal(np.float32(array), np.float32(want[name]))


def chain(depth, body, last="r = Relu(v)"):
    functions = [f"F{i} (v) => (r) {{ {body.format(i + 1)} }}" for i in range(depth)]
    return build_calls(
        "{ y = my.F0(x) }", *functions, f"F{depth} (v) => (r) {{{last}}}"
    )


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (chain(25, "a = my.F{0}(v)  r = my.F{0}(a)"), "more than 4000000 nodes"),
        (chain(2000, "r = my.F{0}(v)"), "calls would nest more than 30 deep"),
        (chain(2, "r = my.F{0}(v)", "r = my.F0(v)"), "'F0' calls itself"),
    ],
    ids=["nodes", "nesting", "cycle"],
)
def test_inlining_past_a_limit_is_refused_before_it_starts(model, cause, tmp_path):
    onnx.save(model, tmp_path / "in.onnx")
    said = tool("amp-opt", tmp_path / "in.onnx", status=1).stderr
    assert "cannot inline the model's functions" in said
    assert cause in said


def test_calls_may_nest_up_to_the_limit(tmp_path):
    model = chain(29, "r = my.F{0}(v)", "r = MatMul(v, v)")
    result, said = convert(tmp_path, model)
    assert "100.0%" in said
    assert result.functions == model.functions


def test_many_functions_with_defaults_take_no_time(tmp_path):
    count = 4000
    calls = "  ".join(f"v{i + 1} = my.F{i}(v{i})" for i in range(count))
    body = "<k: float = 0.5> (v) => (r) { r = Elu<alpha: float = @k>(v) }"
    model = build_calls(
        f"{{ v0 = MatMul(x, W0)  {calls}  y = Relu(v{count}) }}",
        *(f"F{i} {body}" for i in range(count)),
    )
    onnx.save(model, tmp_path / "in.onnx")
    tool("sh", "-c", "ulimit -t 10 && amp-opt in.onnx -o out.onnx", cwd=tmp_path)
    assert onnx.load(tmp_path / "out.onnx").functions == model.functions


def test_defaults_reach_a_function_that_is_called_at_two_depths(tmp_path):
    model = build_calls(
        "{ a = my.Leak(x)  b = my.Outer(a, W0)  y = my.Outer<slope=0.25>(b, W1) }",
        """Leak <slope: float = 0.5> (v) => (r) {
        r = LeakyRelu<alpha: float = @slope>(v) }""",
        """Outer <slope> (v, w) => (r) { p = MatMul(v, w)
        r = my.Leak<slope: float = @slope>(p) }""",
    )
    onnx.save(model, tmp_path / "in.onnx")
    printed = tool("amp-opt", tmp_path / "in.onnx").stdout
    assert [float(x) for x in re.findall(r"alpha = (\S+)", printed)] == [0.5, 0.5, 0.25]


@pytest.mark.parametrize(
    ("call", "function", "cause"),
    [
        ("y = my.F(x)", "(v) => (r) { r = MatMul(v, x) }", "'F' reads 'x' in MatMul"),
        ("y = my.F(x, x)", "(v, v) => (r) { r = Neg(v) }", "two inputs called 'v'"),
        ("y, z = my.F(x)", "(v) => (r, r) { r = Neg(v) }", "two outputs called 'r'"),
        ("y = my.F(x)", "(v) => (r) { v = Neg(v)  r = Neg(v) }", "'v' twice"),
        ("y = my.F(x)", "(v) => (r) { s = Neg(v) }", "'F' has the output 'r', which"),
        ("y = my.F(x, x)", "(v) => (r) { r = Neg(v) }", "'y' has 2 inputs, but"),
        ("y, z = my.F(x)", "(v) => (r) { r = Neg(v) }", "'y' has 2 outputs, but"),
    ],
)
def test_a_wrong_name_in_a_function_is_an_error(call, function, cause, tmp_path):
    onnx.save(build_calls(f"{{ {call} }}", "F " + function), tmp_path / "in.onnx")
    assert cause in tool("amp-opt", tmp_path / "in.onnx", status=1).stderr
