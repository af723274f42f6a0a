"""Programs in the form that torch.export.save gives them.

A seed only has to reach a lowering, so its sizes need not agree.
"""

import math
from dataclasses import dataclass

PROGRAM, INDEX = "models/model.json", "data/weights/model_weights_config.json"
F32, F16, I64, BOOL = 7, 6, 5, 12


@dataclass
class T:
    """An input to add. A size that is text is dynamic."""

    sizes: tuple = (2, 4)
    dtype: int = F32


class Ref(dict):
    """An argument, as the file spells it."""


def describe(sizes, dtype=F32):
    known = [2 if isinstance(size, str) else size for size in sizes]
    return {
        "dtype": dtype,
        "sizes": [
            {"as_expr": {"expr_str": f"Symbol('{size}')"}}
            if isinstance(size, str)
            else {"as_int": size}
            for size in sizes
        ],
        "strides": [{"as_int": math.prod(known[i + 1 :])} for i in range(len(sizes))],
        "storage_offset": {"as_int": 0},
        "device": {"type": "cpu"},
    }


class Graph:
    def __init__(self):
        self.inputs, self.nodes, self.values, self.numbers = [], [], {}, {}

    def define(self, tensor):
        name = f"v{len(self.values) + len(self.numbers)}"
        if isinstance(tensor, str):
            self.numbers[name] = {"as_expr": {"expr_str": "Symbol('n')"}}
            return Ref({f"as_sym_{tensor}": {"as_name": name}})
        self.values[name] = describe(tensor.sizes, tensor.dtype)
        return Ref(as_tensor={"name": name})

    def add_input(self, tensor):
        self.inputs.append(self.define(tensor))
        return self.inputs[-1]

    def spell(self, value):
        if isinstance(value, T):
            return self.add_input(value)
        if isinstance(value, list):
            items = [self.spell(item) for item in value]
            kinds = {next(iter(item)) for item in items}
            if len(kinds) > 1:
                is_tensors = "as_tensor" in kinds
                return {"as_optional_tensors" if is_tensors else "as_sym_ints": items}
            kind = kinds.pop() if kinds else "as_int"
            return {kind + "s": [item[kind] for item in items]}
        kinds = {bool: "bool", int: "int", float: "float", str: "string"}
        if type(value) in kinds:
            return {f"as_{kinds[type(value)]}": value}
        return {"as_none": True} if value is None else value

    def call(self, op, arguments, results=None, **metadata):
        """Add a node, and return its outputs. A bare name is ATen's."""
        if not op.startswith(("_operator.", "math.", "torch.")):
            op = f"torch.ops.aten.{op}" + ("" if "." in op else ".default")
        inputs = [{"name": k, "arg": self.spell(v)} for k, v in arguments.items()]
        outputs = [self.define(result) for result in results or [T()]]
        self.nodes.append(
            {"target": op, "inputs": inputs, "outputs": outputs, "metadata": metadata}
        )
        return outputs

    def to_json(self, outputs):
        return {
            "inputs": self.inputs,
            "nodes": self.nodes,
            "outputs": outputs,
            "tensor_values": self.values,
            "sym_int_values": self.numbers,
        }

    def nest(self, outputs):
        return Ref(as_graph={"name": "inner", "graph": self.to_json(outputs)})

    def finish(self, outputs, specs=()):
        signature = {"input_specs": list(specs), "output_specs": []}
        module = {"graph": self.to_json(outputs), "signature": signature}
        return {PROGRAM: {"schema_version": {"major": 8}, "graph_module": module}}


def make_branch(op):
    g = Graph()
    return g.nest(g.call(op, {"self": T()}))


def make_control_flow():
    g = Graph()
    x, higher = g.add_input(T()), "torch.ops.higher_order."
    arms = {"a": make_branch("sin"), "b": make_branch("relu_")}
    [x] = g.call(higher + "cond", {"pred": T((), BOOL)} | arms | {"c": [x]})
    [x] = g.call(
        higher + "wrap_with_set_grad_enabled",
        {"on": False, "f": make_branch("cos"), "x": x},
    )
    for is_on in (False, True):
        autocast = {"device": "cpu", "dtype": F16, "on": is_on}
        [x] = g.call(
            higher + "wrap_with_autocast", autocast | {"f": make_branch("exp_"), "x": x}
        )
    return g.finish([x])


def make_writes(view, **arguments):
    g = Graph()
    [x] = g.call("relu", {"self": T()})
    [part] = g.call(view, {"self": x} | arguments)
    g.call("add_.Tensor", {"self": part, "other": 1.0})
    [low] = g.call("_to_copy", {"self": x, "dtype": F16}, [T(dtype=F16)])
    [wide] = g.call(
        "to.dtype",
        {"self": low},
        torch_fn="float_1;method_descriptor.float",
        nn_module_stack="L__self__,,Net;L__self__a,a,Linear",
        stack_trace='File "net.py", line 3, in forward\n    x.float()',
    )
    g.call("torch.ops.own.update.default", {"x": wide})
    return g.finish([x, wide])


def make_sizes():
    g = Graph()
    x, given = g.add_input(T(("n", 4))), g.add_input("int")
    [n] = g.call("sym_size.int", {"self": x, "dim": 0}, ["int"])
    for op in ("mul", "mod", "floordiv", "neg"):
        [n] = g.call(f"_operator.{op}", {"a": n, "b": given}, ["int"])
    [fits] = g.call("_operator.ge", {"a": n, "b": 0}, ["bool"])
    [n] = g.call("torch.sym_ite", {"a": fits, "b": n, "c": 1}, ["int"])
    [root] = g.call("torch._sym_sqrt", {"a": n}, ["float"])
    [n] = g.call("math.ceil", {"a": root}, ["int"])
    return g.finish(g.call("view", {"self": x, "size": [n, -1]}))


def make_stored(is_live=False):
    """Two weights that share a file, one of them transposed."""
    g = Graph()
    outputs = g.call("linear", {"input": T(), "weight": T((4, 4)), "bias": T((4,))})
    specs, config = [], {}
    for name, kind, sizes in (("v1", "parameter", (4, 4)), ("v2", "buffer", (4,))):
        specs.append({kind: {"arg": {"name": name}, f"{kind}_name": name}})
        config[name] = {"path_name": "w", "tensor_meta": describe(sizes)}
    config["v1"]["tensor_meta"]["strides"].reverse()
    seed = g.finish(outputs, specs)
    if is_live:
        seed[PROGRAM]["amp_inputs"] = {"v0": {"role": "input", "example": [1, "NaN"]}}
    seed |= {INDEX: {"config": config}, "data/weights/w": bytes(64)}
    return seed | {"byteorder": "little", "extra/amp.policy": "{}"}


def make_call(op, arguments, results=None):
    g = Graph()
    return g.finish(g.call(op, arguments, results))
