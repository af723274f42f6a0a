"""Compares a converted model with eager PyTorch in f32, and watches what really ran."""

import copy

import amp_opt.torch
import pytest
import torch
from amp_opt._versions import PYTORCH, release
from torch import nn
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from bench.training.measure import relative_error

needs_newest = pytest.mark.skipif(
    release(torch.__version__) < release(PYTORCH.newest),
    reason="an older PyTorch lacks this, or its Dynamo cannot trace it",
)
F16, BF16, F32 = torch.float16, torch.bfloat16, torch.float32


class Net(nn.Module):
    """Three layers, which `body(self, *inputs)` puts together."""

    def __init__(self, body=None, width=16):
        super().__init__()
        self.a, self.b, self.c = (nn.Linear(width, width) for _ in range(3))
        self.body = body or (lambda self, x: self.c(self.b(self.a(x).tanh()).tanh()))

    def forward(self, *inputs):
        return self.body(self, *inputs)


def convert(model, backend="eager", **keywords):
    """Return a converted copy."""
    return amp_opt.torch.mixed_precision(
        copy.deepcopy(model), backend=backend, **keywords
    )


def compile_bare(model, **options):
    options = {"backend": "eager", **options}
    return torch.compile(copy.deepcopy(model), backend="amp_opt", options=options)


def run(model, *inputs):
    """Return the outputs, and the gradients of a fixed random sum of them."""
    model.zero_grad()
    outputs = pytree.tree_leaves(model(*pytree.tree_map(torch.clone, inputs)))
    random = torch.Generator().manual_seed(0)
    terms = [(y * torch.randn(y.shape, generator=random)).sum() for y in outputs]
    sum(terms).backward()
    return outputs, [p.grad for p in model.parameters() if p.grad is not None]


def assert_agrees(converted, plain, *inputs, tolerance=5e-3):
    """Require f32's results to within `tolerance`, but not f32's very digits."""
    found, expected = run(converted, *inputs), run(plain, *inputs)
    assert [y.dtype for y in found[0]] == [y.dtype for y in expected[0]]
    assert len(found[1]) == len(expected[1])
    assert relative_error(found[0], expected[0]) < tolerance
    assert 1e-5 < relative_error(found[1], expected[1]) < tolerance


def ops(kind=""):
    """Return the ops of every report, of those whose op's name holds `kind`."""
    reports = amp_opt.torch.reports().values()
    return [op for report in reports for op in report.ops if kind in op.op]


def contraction_types(prefix=""):
    return {op.type for op in ops() if op.flops and op.name.startswith(prefix)}


class Watch(TorchDispatchMode):
    """Lists each op that runs, with the type of its first float operand."""

    supports_higher_order_operators = True

    def __init__(self):
        super().__init__()
        self.ran = []

    @classmethod
    def ignore_compile_internals(cls):
        return True

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        floats = [a for a in args if torch.is_tensor(a) and a.is_floating_point()]
        self.ran.append((func.__name__.split(".")[0], floats and floats[0].dtype))
        return func(*args, **(kwargs or {}))

    def types(self, *names):
        return [dtype for name, dtype in self.ran if name in names]


def watch(model, *inputs):
    """Return what a step runs, forward and backward, once it has been compiled."""
    run(model, *inputs)
    with Watch() as watcher:
        run(model, *inputs)
    return watcher


def matmul_types(model, *inputs):
    return watch(model, *inputs).types("mm", "addmm", "bmm")
