"""Attention has low operands when PyTorch picks its kernel, unless it must stay f32."""

import pytest
import torch
from amp_opt.torch import _calls, _conversion
from judging import (
    BF16,
    F16,
    F32,
    Net,
    assert_agrees,
    compile_bare,
    contraction_types,
    convert,
    watch,
)
from torch import nn
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode
from torch.utils.checkpoint import checkpoint

X = torch.randn(2, 2, 8, 16, generator=torch.Generator().manual_seed(0))
KERNEL = "_scaled_dot_product_flash_attention_for_cpu"


@pytest.fixture
def chosen_for(monkeypatch):
    """Lists the type of the query each time that a joint graph's kernel is chosen."""
    types, convert = [], _conversion.Conversion.convert

    def note(self, graph, table):
        kernel = getattr(torch.ops.aten, KERNEL).default
        nodes = graph.find_nodes(op="call_function", target=kernel)
        types.append([node.args[0].meta["val"].dtype for node in nodes])
        convert(self, graph, table)

    monkeypatch.setattr(_conversion.Conversion, "convert", note)
    return types


def attend(self, x, mask=None, **keywords):
    query, key, value = self.a(x), self.b(x), self.c(x)
    return F.scaled_dot_product_attention(query, key, value, mask, **keywords)


class InFunction(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return F.scaled_dot_product_attention(query=x, key=x, value=x)

    @staticmethod
    def backward(ctx, gradient):
        return gradient


class SelfAttention(nn.MultiheadAttention):
    def forward(self, x):
        return super().forward(x[0], x[0], x[0], need_weights=False)[0]


MODELS = {
    "plain": lambda: Net(attend),
    "causal": lambda: Net(lambda self, x: attend(self, x, is_causal=True)),
    "boolean mask": lambda: Net(
        lambda self, x: attend(self, x, torch.ones(8, 8, dtype=torch.bool).tril())
    ),
    "learned bias": lambda: Net(lambda self, x: attend(self, x, x[..., :8])),
    "module": lambda: SelfAttention(16, 2, batch_first=True),
    "checkpoint": lambda: Net(
        lambda self, x: checkpoint(attend, self, x, use_reentrant=False)
    ),
    "function": lambda: Net(lambda self, x: InFunction.apply(self.a(x))),
}


@pytest.mark.parametrize("name", MODELS)
def test_the_kernel_is_chosen_for_low_operands(name, chosen_for):
    plain = MODELS[name]()
    model = convert(plain, fullgraph=True)
    assert_agrees(model, plain, X)
    assert chosen_for == [[F16]]
    assert set(watch(model, X).types(KERNEL, f"{KERNEL}_backward")) == {F16}


def test_not_where_autocast_is_off(chosen_for):
    def body(self, x):
        with torch.autocast("cpu", enabled=False):
            return attend(self, x)

    assert watch(convert(Net(body)), X).types(KERNEL) == [F32]
    assert chosen_for == [[F32]]


def test_the_result_has_the_type_that_the_users_autocast_gives(chosen_for):
    with torch.autocast("cpu", BF16):
        assert convert(Net(attend))(X).dtype == BF16
    assert chosen_for == [[F16]]


def test_a_huge_mask_is_not_rounded():
    mask = torch.zeros(2, 1, 8, 8)
    mask[0, :, :, 5:] = -1e9
    # Rounded to f16 this is -inf throughout, and the rows would be zeros.
    mask[1] = -70000
    plain = Net(attend)
    assert_agrees(convert(plain), plain, X, mask, tolerance=1e-2)


def test_with_dropout_the_cpu_has_no_fused_kernel():
    plain = Net(lambda self, x: attend(self, x, dropout_p=1e-9))
    model = convert(plain)
    assert_agrees(model, plain, X)
    assert set(watch(model, X).types("bmm")) == {F16}


def test_the_fused_encoder_layer_is_avoided_or_warned_of(said):
    layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True).eval()
    with torch.no_grad():
        convert(layer)(X[0])
        assert contraction_types() == {"f16"} and not said("one f32 op")
        compile_bare(layer)(X[0])
    assert said("one f32 op")


def test_a_kernel_without_an_f32_form_is_chosen_again(chosen_for, monkeypatch, backend):
    """The CPU's kernel stands in for CUDA's, which only a GPU can choose."""
    monkeypatch.setattr(_conversion, "_LOW_ONLY_ATTENTION", {KERNEL})
    plain = nn.Sequential(Net(attend), Net(attend))
    model = convert(plain, backend, deny="1/*attention*")
    assert_agrees(model, plain, X)
    assert chosen_for == [[F16, F16], [F16, F32]]
    assert watch(model, X).types(KERNEL) == [F16, F32]


@pytest.mark.parametrize(("device", "mask_type"), [("cpu", F32), ("cuda", F16)])
def test_only_cuda_gets_a_low_mask(device, mask_type):
    seen = []

    class Kernel(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if function is not F.scaled_dot_product_attention:
                return function(*args, **(kwargs or {}))
            seen.extend(each.dtype for each in args)
            return args[0]

    name = _calls.name_of(F.scaled_dot_product_attention)
    with FakeTensorMode(), Kernel():
        x = torch.empty(2, 2, 8, 8, device=device)
        assert _calls.low_attention(name, F16, x, x, x, attn_mask=x).dtype == F32
    assert seen == [F16, F16, F16, mask_type]
