"""Small inputs that are wrong or odd. The fuzzers run them under the sanitizers.

Each has the words of the error that the tools must give, or None if it imports.
"""

from . import graphdef as tf
from . import npz, plan, pt2
from .graphdef import BOOL, FLOAT, constant, floats, node, placeholder
from .pt2 import T
from .tensorflow_graphs import make_saved_model

LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"
PAGE = b"\n<!DOCTYPE html>\n<html><title>Not found</title></html>"
STRAYS = {"Git LFS pointer": LFS, "HTML": PAGE}
TEMPLATE = {"placeholder": "T"}
X, P = placeholder("x"), placeholder("p", (), BOOL)


def graph(*nodes, functions=()):
    return {"graph.pb": tf.graph(nodes, functions).SerializeToString()}


def make_calls(count, callees):
    """Function i calls each of `callees(i)`."""
    functions = []
    for i in range(count):
        nodes, last = [], "a0"
        for j in callees(i):
            nodes.append(tf.call(f"c{len(nodes)}", f"f{j}", last))
            last = f"{nodes[-1]['name']}:output:0"
        functions.append(tf.function(f"f{i}", nodes, last))
    return graph(X, tf.call("y", "f0", "x"), functions=functions)


def make_cases(depth, width):
    """A Case whose last branch is another, and so on."""

    def case(name, x, k, level):
        names = ["leaf"] * (width - 1) + [f"f{level}" if level < depth else "leaf"]
        branches = {"list": {"func": [{"name": each} for each in names]}}
        sides = {"Tin": tf.types(FLOAT, tf.INT32), "Tout": tf.types(FLOAT)}
        return node(name, "Case", k, x, k, branches=branches, **sides)

    takes = (FLOAT, tf.INT32)
    functions = [tf.function("leaf", [], "a0", takes)] + [
        tf.function(f"f{i}", [case("c", "a0", "a1", i + 1)], "c:output:0", takes)
        for i in range(1, depth)
    ]
    k = placeholder("k", (), tf.INT32)
    return graph(X, k, case("y", "x", "k", 1), functions=functions)


def make_fed_cycle():
    """The signature feeds an Identity that reads itself, and a Switch tests it."""
    signature = {
        "inputs": [{"key": "p", "value": {"name": "p:0"}}],
        "outputs": [{"key": "y", "value": {"name": "m:0"}}],
    }
    nodes = [
        node("p", "Identity", "p", T={"type": BOOL}),
        constant("x", 1.0, dtype=FLOAT),
        floats("s", "Switch", "x", "p"),
        floats("m", "Merge", "s", "s:1", N=2),
    ]
    meta = {
        "graph_def": {"node": nodes},
        "signature_def": [{"key": "serving_default", "value": signature}],
    }
    model = tf.message("SavedModel", meta_graphs=[meta])
    return {"saved_model.pb": model.SerializeToString()}


def list_graphs():
    yield "depends on itself", graph(floats("a", "Exp", "b"), floats("b", "Exp", "a"))
    yield "depends on itself", graph(X, floats("a", "Add", "x", "a"))
    yield "'z', which nothing produces", graph(floats("y", "Exp", "z"))
    yield "two nodes are called 'x'", graph(X, X)
    yield "65 axes", graph(placeholder("x", [1] * 65), floats("y", "Exp", "x"))
    yield "2^48", graph(placeholder("x", [2**25] * 2), floats("y", "Exp", "x"))
    yield "2^48", graph(constant("c", [], [2**62, 2**62, 0]))
    rising = [floats(f"x{i + 1}", "Pack", f"x{i}", N=1) for i in range(70)]
    yield "'x63' would give 65 axes", graph(placeholder("x0"), *rising)
    yield None, graph(constant("mask", [True], [2**31], BOOL))
    yield "over 256 MiB", graph(constant("mask", [True, False], [2**31], BOOL))

    f, g = (tf.function("f", [floats("y", op, "a0")], "y:y:0") for op in ("Exp", "Neg"))
    yield "two functions are called 'f'", graph(X, functions=[f, g])
    yield None, graph(X, tf.call("y", "f", "x"), functions=[f, f])
    twice = tf.function("f", [], "a0", (FLOAT, FLOAT))
    twice["signature"]["input_arg"][1]["name"] = "a0"
    calling = tf.call("y", "f", "x", "x", takes=(FLOAT, FLOAT))
    yield "arguments are called 'a0'", graph(X, calling, functions=[twice])
    doubling = make_calls(40, lambda i: [i + 1] * 2 if i < 39 else [])
    yield "limit of 4000000 nodes", doubling
    yield None, make_calls(2, lambda i: [1 - i])
    yield "limit of 256 levels", make_cases(3, 100)

    # An op's name says nothing of the inputs of a function or a template.
    impostor = tf.function("Switch", [], "a0")
    yield "has an op's name", graph(X, node("y", "Switch", "x"), functions=[impostor])
    for op in ("Switch", "Merge", "Exit"):
        odd = node("y", op, T=TEMPLATE)
        yield None, graph(X, P, odd, floats("s", "Switch", "x", "p"))
    yield None, graph(node("c", "Const", dtype=TEMPLATE), node("y", "Unknown", "^c"))
    yield None, make_fed_cycle()
    sizes = constant("sizes", [], [4, 0])
    yield None, graph(X, sizes, floats("y", "Conv2DBackpropInput", "sizes", "x", "x"))

    for cause, stray in STRAYS.items():
        for name in ("graph.pb", "graph.pbtxt", "saved_model.pb"):
            yield cause, {name: stray}
        yield cause, make_saved_model() | {"index": stray}
        yield cause, make_saved_model() | {"data": stray}


def make_nest(depth):
    g = pt2.Graph()
    outputs = g.call("exp", {"self": T()})
    for _ in range(depth):
        inner, g = g.nest(outputs), pt2.Graph()
        arguments = {"on": False, "f": inner, "x": T()}
        outputs = g.call("torch.ops.higher_order.wrap_with_set_grad_enabled", arguments)
    return g.finish(outputs)


def edit_inputs(seed, change):
    change(seed[pt2.PROGRAM]["graph_module"]["graph"]["nodes"][0]["inputs"])
    return seed


def list_programs():
    yield "65 axes", pt2.make_call("exp", {"self": T([1] * 65)})
    yield "2^48", pt2.make_call("exp", {"self": T([2**62, 2**62, 0])})
    yield "limit of 30 levels", make_nest(31)
    yield None, make_nest(30)
    axis = pt2.Ref(as_int=1e300)
    yield "an integer is expected", pt2.make_call("sum", {"self": T(), "dim": axis})
    own = pt2.Ref(as_tensor={"name": "v0"})
    yield "'v0', which nothing before it defines", pt2.make_call("exp", {"self": own})
    empty = pt2.make_call("eq", {"self": T(), "other": []}, [T(dtype=pt2.BOOL)])
    yield None, edit_inputs(empty, lambda inputs: inputs[1].update(name="self"))
    yield from STRAYS.items()


def make_array(shape):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}"
    return b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header.encode()


def list_arrays():
    sound = npz.save(npz.np.zeros((2, 4), "f4"))
    yield "two arrays are called 'x'", {"x.npy": sound, "x": sound}
    yield "65 axes", {"x.npy": make_array((1,) * 65) + bytes(4)}
    yield "2^48", {"x.npy": make_array((2**62, 2**62, 0))}
    yield "limit of 1 MiB", {"x.npy": b"\x93NUMPY\2\0\xff\xff\xff\xff"}
    for cause, stray in STRAYS.items():
        yield from ((cause, stray), (cause, {"x.npy": stray}))


def list_policies():
    yield "nested too deeply", b"[" * 10000
    yield "given twice", b'{"deny": [], "deny": []}'
    yield from STRAYS.items()


def list_plans():
    twice, deep = plan.make_matmul(), plan.make_matmul()
    twice["plan.json"]["inputs"][1]["name"] = "v0"
    yield "two inputs are called 'v0'", twice
    deep["plan.json"]["outputs"][0]["dims"] = [1] * 65
    yield "65 axes", deep
    yield "not an amp-opt plan", {"plan.json": "[" * 8000 + "]" * 8000}
    for cause, stray in STRAYS.items():
        yield cause, plan.make_kernel() | {"plan.json": stray}
        yield cause, plan.make_kernel() | {"kernels.ptx": stray}
        stored = plan.make_kernel() | {"weights.data": stray}
        del stored["weights.json"]
        yield cause, stored


CASES = {
    "tensorflow": list_graphs,
    "torch": list_programs,
    "npz": list_arrays,
    "policy": list_policies,
    "plan": list_plans,
}


def list_inputs(reader):
    return [seed for _, seed in CASES.get(reader, list)()]
