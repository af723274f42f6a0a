"""What models ordinarily do, judged against eager PyTorch in f32."""

import functools

import pytest
import torch
from amp_opt.torch import reports
from judging import (
    F16,
    F32,
    Net,
    Watch,
    assert_agrees,
    contraction_types,
    convert,
    matmul_types,
    run,
    watch,
)
from torch import nn
from torch.nn import functional as F
from torch.utils import checkpoint

from bench.training.measure import Way, relative_error, saved_bytes

X = torch.randn(8, 16, generator=torch.Generator().manual_seed(0))


@pytest.fixture(autouse=True)
def all_is_converted(said, caplog):
    yield
    lines = [record.getMessage() for record in caplog.get_records("call")]
    assert not [line for line in lines if "unconverted" in line]


@pytest.mark.parametrize(("dtype", "tolerance"), [("f16", 5e-3), ("bf16", 4e-2)])
def test_both_types(dtype, tolerance):
    plain = Net()
    assert_agrees(convert(plain, dtype=dtype), plain, X, tolerance=tolerance)
    assert contraction_types() == {dtype}


def test_batch_norm_keeps_its_buffers_in_f32():
    plain = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.Conv2d(8, 4, 1))
    model, images = convert(plain), torch.randn(4, 3, 6, 6) + 1
    for training in (True, True, False):
        assert_agrees(model.train(training), plain.train(training), images)
    for name, expected in plain[1].named_buffers():
        torch.testing.assert_close(getattr(model[1], name), expected, atol=1e-3, rtol=0)


def test_graph_breaks():
    def body(self, x):
        x = self.a(x).tanh()
        return self.b(x) if x.sum().item() < 1e6 else self.c(x)

    plain = Net(body)
    model = convert(plain)
    assert_agrees(model, plain, X)
    assert len(reports()) > 1 and set(matmul_types(model, X)) == {F16}


def test_dynamic_shapes_compile_once(backend):
    def body(self, x):
        y = F.layer_norm(self.a(x), (16,)).transpose(0, 1).reshape(x.shape[1], -1)
        return self.b(y.softmax(-1).view(-1, 16) * x.shape[0]).mean(0)

    plain = Net(body)
    model = convert(plain, backend, dynamic=True)
    for sizes in ((3, 5), (7, 2), (4, 9)):
        assert_agrees(model, plain, torch.randn(*sizes, 16))
    assert len(reports()) == 1


def test_sizes_that_depend_on_data(backend):
    plain = Net(lambda self, x: self.b(self.a(x)[x[:, 0] > 0].tanh()).sum(0))
    model = convert(plain, backend, fullgraph=True)
    for x in (X, -X):
        assert_agrees(model, plain, x)
    assert len(reports()) == 1


class Reversed(torch.autograd.Function):
    """A matmul whose gradient is not the true one."""

    @staticmethod
    def forward(ctx, x, weight):
        ctx.save_for_backward(x, weight)
        return x @ weight

    @staticmethod
    def backward(ctx, gradient):
        x, weight = ctx.saved_tensors
        return -3 * gradient @ weight.T, x.T @ gradient


def test_an_autograd_function_keeps_its_gradient_and_is_converted():
    plain = Net(lambda self, x: Reversed.apply(self.a(x), self.b.weight))
    model = convert(plain, fullgraph=True)
    assert_agrees(model, plain, X)
    assert set(matmul_types(model, X)) == {F16}


class Mish(torch.autograd.Function):
    """Saves memory by computing its parts again in the backward pass."""

    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * F.softplus(x).tanh()

    @staticmethod
    def backward(ctx, gradient):
        (x,) = ctx.saved_tensors
        part = F.softplus(x).tanh()
        return gradient * part + gradient * x * x.sigmoid() * (1 - part * part)


def test_an_autograd_function_saves_only_what_it_asks_to():
    plain, x = Net(lambda self, x: self.b(Mish.apply(self.a(x)))), torch.randn(256, 16)
    model = convert(plain)
    assert_agrees(model, plain, x)
    assert saved_bytes(model, (x,), Way("eager")) < 3.5 * x.half().nbytes


def block(self, x):
    return self.c(F.gelu(self.b(F.gelu(x))))


def test_a_checkpoint_still_recomputes(backend):
    def body(self, x):
        return checkpoint.checkpoint(block, self, self.a(x), use_reentrant=False)

    plain, x = Net(body), torch.randn(256, 16)
    model = convert(plain, backend, fullgraph=True)
    assert_agrees(model, plain, x)
    # The input and the block's own input, in f16, and the weights.
    assert saved_bytes(model, (x,), Way(backend)) < 2.5 * x.half().nbytes
    assert matmul_types(model, x) == [F16] * (3 + 1 + 5)


def test_a_checkpoint_with_side_effects(backend):
    def noting(self, x):
        self.calls += 1
        self.extra = self.b(x)
        return self.c(self.extra.tanh())

    def body(self, x):
        y = checkpoint.checkpoint(noting, self, self.a(x), use_reentrant=False)
        return y + self.extra

    plain = Net(body)
    plain.calls = 0
    model = convert(plain, backend)
    assert_agrees(model, plain, X)
    assert model.calls == 1 and set(matmul_types(model, X)) == {F16}


def test_a_selective_checkpoint_keeps_what_it_is_told_to():
    contexts = functools.partial(
        checkpoint.create_selective_checkpoint_contexts, [torch.ops.aten.addmm.default]
    )
    plain = Net(
        lambda self, x: checkpoint.checkpoint(
            block, self, self.a(x), use_reentrant=False, context_fn=contexts
        )
    )
    model = convert(plain, fullgraph=True)
    assert_agrees(model, plain, X)
    ran = watch(model, X)
    assert len(ran.types("addmm")) == 3 and len(ran.types("gelu")) == 4


def test_eager_recomputes_no_arithmetic_by_itself():
    model = convert(Net(lambda self, x: self.b((self.a(x).sin() * 2).cos().exp())))
    assert len(watch(model, X).types("sin", "cos", "exp")) == 3 + 2


def test_an_inner_no_grad_stops_the_gradient():
    def body(self, x):
        with torch.no_grad():
            target = self.a(x)
        return self.b(x) * target

    plain = Net(body)
    model = convert(plain)
    assert_agrees(model, plain, X)
    assert model.a.weight.grad is None


@pytest.mark.parametrize(
    ("mode", "backend"),
    [
        (torch.no_grad, "eager"),
        (torch.inference_mode, "eager"),
        (torch.no_grad, "inductor"),
    ],
)
def test_inference(mode, backend, said):
    plain = Net()
    model = convert(plain, backend)
    with mode():
        assert 1e-5 < relative_error([model(X)], [plain(X)]) < 5e-3
    assert contraction_types() == {"f16"} and not said("GradScaler")


def test_inputs_and_buffers_are_written_in_their_own_type():
    def body(self, x, total):
        x[:, 0] = 1
        y = self.a(x)
        total += y.detach()
        return self.b(y + total)

    plain = Net(body)
    found, expected = ([X.clone(), torch.full((8, 16), 100.0)] for _ in range(2))
    convert(plain)(*found).sum().backward()
    plain(*expected)
    assert torch.equal(found[0], expected[0])
    # At 100, f16 would be out by up to 0.03.
    torch.testing.assert_close(found[1], expected[1], atol=5e-3, rtol=0)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("gradients", [False, True])
def test_outputs_that_alias_still_do(dynamic, gradients):
    def body(self, x):
        y = self.a(x)
        return y[1:, 2:5], y.t()[3], x[2:, 1], self.b(y)

    plain = Net(body)
    with torch.set_grad_enabled(gradients):
        found, expected = convert(plain, dynamic=dynamic)(X), plain(X)
    for a, b in zip(found, expected, strict=True):
        torch.testing.assert_close(a, b, atol=5e-3, rtol=0, check_stride=True)
    memory = [each.untyped_storage().data_ptr() for each in (*found, X)]
    assert memory[0] == memory[1] and memory[2] == memory[4]
    assert contraction_types() == {"f16"}


def test_outputs_that_did_not_alias_still_do_not():
    def body(self, x):
        with torch.autocast("cpu", F16):
            y = self.a(x)
        return y, y.float(), y.float(), x.half().float()

    with torch.no_grad():
        found = convert(Net(body))(X)
    assert len({each.data_ptr() for each in (*found, X)}) == 5


def test_a_cast_that_changes_nothing_gives_the_parameter_itself():
    def body(self, x):
        self.a.bias = self.a.bias.to(x.dtype)
        return self.b(self.a(x))

    plain = Net(body)
    model = convert(plain)
    bias = model.a.bias
    assert_agrees(model, plain, X)
    assert model.a.bias is bias


def test_as_strided_reads_the_same_elements(backend):
    plain = Net(lambda self, x: self.a(x)[2:, 3:].as_strided((4, 16), (17, 1)).exp())
    assert_agrees(convert(plain, backend), plain, X)


def test_dropout_uses_one_mask_forward_and_backward(backend):
    model = convert(Net(lambda self, x: F.dropout(self.a(x), 0.5)), backend)
    x = torch.randn(256, 16)
    y = model(x)
    y.sum().backward()
    kept = y != 0
    assert 0.45 < kept.float().mean() < 0.55 and not torch.equal(model(x) != 0, kept)
    assert relative_error([y], [2 * kept * model.a(x)]) < 5e-3
    assert relative_error([model.a.bias.grad], [2.0 * kept.sum(0)]) < 5e-3


def test_tensor_constants_and_several_results(backend):
    def body(self, x):
        first, second = self.a(x).chunk(2, -1)
        values = torch.cat([first, second * torch.tensor([1.0, 2] * 4)], -1)
        return self.b(values).max(-1).values + sum(torch.var_mean(values, -1))

    plain = Net(body)
    assert_agrees(convert(plain, backend), plain, X)


def test_a_norms_decomposition_gives_the_types_of_its_kernel():
    layers = nn.Conv2d(4, 8, 1), nn.GroupNorm(2, 8), nn.Conv2d(8, 4, 1, bias=False)
    plain = nn.Sequential(*layers)
    assert_agrees(convert(plain, "inductor"), plain, torch.randn(2, 4, 3, 3))


def test_cond_keeps_its_types_and_the_summary_says_so(backend, said):
    def body(self, x):
        y = torch.cond(x.sum() > 0, lambda y: F.silu(self.b(y)), F.gelu, (self.a(x),))
        return self.c(y)

    plain = Net(body)
    model = convert(plain, backend, fullgraph=True)
    for x in (X, -X):
        assert_agrees(model, plain, x)
    assert said("what is inside cond keeps its types")


@pytest.mark.parametrize("outer", [torch.float16, torch.bfloat16])
def test_under_the_users_own_autocast(outer, said):
    plain = Net()
    model = convert(plain)
    with torch.autocast("cpu", outer):
        y = model(X)
        assert y.dtype == plain(X).dtype
    assert relative_error([y], [plain(X)]) < 1e-2
    with Watch() as ran:
        y.float().sum().backward()
    assert set(ran.types("mm")) == {F16} and model.a.weight.grad.dtype == F32
    assert not said("repaired")


def test_a_custom_op_keeps_its_types():
    @torch.library.custom_op("amp_opt_test::linear", mutates_args=())
    def linear(x: torch.Tensor, table: torch.Tensor) -> torch.Tensor:
        assert (x.dtype, table.dtype) == (F32, F16)
        return x * table

    linear.register_fake(lambda x, table: torch.empty_like(x))
    linear.register_autograd(lambda ctx, gradient: (gradient * 2, None))
    table = torch.full((16,), 2, dtype=F16)
    call = torch.ops.amp_opt_test.linear
    plain = Net(lambda self, x: self.b(call(self.a(x), table)))
    assert_agrees(convert(plain), plain, X)


def test_the_gradient_of_an_input():
    plain, found, expected = (
        Net(),
        X.clone().requires_grad_(),
        X.clone().requires_grad_(),
    )
    run(convert(plain), found), run(plain, expected)
    assert 1e-5 < relative_error([found.grad], [expected.grad]) < 5e-3
