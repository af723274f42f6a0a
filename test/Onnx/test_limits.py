"""Models that are large, deep or damaged."""

import os
import pickle
import pty
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import build, noise, tool
from onnx import TensorProto, helper, numpy_helper
from scratch import in_a_folder_of_its_own  # noqa: F401

XY = "g (float[8,8] x) => (float[8,8] y) "


def refuse(content):
    data = content if isinstance(content, bytes) else content.SerializeToString()
    Path("m.onnx").write_bytes(data)
    said = tool("amp-opt", "m.onnx", "-o", "out.onnx", status=1).stderr
    assert os.listdir() == ["m.onnx"]
    return said


def field(number, payload):
    """Protobuf's own writers stop short of the sizes here."""
    size, length = len(payload), b""
    while size > 127:
        size, length = size >> 7, length + bytes([size & 127 | 128])
    return bytes([number << 3 | 2]) + length + bytes([size]) + payload


def chain(kinds, count):
    model = build(XY + "{ v0 = MatMul(x, W0) }")
    for i in range(count):
        kind = kinds[i % len(kinds)]
        inputs = [f"v{i}", "W0"] if kind in ("MatMul", "Add") else [f"v{i}"]
        model.graph.node.add(op_type=kind, input=inputs, output=[f"v{i + 1}"])
    model.graph.node[-1].output[0] = "y"
    return model


def nested(levels):
    text = "r0 = MatMul(x, W0)"
    for i in range(levels):
        text = f"""r{i + 1} = If(c) <
            then_branch = t () => (float[8,8] r{i}) {{ {text} }},
            else_branch = e () => (float[8,8] o{i}) {{ o{i} = Relu(x) }}>"""
    header = "g (float[8,8] x, bool c) => (float[8,8] y) "
    return build(header + f"{{ {text}  y = Relu(r{levels}) }}")


@pytest.mark.parametrize(
    "kinds", [["MatMul", "Add", "Relu"], ["Transpose", "Identity"], ["Exp", "Neg"]]
)
def test_a_long_chain_in_reverse_order_needs_little_stack(kinds):
    model = chain(kinds, 20_000)
    model.graph.node.reverse()
    onnx.save(model, "m.onnx")
    tool("sh", "-c", "ulimit -s 256 && amp-opt m.onnx -o out.onnx --report r.json")
    onnx.checker.check_model("out.onnx")


def test_graphs_may_nest_to_the_limit_and_no_deeper():
    assert "over 30 levels deep" in refuse(nested(31))
    onnx.save(nested(30), "m.onnx")
    assert "100.0% of matmul" in tool("amp-opt", "m.onnx", "-o", "out.onnx").stderr


def test_nested_loops_whose_states_grow_take_no_time():
    text = "r30 = MatMul(x, W0)"
    for i in reversed(range(30)):
        text = f"""r{i} = Loop(n, c, x) <body = b (int64 i{i}, bool go{i},
            float[?,8] s{i}) => (bool on{i}, float[?,8] t{i}) {{ {text}
            on{i} = Identity(go{i})  t{i} = Concat<axis = 0>(s{i}, r{i + 1}) }}>"""
    header = "g (float[8,8] x, int64 n, bool c) => (float[?,8] r0) "
    onnx.save(build(header + f"{{ {text} }}"), "m.onnx")
    done = tool("sh", "-c", "ulimit -t 20 && amp-opt m.onnx -o out.onnx")
    assert "100.0% of matmul" in done.stderr


def test_nesting_beyond_protobufs_own_limit_is_named():
    graph = b""
    for _ in range(2000):
        graph = field(1, field(5, field(6, graph)))
    assert "levels deep" in refuse(b"\x08\x08" + field(7, graph))


def test_too_many_nodes_are_refused_before_they_are_built():
    Path("m.onnx").write_bytes(b"\x08\x08" + field(7, field(1, b"") * 20_000_000))
    # The message alone would take more memory than this.
    done = tool("sh", "-c", "ulimit -d 500000 && amp-opt m.onnx -o o.onnx", status=1)
    assert "over 4000000 nodes" in done.stderr


def test_a_rank_over_the_limit_is_refused_wherever_it_arises():
    ones = ",".join("1" * 65)
    assert "'x' has 65 axes" in refuse(
        build(f"g (float[{ones}] x) => (float y) {{ y = Relu(x) }}")
    )
    model = build(XY + "{ y = Add(x, W0) }")
    model.graph.initializer[0].dims.extend([1] * 63)
    assert "'W0' has 65 axes" in refuse(model)
    grown = build(XY + "{ a = Unsqueeze(x, k)  y = Relu(x) }", k=list(range(63)))
    assert "Unsqueeze 'a' would give 65 axes" in refuse(grown)


@pytest.mark.parametrize(
    ("kind", "data", "cause"),
    [
        (TensorProto.FLOAT, {"raw_data": bytes(19)}, "holds 19 bytes"),
        (TensorProto.FLOAT, {"float_data": [1] * 6}, "needs 20"),
        (TensorProto.FLOAT16, {"int32_data": [1] * 4}, "needs 10"),
        (TensorProto.INT4, {"raw_data": bytes(2)}, "needs 3"),
        (TensorProto.FLOAT8E5M2, {"int32_data": [1]}, "needs 5"),
        (TensorProto.COMPLEX64, {"float_data": [1] * 5}, "needs 40"),
        (TensorProto.STRING, {"string_data": [b"a"]}, "holds 1 strings"),
    ],
)
@pytest.mark.parametrize("sparse", [False, True])
def test_bytes_must_match_the_shape(kind, data, cause, sparse):
    model = build(XY + "{ y = Relu(x) }")
    tensor = TensorProto(name="K", data_type=kind, dims=[5], **data)
    if sparse:
        indices = helper.make_tensor("i", TensorProto.INT64, [5], range(5))
        model.graph.sparse_initializer.add(values=tensor, indices=indices, dims=[9])
    else:
        model.graph.initializer.append(tensor)
    said = refuse(model)
    assert "tensor 'K'" in said and cause in said


@pytest.mark.parametrize("place", ["attribute", "graph", "sparse constant"])
def test_bytes_must_match_where_only_a_foreign_op_reads_them(place):
    tensor = TensorProto(name="K", data_type=TensorProto.FLOAT, dims=[5])
    indices = helper.make_tensor("i", TensorProto.INT64, [5], range(5))
    kind, domain, attributes = {
        "attribute": ("Op", "my", {"table": tensor}),
        "graph": ("Op", "my", {"body": onnx.GraphProto(initializer=[tensor])}),
        "sparse constant": (
            "Constant",
            "",
            {"sparse_value": helper.make_sparse_tensor(tensor, indices, [9])},
        ),
    }[place]
    model = build(XY + "{ y = Relu(x) }", imports=', "my" : 1')
    node = helper.make_node(kind, [], ["k"], domain=domain, **attributes)
    model.graph.node.append(node)
    assert "tensor 'K' holds 0 bytes" in refuse(model)


def add_sparse(model, name, indices, dims):
    values, indices = numpy_helper.from_array(noise(2), name), np.int64(indices)
    model.graph.sparse_initializer.append(
        helper.make_sparse_tensor(values, numpy_helper.from_array(indices), dims)
    )
    return model


@pytest.mark.parametrize(
    ("name", "indices", "dims", "cause"),
    [
        ("K", [0, 1, 2], [8, 8], "'K' has 2 values, but its indices hold 3"),
        ("K", [0, 1], [-8, 8], "'K' has the impossible size -8"),
        ("K", [0, 1], [2] + [1] * 64, "'K' has 65 axes"),
        ("W0", [0, 1], [8, 8], "'W0' is defined twice"),
    ],
)
def test_a_sparse_weight_is_checked_like_any_other(name, indices, dims, cause):
    model = build(XY + "{ y = MatMul(x, W0) }")
    assert cause in refuse(add_sparse(model, name, indices, dims))


def test_a_sparse_weight_may_have_an_index_for_each_axis():
    model = build(XY + "{ y = MatMul(x, K) }")
    onnx.save(add_sparse(model, "K", [[0, 1], [2, 3]], [8, 8]), "m.onnx")
    tool("amp-opt", "m.onnx", "-o", "out.onnx")


def test_a_cycle_is_told_from_a_dangling_name():
    assert "has a cycle" in refuse(build(XY + "{ a = Relu(y)  y = Relu(a) }"))
    assert "has a cycle" in refuse(build(XY + "{ y = Relu(y) }"))
    assert "cycle" not in refuse(build(XY + "{ a = Relu(z)  y = Relu(a) }"))
    model = nested(1)
    model.graph.node[0].attribute[0].g.node[0].input[0] = "y"
    assert "has a cycle" in refuse(model)


def test_a_duplicate_name_is_found_in_a_graph_that_needs_sorting():
    text = "{ a = Relu(x)  y = Add(a, b)  b = Relu(W0)  x = Relu(W0) }"
    assert "'x' is defined twice" in refuse(build(XY + text))


@pytest.mark.parametrize("heads", [(0, 2), (2, 0)])
def test_attention_with_no_heads_is_refused(heads):
    sizes = "q_num_heads = {}, kv_num_heads = {}".format(*heads)
    text = f"g (float[1,3,8] x) => (float[1,3,8] y) {{ y = Attention<{sizes}>(x,x,x) }}"
    assert "num_heads must be positive" in refuse(build(text, opset=23, ir=11))


def test_an_input_has_one_default():
    model = build(XY + "{ y = Relu(x) }", x=noise(8, 8))
    model.graph.initializer.append(model.graph.initializer[0])
    assert "'x' has two defaults" in refuse(model)


def test_other_formats_are_recognised():
    assert "old PyTorch checkpoint" in refuse(pickle.dumps({"weight": [1.0]}, 2))
    assert "safetensors" in refuse((2).to_bytes(8, "little") + b"{}")


def test_a_node_like_an_earlier_one_is_still_judged_by_itself():
    text = XY + "{ a = Softmax<axis = 1>(x)  b = Softmax<axis = 1>(x)  y = %s }"
    assert "'y' is malformed" in refuse(build(text % "Softmax<axes = 1>(x)"))
    assert "Softmax 'y'" in refuse(build(text % "Softmax<axis = 2>(x)"))


def test_long_work_shows_progress_on_a_terminal_alone():
    onnx.save(chain(["MatMul"], 20_000), "m.onnx")
    command = ["amp-opt", "m.onnx", "-o", "out.onnx"]
    assert "converting" not in tool(*command).stderr
    ours, theirs = pty.openpty()
    subprocess.run(command, stderr=theirs, check=True)
    os.set_blocking(ours, False)
    shown = os.read(ours, 1 << 16).decode()
    os.close(ours), os.close(theirs)
    assert "\rconverting " in shown and " \rm.onnx: " in shown
