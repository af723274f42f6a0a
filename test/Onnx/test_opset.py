"""With bf16, the opset rises as far as the allow ops need, and nothing else changes."""

import numpy as np
import onnx
import pytest
from evaluator import open_session, walk
from harness import build, check_values, convert, make_feeds, noise, tool

BF16 = ["--dtype", "bf16"]
HEAD = "g (float[1,2,4,4] x) => (float[a,b,c,d] y)"
FILTER = noise(2, 2, 1, 1)


def get_opset(model):
    return next(opset.version for opset in model.opset_import if not opset.domain)


def run(model):
    session = open_session(model, optimize=False)
    names = [output.name for output in model.graph.output]
    return dict(zip(names, session.run(None, make_feeds(model)), strict=True))


def raise_and_check(folder, model, *args):
    result, said = convert(folder, model, *BF16, *args)
    onnx.checker.check_model(result, full_check=True)
    again = tool("amp-opt", folder / "out.onnx", "-o", folder / "again.onnx", *BF16)
    assert "raised" not in again.stderr
    assert (folder / "again.onnx").read_bytes() == (folder / "out.onnx").read_bytes()
    return result, said


@pytest.mark.parametrize(
    ("body", "opset", "args", "raised"),
    [
        ("y = Conv(x, F)", 17, [], 22),
        ("y = ConvTranspose(x, F)", 11, [], 22),
        ("y = MatMul(x, x)", 9, [], 13),
        ("y = MatMul(x, x)", 17, [], 17),
        ("y = Conv(x, F)", 23, [], 23),
        ("t = Conv(x, F)  y = MatMul(t, t)", 11, ["--deny", "Conv"], 13),
        ("y = Relu(x)", 11, [], 11),
        ("y = Relu(x)", 11, ["--low-io", "y"], 13),
    ],
)
def test_it_rises_no_further_than_needed(tmp_path, body, opset, args, raised):
    model = build(f"{HEAD} {{ {body} }}", opset, F=FILTER)
    result, said = raise_and_check(tmp_path, model, *args)
    assert get_opset(result) == raised
    assert (f"raised the opset from {opset} to {raised}" in said) == (raised > opset)
    assert result.ir_version == (10 if raised == 22 else 8)
    wide = check_values(result, run(model), make_feeds(model), "bf16")
    assert len(wide) == args.count("--deny")


@pytest.mark.parametrize("args", [[], [*BF16, "--repair-only"]])
def test_it_stays_where_nothing_goes_to_bf16(tmp_path, args):
    result, _ = convert(tmp_path, build(HEAD + "{ y = Conv(x, F) }", F=FILTER), *args)
    assert get_opset(result) == 17


@pytest.mark.parametrize(
    ("opset", "body"),
    [
        (7, 'y = Upsample<mode="linear", scales=[1.0,1.0,2.0,2.0]>(x)'),
        (9, "y = Upsample(x, up)"),
        (10, "y = Resize(x, up)"),
        (10, "y = Resize(x, down)"),
        (10, 'y = Resize<mode="linear">(x, up)'),
        (9, "y = Slice<starts=[1], ends=[3], axes=[2]>(x)"),
        (9, "y, i = TopK<k=2>(x)"),
        (9, "y, mask = Dropout<ratio=0.2>(x)"),
        (10, "y = Pad<pads=[0,0,1,0,0,0,0,2], value=3.0>(x)"),
        (10, "y = Clip<max=0.5>(x)"),
        (10, "y = Scatter<axis=3>(x, zeros, x)"),
        (11, "y = Softmax(x)"),
        (11, "y = LogSoftmax<axis=3>(x)"),
        (11, "y = Hardmax<axis=3>(x)"),
        (11, "u = Unsqueeze<axes=[0]>(x)  y = Squeeze<axes=[1]>(u)"),
        (11, "t, y = Split<axis=2, split=[1,3]>(x)"),
        (13, "t, y = Split<axis=2>(x)"),
        (17, "y = ReduceMean<axes=[2]>(x)"),
        (16, 'y = GridSample<mode="bicubic">(x, grid)'),
    ],
)
def test_ops_whose_form_changes_compute_the_same(tmp_path, opset, body):
    known = {
        "up": np.float32([1, 1, 1.5, 3]),
        "down": np.float32([1, 1, 0.6, 0.75]),
        "zeros": np.tile(np.int64([3, 0, 2, 1]), (1, 2, 4, 1)),
        "grid": noise(1, 3, 3, 2),
    }
    weights = {name: array for name, array in known.items() if name in body}
    text = f"{HEAD[:-1]}, float[1,2,4,4] z) {{ z = Conv(x, F)  {body} }}"
    model = build(text, opset, F=FILTER, **weights)
    result, _ = raise_and_check(tmp_path, model)
    assert get_opset(result) == 22
    # ONNX Runtime judges both, once it is rid of the bf16 that it cannot run.
    onnx.utils.extract_model(tmp_path / "out.onnx", tmp_path / "y.onnx", ["x"], ["y"])
    got = run(onnx.load(tmp_path / "y.onnx"))["y"]
    np.testing.assert_allclose(got, run(model)["y"], rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    ("opset", "body", "culprit", "reached"),
    [
        (11, "y = Hardmax<axis=1>(m)", "Hardmax 'y'", 11),
        (10, "y = Resize(m, mixed)", "Resize 'y'", 10),
        (9, "y, a, b, c, d = BatchNormalization(m, k, k, k, k)", "BatchNorm", 13),
        (18, "y = GroupNormalization<num_groups=2>(m, k, k)", "GroupNorm", 18),
    ],
)
def test_a_failure_names_the_node_and_what_stays(
    tmp_path, opset, body, culprit, reached
):
    text = f"{HEAD} {{ [wide] t = Conv(x, F)  m = MatMul(t, t)  {body} }}"
    weights = {"k": np.float32([1, 2]), "mixed": np.float32([1, 1, 0.5, 2])}
    result, said = convert(tmp_path, build(text, opset, F=FILTER, **weights), *BF16)
    assert f"warning: cannot raise the opset from {opset} to 22: {culprit}" in said
    assert "Conv 'wide' cannot be bf16, and stays f32" in said
    assert get_opset(result) == reached


def test_all_else_survives(tmp_path):
    text = """g (float[1,32,4,4] x, bool c) => (float[1,32,1,4] y, float[1,32,4,4] z) {
        [conv] t = Conv(x, F)  u = local.Twice(t)  [custom] z = my.Op<level=3>(u)
        y = If(c) <
          then_branch = a () => (float[1,32,1,4] r) { [in] r = ReduceMax<axes=[2]>(u) },
          else_branch = b () => (float[1,32,1,4] r) { r = ReduceMin<axes=[2]>(t) }> }
        <domain: "local", opset_import: ["" : 17]>
        Twice (p) => (q) { m = ReduceMean<axes=[3]>(p)  q = Add(p, m) }
        <domain: "local", opset_import: ["" : 17]>
        Unused (p) => (q) { q = ReduceMean<axes=[3]>(p) }"""
    model = build(text, imports=', "my" : 4, "local" : 1', F=noise(32, 32, 1, 1))
    inner = model.graph.node[3].attribute[0].g.node[0]
    graph = model.graph
    holders = [model, graph, graph.node[0], inner, graph.input[0], graph.initializer[0]]
    for holder in holders:
        holder.doc_string = "words"
        holder.metadata_props.add(key="k", value="v")
    model.producer_name = "maker"
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True)
    tool("amp-opt", tmp_path / "m.onnx", "-o", tmp_path / "out.onnx", *BF16)

    assert (tmp_path / "out.onnx.data").stat().st_size == 32 * 32 * 2
    result = onnx.load(tmp_path / "out.onnx")
    onnx.checker.check_model(result, full_check=True)
    opsets = {opset.domain: opset.version for opset in result.opset_import}
    assert (opsets[""], opsets["my"], result.producer_name) == (22, 4, "maker")
    graph = result.graph
    nodes = {node.name: node for node in walk(graph)}
    assert nodes["custom"].attribute[0].i == 3
    holders = [result, graph, nodes["conv"], nodes["in"], graph.input[0]]
    for holder in [*holders, graph.initializer[0]]:
        assert holder.doc_string == "words"
        assert [entry.key for entry in holder.metadata_props] == ["k"]

    model = onnx.load(tmp_path / "m.onnx")
    for custom in [model.graph.node[2], nodes["custom"]]:
        custom.domain, custom.op_type = "", "Identity"
        del custom.attribute[:]
    assert not check_values(result, run(model), make_feeds(model), "bf16")


def test_an_old_models_weights_do_not_become_overridable(tmp_path):
    text = HEAD.replace(" x)", " x, float[2,2,1,1] F)") + "{ y = Conv(x, F) }"
    model = build(text, opset=8, ir=3, F=FILTER)
    result, _ = raise_and_check(tmp_path, model)
    assert [value.name for value in result.graph.input] == ["x"]
    assert not check_values(result, run(model), make_feeds(model), "bf16")
