"""A graph for each line of the table of ops, control flow, and a SavedModel."""

import re

from google.protobuf import text_format

from . import graphdef as tf
from .graphdef import BOOL, FLOAT, INT32, RESOURCE, constant, floats, node, placeholder

WINDOW = {"strides": [1, 2, 2, 1], "ksize": [1, 2, 2, 1], "padding": "SAME"}
CUBE = {"strides": [1] * 5, "ksize": [1] * 5, "data_format": "NCDHW"}
MASKS = {"begin_mask": 1, "end_mask": 1, "shrink_axis_mask": 2, "ellipsis_mask": 0}
# By a pattern for the op: its attributes, and the values of its integer inputs.
DETAILS = {
    ".*3D.*": (CUBE, [1, 4, 4, 4, 4]),
    ".*Conv.*": (WINDOW | {"explicit_paddings": [0] * 8}, [1, 4, 4, 4]),
    ".*Pool.*": (WINDOW, [1, 2, 2, 1]),
    "StridedSlice": (MASKS | {"new_axis_mask": 4}, [1, 1, 1]),
    "MirrorPad": ({"mode": "SYMMETRIC"}, [1, 1]),
    "FusedBatchNorm.*": ({"is_training": True, "epsilon": 0.1}, 1),
    "BatchMatMul.*": ({"adj_x": True, "adj_y": False}, 1),
    "BiasAdd": ({"data_format": "NCHW"}, 1),
    "Einsum": ({"equation": "abcd,abcd->ad"}, 1),
    ".*To(Space|Depth|Batch).*": ({"block_size": 2}, [2, 2]),
    "GatherV2": ({"batch_dims": 1}, 1),
    "OneHot|Pack|Unpack": ({"axis": 1}, 1),
    "Squeeze": ({"squeeze_dims": [0]}, 1),
    "NonMax.*": ({"pad_to_max_output_size": True}, 1),
    "Arg.*|Concat.*|Split.*|ExpandDims|Range|Cum.*|TopKV2": ({}, 1),
    ".*": ({}, [3, 1, 2, 0]),
}
INDEX_TYPES = r"Tidx|Tshape|Tindices|Index|Taxis|Tshift|shape_type|index_type"


def make_op(line):
    """Give the node inputs of the types that its line in ops.txt asks for."""
    op, *words = line.split(" | ")[0].split()
    details, ints = next(v for k, v in DETAILS.items() if re.fullmatch(k, op))
    attributes, nodes = dict(details), []
    for position, word in enumerate(words):
        if word == ">":
            continue
        count, _, word = re.sub(r"^\w+:|[@#]\d$", "", word).rpartition("*")
        name, _, default = word.strip("[]").partition("=")
        stated = default or (name if name.startswith("DT_") else "")
        dtype = INT32 if re.fullmatch(INDEX_TYPES, name) else FLOAT
        if stated:
            dtype = tf.find_dtype(stated)
        if not name.startswith("DT_"):
            is_list = "*" in words[position] and not count
            attributes[name] = tf.types(dtype) if is_list else {"type": dtype}
        if count:
            attributes[count] = 2
        for _ in range((2 if count else 1) * (position < words.index(">"))):
            own = f"i{len(nodes)}"
            if word.startswith("["):
                nodes.append(placeholder(own, dtype=tf.VARIANT))
            elif dtype in (INT32, tf.INT64):
                nodes.append(constant(own, ints, dtype=dtype))
            else:
                nodes.append(placeholder(own, (1, 4, 4, 4), dtype))
    inputs = [each["name"] for each in nodes]
    if op == "Const":
        return tf.graph([constant("y", [1.0, 2.0], [2, 2], FLOAT)])
    return tf.graph([*nodes, node("y", op, *inputs, **attributes)])


def make_functions():
    less = [
        constant("c", 1.0, dtype=FLOAT),
        floats("less", "Less", "a0", "c:output:0"),
    ]
    functions = [
        tf.function("test", less, "less:z:0", gives=BOOL),
        tf.function("step", [floats("y", "Exp", "a0")], "y:y:0"),
        tf.function("other", [node("u", "Unknown", "a0", "^a0")], "u:out:1"),
        tf.function("outer", [tf.call("c", "step", "a0")], "c:output:0"),
    ]
    named = {name: tf.function_named(name) for name in ("test", "step", "other")}
    sides = {"Tin": tf.types(FLOAT), "Tout": tf.types(FLOAT)}
    arms = {"then_branch": named["step"], "else_branch": named["other"]}
    cases = {"list": {"func": [{"name": name} for name in ("step", "other", "outer")]}}
    loop = {"cond": named["test"], "body": named["step"], "T": tf.types(FLOAT)}
    inputs = [placeholder("x"), placeholder("p", (), BOOL), constant("k", 1)]
    for last in (
        tf.call("y", "outer", "x"),
        node("y", "step", "x"),
        node("y", "If", "p", "x", Tcond={"type": BOOL}, **sides, **arms),
        node("y", "Case", "k", "x", branches=cases, **sides),
        node("y", "While", "x", **loop),
    ):
        yield tf.graph([*inputs, last], functions)


def make_frames():
    """TensorFlow 1's conditional, alone and in its loop."""

    def branch(x, p):
        return [
            floats("s", "Switch", x, p),
            floats("a", "Exp", "s:1"),
            floats("b", "Neg", "s"),
            floats("m", "Merge", "a", "b", N=2),
        ]

    yield tf.graph([placeholder("x"), placeholder("p", (), BOOL), *branch("x", "p")])
    loop = [
        placeholder("x", ()),
        floats("enter", "Enter", "x", frame_name="loop"),
        floats("state", "Merge", "enter", "next", N=2),
        floats("less", "Less", "state", "state"),
        node("test", "LoopCond", "less"),
        floats("switch", "Switch", "state", "test"),
        floats("exit", "Exit", "switch"),
        floats("inside", "Identity", "switch:1"),
        floats("p", "IsNan", "inside"),
        *branch("inside", "p"),
        floats("next", "NextIteration", "m"),
    ]
    yield tf.graph(loop)


def make_values():
    """Each way to store a constant, a list, an array, and source lines."""
    default = node("d", "PlaceholderWithDefault", "a", dtype={"type": FLOAT})
    dtypes = {"element_dtype": {"type": FLOAT}, "shape_type": {"type": INT32}}
    nodes = [
        constant("a", bytes(80), [20], FLOAT),
        constant("b", [True], [20], BOOL),
        constant("c", [], [3, 0], tf.INT64),
        constant("n", 2),
        default,
        node("list", "TensorListFromTensor", "d", "n", **dtypes),
        node("sum", "AddN", "list", "list", N=2, T={"type": tf.VARIANT}),
        node("stack", "TensorListStack", "sum", "n", **dtypes),
        node("array", "TensorArrayV3", "n", dtype={"type": FLOAT}),
        floats("write", "TensorArrayWriteV3", "array", "n", "a", "array:1"),
    ]
    frame = {"file_index": 0, "line": 3, "code": " y = f(x)"}
    lines = {
        "files": ["net.py"],
        "frames_by_id": [{"key": 1, "value": frame}],
        "traces_by_id": [{"key": 2, "value": {"frame_id": [1]}}],
        "name_to_trace_id": [{"key": "sum@", "value": 2}],
        "traces": [{"key": "a", "value": {"file_line_cols": [frame]}}],
    }
    return tf.graph(nodes, debug_info=lines, versions={"producer": 22})


def make_saved_model(functions=None):
    """`functions` has "serve", which takes a tensor and a variable."""
    dtype = {"dtype": {"type": FLOAT}}
    serve = [
        node("w", "ReadVariableOp", "a1", **dtype),
        floats("y", "MatMul", "a0", "w:value:0"),
    ]
    restore = [
        constant("keys", ["w"], dtype=tf.STRING),
        node("load", "RestoreV2", *["keys:output:0"] * 3),
        floats("value", "Identity", "load:tensors:0"),
        node("set", "AssignVariableOp", "a0", "value:output:0", **dtype),
    ]
    both = (FLOAT, RESOURCE)
    functions = functions or [tf.function("serve", serve, "y:product:0", both)]
    functions = [*functions, tf.function("restore", restore, "a0", [RESOURCE])]
    nodes = [
        placeholder("x"),
        node("w", "VarHandleOp", shape={"shape": tf.shape(4, 4)}, **dtype),
        tf.call("y", "serve", "x", "w", takes=both),
        tf.call("restore", "restore", "w", takes=[RESOURCE]),
    ]
    signature = {
        "inputs": [{"key": "x", "value": {"name": "x:0"}}],
        "outputs": [{"key": "y", "value": {"name": "y:0"}}],
    }
    meta = {
        "graph_def": {"node": nodes, "library": {"function": functions}},
        "saver_def": {"restore_op_name": "restore:0"},
        "signature_def": [
            {"key": key, "value": signature} for key in ("serving_default", "other")
        ],
    }
    model = tf.message("SavedModel", meta_graphs=[meta])
    return {"saved_model.pb": model.SerializeToString()} | tf.stored([4, 4])


def list_seeds():
    lines = (tf.FOLDER / "ops.txt").read_text().splitlines()
    graphs = [make_op(line) for line in lines if line and not line.startswith("#")]
    for graph in [*graphs, *make_functions(), *make_frames(), make_values()]:
        yield {"graph.pb": graph.SerializeToString()}
    yield {"graph.pbtxt": text_format.MessageToString(next(make_frames()))}
    yield make_saved_model()
