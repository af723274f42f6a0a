"""A saved plan for each kind of step."""

import math


class Plan:
    """Each view has a buffer of its own."""

    def __init__(self):
        self.buffers, self.inputs, self.outputs = [], [], []
        self.weights, self.size = {}, 0

    def view(self, role, dims, strides=None):
        number, size = len(self.buffers), 4 * math.prod(dims)
        self.buffers.append(
            {"size": size, "offset": 1024 * number, "constant": role is None}
        )
        if role is None:
            span = [self.size, self.size + size]
            entry = {"dtype": "U8", "shape": [size], "data_offsets": span}
            self.weights[f"buffer.{number}"] = entry
            self.size += size
        common = {"buffer": number, "type": "f32", "dims": dims}
        if role is not None:
            role.append(common | {"name": f"v{number}"})
        packed = [math.prod(dims[axis + 1 :]) for axis in range(len(dims))]
        return common | {"offset": 0, "strides": strides or packed}

    def image(self, role, n, c, h, w):
        return self.view(role, [n, c, h, w], [c * h * w, 1, w * c, c])

    def finish(self, kind, **step):
        return {
            "plan.json": {
                "format": "amp-plan",
                "version": 1,
                "sm": 80,
                "exact": False,
                "tf32": True,
                "arena_size": 1024 * len(self.buffers),
                "buffers": self.buffers,
                "inputs": self.inputs,
                "outputs": self.outputs,
                "steps": [step | {"name": "step", "kind": kind}],
            },
            "kernels.ptx": ".version 8.0",
            "weights.json": self.weights,
            "weights.data": bytes(self.size),
        }


def make_matmul():
    p = Plan()
    return p.finish(
        "matmul",
        lhs=p.view(p.inputs, [2, 2, 3], [6, 1, 2]),
        rhs=p.view(None, [2, 3, 4]),
        out=p.view(p.outputs, [2, 2, 4]),
        bias=p.view(None, [4]),
        residual=p.view(p.inputs, [2, 2, 4]),
        activation="relu",
        alpha=0.5,
        beta="-inf",
    )


def make_convolution():
    p = Plan()
    return p.finish(
        "conv",
        input=p.image(p.inputs, 1, 4, 3, 3),
        filter=p.image(None, 2, 2, 2, 2),
        out=p.image(p.outputs, 1, 2, 2, 1),
        bias=p.view(None, [2]),
        residual=p.image(p.inputs, 1, 2, 2, 1),
        activation="gelu_tanh",
        strides=[2, 1],
        dilations=[1, 2],
        pads_before=[1, 0],
        pads_after=[0, 0],
        groups=2,
    )


def make_attention():
    p = Plan()
    return p.finish(
        "attention",
        query=p.view(p.inputs, [2, 2, 3, 4], [24, 4, 8, 1]),
        key=p.view(p.inputs, [2, 2, 2, 4]),
        value=p.view(None, [2, 2, 2, 3]),
        out=p.view(p.outputs, [2, 2, 3, 3]),
        bias=p.view(p.inputs, [2, 2, 3, 2], [2, 0, 0, 1]),
        scale=0.5,
        bytes=496,
        flops=336,
    )


def make_kernel():
    p = Plan()
    extent = {"byte_offset": 0, "byte_size": 16, "alignment": 16}
    arguments = [
        extent | {"buffer": p.view(role, [4])["buffer"], "writes": role is p.outputs}
        for role in (p.inputs, None, p.outputs)
    ]
    launch = {"grid": [1, 1, 1], "block": [32, 1, 1]}
    return p.finish("kernel", symbol="k", arguments=arguments, scalars=[4], **launch)


def make_chain():
    """The product reads one half of what the kernel wrote, and writes the other."""
    seed = make_kernel()
    half = {"buffer": 2, "type": "f32", "dims": [1, 2, 1], "strides": [0, 2, 1]}
    one = {"buffer": 1, "type": "f32", "dims": [1, 1, 1], "strides": [1, 1, 1]}
    views = {"lhs": half | {"offset": 0}, "out": half | {"offset": 1}}
    views |= {"rhs": one | {"offset": 0}, "bias": None, "residual": None}
    seed["plan.json"]["steps"].append(make_matmul()["plan.json"]["steps"][0] | views)
    return seed


def list_seeds():
    makers = make_matmul, make_convolution, make_attention, make_kernel, make_chain
    return [make() for make in makers]
