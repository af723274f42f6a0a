"""Converting, running and checking TensorFlow's graphs."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import build, noise, relative_l2, tool
from text_graphs import (
    FLOAT,
    HALF,
    INT,
    cast,
    constant,
    conv,
    convert,
    get_types,
    node,
    placeholder,
    refuse,
    run,
    save,
)

X, W = noise(4, 8), noise(8, 8, seed=1)
LAYER = placeholder("x", -1, 8) + constant("w", W) + node("h", "MatMul", "x", "w")


def test_an_output_keeps_its_name_and_type():
    save(LAYER, node("y", "Relu", "h"), node("z", "MatMul", "h", "w"))
    assert get_types(convert()) == {"h": "f16", "y": "f16", "z": "f16"}
    got = run("out.pbtxt", x=X)
    assert {name: array.dtype for name, array in got.items()} == dict.fromkeys(
        "yz", "f"
    )
    assert relative_l2(got["y"], np.maximum(X @ W, 0)) < 1e-2
    assert relative_l2(got["z"], X @ W @ W) < 1e-2


def test_a_port_of_zero_is_optional():
    save(LAYER, node("y", "Relu", "h"))
    flags = ["--outputs", "h:0,y", "--input-shape", "x:0=4x8"]
    convert(*flags, output="out.pb")
    got = run("out.pb", *flags, **{"x:0": X})
    assert list(got) == ["h", "y"]
    said = tool("amp-opt", "in.pbtxt", "--verify", "in.npz").stderr
    assert (
        "warning" not in said + tool("amp-run", "out.pb", "--inputs", "in.npz").stderr
    )
    assert relative_l2(got["h"], X @ W) < 1e-2


def test_nodes_beyond_the_outputs_still_get_their_types():
    save(LAYER, node("y", "MatMul", "h", "w"), node("aside", "AddV2", "h", "x"))
    assert list(get_types(convert("--outputs", "y"))) == ["h", "y"]
    tool("amp-opt", "out.pbtxt", "--check-only")
    assert relative_l2(run("out.pbtxt", x=X)["aside"], X @ W + X) < 1e-2


def test_an_unknown_op_keeps_its_types_and_attributes():
    odd = node("odd", "Squash", "h", T=None, level=3)
    save(LAYER, odd, node("y", "MatMul", "odd:1", "w"))
    report = convert()
    assert get_types(report) == {"h": "f16", "odd": "f32", "y": "f16"}
    assert "unknown ops keep their types" in report["said"]
    assert 'key: "level"' in Path("out.pbtxt").read_text()


def test_unknown_fields_pass_through_a_binary_file():
    save(LAYER)
    convert("--repair-only", output="in.pb")
    field = b"\xfa\x07\x06secret"
    Path("in.pb").write_bytes(Path("in.pb").read_bytes() + field)
    tool("amp-opt", "in.pb", "-o", "out.pb")
    assert field in Path("out.pb").read_bytes()
    said = tool("amp-opt", "in.pb", "-o", "lossy.pbtxt", status=1).stderr
    assert "text cannot hold" in said
    assert not Path("lossy.pbtxt").exists()


def test_a_loss_that_mixes_types_is_mended_and_stays_finite():
    save(
        placeholder("x", 4, 8) + placeholder("target", 4, 8) + cast("low", "x", HALF),
        constant("w", (W * 40).astype(np.float16)) + constant("one", np.float16(1)),
        constant("tiny", np.float16(1e-4)),
        node("logits", "MatMul", "low", "w", T=HALF),
        node("p", "Sigmoid", "logits", T=HALF),
        node("q", "Sub", "one", "p", T=HALF),
        node("safe", "AddV2", "q", "tiny", T=HALF),
        node("log", "Log", "safe", T=HALF),
        node("loss", "Mul", "target", "log"),
    )
    assert (
        "needs one type" in tool("amp-opt", "in.pbtxt", "--check-only", status=1).stderr
    )
    report = convert()
    assert "repaired Mul 'loss'" in report["said"]
    assert get_types(report)["logits"] == "f16"
    want = X * np.log(1 - 1 / (1 + np.exp(-X.astype(float) @ W * 40)) + 1e-4)
    assert relative_l2(run("out.pbtxt", "--exact", x=X, target=X)["loss"], want) < 1e-2


def test_choices_are_saved_in_the_graph():
    save(LAYER, node("y", "MatMul", "h", "w"))
    convert("--deny", "h")
    Path("out.pbtxt").rename("in.pbtxt")
    assert get_types(convert())["h"] == "f32"
    assert get_types(convert("--ignore-saved"))["h"] == "f16"
    assert "amp_opt/metadata" not in Path("out.pbtxt").read_text()


def test_low_inputs_and_outputs():
    save(LAYER)
    assert convert("--low-io", "*")["summary"]["casts"] == 0
    assert run("out.pbtxt", x=X)["h"].dtype == np.float16


def test_a_node_of_several_ops_is_one_in_reports_and_lists():
    save(placeholder("x", 1, 6, 6, 3), conv("c", "x", noise(3, 3, 3, 4)))
    report = convert("--report", "page.html", "--explain", "c")
    assert [(op["name"], op["op"]) for op in report["ops"]] == [("c", "Conv2D")]
    assert report["ops"][0]["flops"] == 2 * 6 * 6 * 4 * 27
    assert "Conv2D 'c' is f16: on the allow list" in report["said"]
    assert get_types(convert("--deny", "Conv2D")) == {"c": "f32"}
    assert "matches no node" in convert("--deny", "transpose")["said"]


def test_the_mlir_converts_as_the_graph_does():
    save(placeholder("x", 1, 6, 6, 3), conv("c", "x", noise(3, 3, 3, 4)))
    convert("--repair-only", output="in.mlir")
    x = noise(1, 6, 6, 3)
    got, want = (run(model, "--amp", x=x)["c"] for model in ("in.mlir", "in.pbtxt"))
    np.testing.assert_array_equal(got, want)


def test_what_a_step_stores_in_a_variable_is_computed_wide():
    handle = node("v", "VarHandleOp", T=None, dtype=FLOAT, shape=(8, 8))
    save(
        placeholder("x", 4, 8) + handle + constant("rate", np.float32(0.01)),
        node("w", "ReadVariableOp", "v", T=None, dtype=FLOAT),
        node("h", "MatMul", "x", "w") + node("twice", "AddV2", "h", "h"),
        node("gradient", "MatMul", "x", "twice", transpose_a=True),
        node("step", "Mul", "gradient", "rate"),
        node("store", "AssignSubVariableOp", "v", "step", T=None, dtype=FLOAT),
    )
    ops = {op["name"]: op for op in convert()["ops"]}
    assert [ops[name]["type"] for name in ("h", "twice", "gradient")] == ["f16"] * 3
    assert (ops["step"]["type"], ops["step"]["hazard"]) == ("f32", "update")


def test_a_scalar_variable_excuses_tiny_estimates_but_not_huge_ones():
    def scale_by(name, factor):
        return (
            constant(f"{name}/factor", np.float32(factor))
            + node(f"{name}/scaled", "Mul", "h", "scale")
            + node(f"{name}/product", "Mul", f"{name}/scaled", f"{name}/factor")
            + node(name, "MatMul", f"{name}/product", "w")
        )

    save(
        LAYER + node("v", "VarHandleOp", T=None, dtype=FLOAT, shape=()),
        node("scale", "ReadVariableOp", "v", T=None, dtype=FLOAT),
        scale_by("tiny", 1e-8) + scale_by("huge", 3e4),
    )
    types = get_types(convert())
    assert (types["tiny"], types["huge"]) == ("f16", "f32")


def test_a_shape_error_speaks_of_the_graphs_own_layout():
    save(
        placeholder("image", 1, 32, 32, 3)
        + conv("down", "image", noise(3, 3, 3, 4), 4),
        constant("size", [16, 16]) + node("up", "ResizeBilinear", "down", "size"),
        constant("axis", 3) + node("join", "ConcatV2", "up", "down", "axis", N=2),
        conv("head", "down", noise(1, 1, 5, 2)),
    )
    said = refuse()
    assert (
        "ConcatV2 'join' joins along axis 3, but 1x16x16x4 and 1x8x8x4 differ" in said
    )
    assert "help: resizing ResizeBilinear 'up' to 8x8 (32 / 4)" in said
    assert "Conv2D 'head' is given 4 channels, but its filter expects 5" in said
    assert "input 0 is 1x8x8x4, from Conv2D 'down'" in said
    assert "4 was set by Conv2D 'down' (axis 3 of constant 'down/kernel')" in said


def test_an_error_shows_the_users_line():
    frames = 'file_line_cols { line: 7 code: "y = x @ w" }'
    frames += "file_line_cols { file_index: 1 line: 9 }"
    files = 'files: ["net.py", "/lib/site-packages/keras/ops.py"]'
    save(
        placeholder("x", 2, 3) + constant("w", W) + node("y", "MatMul", "x", "w"),
        f'debug_info {{ {files} traces {{ key: "y@" value {{ {frames} }} }} }}',
    )
    assert "--> net.py:7: y = x @ w" in refuse()


def function(name, *nodes, result):
    arguments = (
        'input_arg { name: "a" type: DT_FLOAT } output_arg { name: "r" type: DT_FLOAT }'
    )
    returned = f'ret {{ key: "r" value: "{result}" }}'
    body = f'signature {{ name: "{name}" {arguments} }} {"".join(nodes)} {returned}'
    return f"function {{ {body} }}"


def call(name, callee, source, kind="node_def"):
    return node(name, callee, source, T=None, kind=kind)


def test_a_function_that_calls_itself_is_left_as_it_is():
    again = function("f", call("again", "f", "a"), result="again:r:0")
    save(LAYER, call("y", "f", "h", "node"), f"library {{ {again} }}")
    assert get_types(convert())["h"] == "f16"


def test_functions_that_double_at_each_level_are_refused():
    levels = [function("f0", result="a")] + [
        function(
            f"f{i + 1}",
            call("p", f"f{i}", "a") + call("q", f"f{i}", "p:r:0"),
            result="q:r:0",
        )
        for i in range(40)
    ]
    save(LAYER, call("y", "f40", "h", "node"), f"library {{ {''.join(levels)} }}")
    assert "counting each call" in refuse()


def tensor(fields):
    return node(
        "y",
        "Const",
        T=None,
        dtype=FLOAT,
        value=f"tensor {{ dtype: DT_FLOAT {fields} }}",
    )


def test_the_last_value_fills_a_constant():
    save(tensor("tensor_shape { dim { size: 4 } } float_val: [1, 2]"))
    assert run("in.pbtxt", unused=X)["y"].tolist() == [1, 2, 2, 2]


@pytest.mark.parametrize(
    ("nodes", "said"),
    [
        ("node { name: ", "in.pbtxt:1: error: it is not a TensorFlow graph in text"),
        ("versions { producer: 1 }", "has no nodes"),
        (LAYER + LAYER, "two nodes are called"),
        (node("y", "Relu", "gone"), "Relu 'y' reads 'gone', which nothing produces"),
        (LAYER + node("y", "Relu", "h:1"), "reads 'h:1', which nothing produces"),
        (LAYER + node("y", "Relu", "h", "h"), "Relu 'y' has 2 inputs, but needs 1"),
        (LAYER + node("y", "Relu", "h", T=None), "lacks a type in its attribute 'T'"),
        (LAYER + node("y", "AddN", "h", N=-1), "has -1 in its attribute 'N'"),
        (node("a", "Neg", "a") + node("y", "Neg", "a"), "Neg 'a' depends on itself"),
        (
            LAYER + placeholder("i", dtype=INT) + node("y", "Mul", "h", "i"),
            "Mul 'y' takes 'f32' as input 1, but 'i' is 'i32'",
        ),
        (tensor('tensor_content: "abc"'), "Const 'y' holds 3 bytes"),
        (tensor("tensor_shape { dim { size: 99999999999 } }"), "over 2 GB"),
        (tensor("tensor_shape { dim { size: -1 } }"), "shape is unknown"),
        (node("\\033[2Jy", "Relu", "gone"), "'\\x1b[2Jy'"),
    ],
)
def test_a_malformed_graph_is_refused(nodes, said):
    save(nodes)
    assert said in refuse()


def test_flags_that_do_not_suit_the_model():
    save(LAYER)
    assert "the nearest names are 'h'" in refuse("--outputs", "hh")
    assert "--signature is for a SavedModel" in refuse("--signature", "serve")
    tool("amp-opt", "in.pbtxt", "-o", "out.onnx", status=2)
    Path("cut.pb").write_bytes(b"\x0a\x7f\x0a")
    assert "cut.pb: error: it is not a TensorFlow graph" in refuse(model="cut.pb")


def test_an_onnx_model_may_still_be_called_pb():
    model = build("g (float[4, 8] x) => (float[4, 8] y) { y = MatMul (x, W0) }")
    Path("model.pb").write_bytes(model.SerializeToString())
    tool("amp-opt", "model.pb", "-o", "out.onnx")
    onnx.checker.check_model("out.onnx")
    said = tool("amp-opt", "model.pb", "--outputs", "y", status=1).stderr
    assert "for TensorFlow's models" in said
