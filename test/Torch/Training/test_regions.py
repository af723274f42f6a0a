"""What the user asks to have in f32 stays so, forward and backward."""

import pytest
import torch
from judging import (
    F16,
    F32,
    Net,
    assert_agrees,
    compile_bare,
    convert,
    matmul_types,
    needs_newest,
    ops,
)
from torch.utils.checkpoint import checkpoint

X = torch.randn(8, 16, generator=torch.Generator().manual_seed(0))
# Of the layers a, b and c forward, then c, b and a backward.
ONLY_B_WIDE = [F16, F32, F16, F16, F16, F32, F32, F16]


def off():
    return torch.autocast("cpu", enabled=False)


def after_a_break(layer, x):
    torch._dynamo.graph_break()
    return layer(x)


def in_a_block(self, x):
    with off():
        return self.b(x)


def in_a_block_for_another_device(self, x):
    with torch.autocast("cuda", enabled=False):
        return self.b(x)


def in_a_block_with_a_break(self, x):
    with off():
        torch._dynamo.graph_break()
        return self.b(x)


def in_a_block_whose_callee_breaks(self, x):
    with off():
        return after_a_break(self.b, x)


def in_a_float_call(self, x):
    return self.b(x.float())


def in_a_to_call(self, x):
    return self.b(x.to(torch.float32))


def in_a_float_call_before_a_break(self, x):
    return after_a_break(self.b, x.float())


@pytest.mark.parametrize(
    "middle",
    [
        in_a_block,
        in_a_block_for_another_device,
        in_a_block_with_a_break,
        in_a_block_whose_callee_breaks,
        in_a_float_call,
        in_a_to_call,
        in_a_float_call_before_a_break,
    ],
)
def test_only_the_region_stays_f32(middle):
    plain = Net(lambda self, x: self.c(middle(self, self.a(x).tanh())))
    model = convert(plain)
    assert_agrees(model, plain, X)
    assert matmul_types(model, X) == ONLY_B_WIDE


def test_inductor_keeps_the_region():
    plain = Net(lambda self, x: self.c(in_a_block(self, self.a(x).tanh())))
    assert sorted(matmul_types(convert(plain, "inductor"), X), key=str) == sorted(
        ONLY_B_WIDE, key=str
    )


def test_a_checkpoint_inside_a_block():
    def body(self, x):
        with off():
            x = checkpoint(self.a, x, use_reentrant=False)
        return self.b(x)

    assert matmul_types(convert(Net(body)), X) == [F32, F16, F16, F16, F32]


def test_autocast_turned_on_again_inside_a_block():
    def body(self, x):
        with off():
            x = self.a(x)
            with torch.autocast("cpu", F16):
                return self.b(x)

    assert matmul_types(convert(Net(body)), X) == [F32, F16, F16, F16, F32]


def test_a_move_between_devices_is_no_region():
    model = convert(Net(lambda self, x: self.b(self.a(x).to(x.device))))
    assert set(matmul_types(model, X)) == {F16}


def test_a_graph_is_not_reused_across_the_edge_of_a_block():
    def body(self, x):
        x = after_a_break(self.a, x)
        with off():
            return after_a_break(self.b, x.tanh() * 2)

    model = compile_bare(Net(body))
    x = X.clone().requires_grad_()
    assert matmul_types(model, x) == [F16, F32, F32, F32, F16, F16]


def test_a_block_as_a_decorator():
    wide = off()(after_a_break)
    model = compile_bare(Net(lambda self, x: self.c(wide(self.b, self.a(x).tanh()))))
    assert matmul_types(model, X) == ONLY_B_WIDE


@pytest.mark.parametrize("make", [convert, compile_bare])
def test_a_block_around_the_whole_model_is_no_region(make):
    with off():
        assert set(matmul_types(make(Net()), X)) == {F16}


@pytest.mark.parametrize("reentrant", [False, True])
def test_nor_is_the_block_in_which_a_checkpoint_recomputes(reentrant):
    model, x = convert(Net()), X.clone().requires_grad_()
    checkpoint(model, x, use_reentrant=reentrant).sum().backward()
    assert all(op.type == "f16" for op in ops() if op.flops) and ops()


@pytest.mark.parametrize(
    ("decorate", "expected"),
    [
        (torch.amp.custom_fwd(device_type="cpu"), [F16] * 8),
        (torch.amp.custom_fwd(device_type="cpu", cast_inputs=F32), ONLY_B_WIDE),
        pytest.param(off(), ONLY_B_WIDE, marks=needs_newest),
    ],
    ids=["custom_fwd", "cast_inputs", "a block"],
)
def test_an_autograd_functions_backward_follows_its_forward(decorate, expected):
    class Product(torch.autograd.Function):
        @staticmethod
        @decorate
        def forward(ctx, x, weight):
            ctx.save_for_backward(x, weight)
            return x @ weight

        @staticmethod
        def backward(ctx, gradient):
            x, weight = ctx.saved_tensors
            return gradient @ weight.T, x.T @ gradient

    if not isinstance(decorate, torch.autocast):
        backward = torch.amp.custom_bwd(Product.backward, device_type="cpu")
        Product.backward = staticmethod(backward)
    plain = Net(lambda self, x: self.c(Product.apply(self.a(x).tanh(), self.b.weight)))
    model = convert(plain, fullgraph=True)
    assert_agrees(model, plain, X)
    assert matmul_types(model, X) == expected
