"""Code that mixes float types, and raises in eager PyTorch."""

import copy
import inspect

import amp_opt.torch
import pytest
import torch
from judging import (
    F16,
    F32,
    Net,
    assert_agrees,
    compile_bare,
    contraction_types,
    convert,
    needs_newest,
)
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from bench.training.measure import relative_error

BINS = 8


class Head(nn.Module):
    """A distribution-focal-loss head, whose projection was left in f16."""

    def __init__(self):
        super().__init__()
        self.bins = nn.Conv2d(4, 4 * BINS, 1)
        self.register_buffer("project", torch.arange(BINS).half())

    def forward(self, features, tag=None):
        x = self.bins(features).permute(0, 2, 3, 1).reshape(-1, 4, BINS).softmax(-1)
        return F.linear(x, self.project[None]) * len(tag or "1")

    def train_step(self, batch):
        return F.mse_loss(self(batch["features"]), batch["boxes"])

    def step_by_forward(self, batch):
        return F.mse_loss(self.forward(batch["features"]), batch["boxes"])

    def step_by_parts(self, batch):
        x = self.bins(batch["features"]).permute(0, 2, 3, 1).reshape(-1, 4, BINS)
        return F.mse_loss(F.linear(x.softmax(-1), self.project[None]), batch["boxes"])


def make_batch():
    features = torch.randn(2, 4, 3, 3)
    boxes = (features.permute(0, 2, 3, 1).reshape(-1, 4, 1) + 3).clamp(0, BINS - 1)
    return {"features": features, "boxes": boxes}


def fit(model, loss_of, steps=40, optimizer=None):
    optimizer = optimizer or torch.optim.Adam(model.parameters(), 0.03)
    scaler = torch.amp.GradScaler("cpu", init_scale=1024)
    losses = []
    for _ in range(steps):
        optimizer.zero_grad()
        loss = loss_of(model)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        losses.append(loss.item())
    return losses


def test_the_head_raises_in_eager_pytorch():
    with pytest.raises(RuntimeError, match="Half"):
        Head().train_step(make_batch())


@pytest.mark.parametrize(
    ("method", "backend"),
    [
        ("train_step", "eager"),
        ("step_by_forward", "eager"),
        ("step_by_parts", "eager"),
        ("train_step", "inductor"),
    ],
)
def test_the_head_trains_through_any_method(method, backend, said):
    head, batch = Head(), make_batch()
    expected = fit(copy.deepcopy(head).float(), lambda m: m.train_step(batch))
    found = fit(convert(head, backend), lambda m: getattr(m, method)(batch))
    assert found[-1] < found[0] / 4
    assert found[-1] == pytest.approx(expected[-1], rel=0.02)
    assert "f16" in contraction_types()
    assert not said("unconverted")


def test_the_bare_backend_repairs_the_head_and_names_the_line(said):
    head = Head()
    model = compile_bare(head)
    for size in (2, 5):
        assert_agrees(model, copy.deepcopy(head).float(), torch.randn(size, 4, 3, 3))
    line = inspect.getsourcelines(Head.forward)[1] + 2
    assert said("repaired") == [
        f"amp_opt: {__file__}:{line}: repaired linear, which mixes f32 and f16"
    ]


def test_the_head_trains_past_the_recompile_limit(said):
    head, features = Head(), torch.randn(2, 4, 3, 3)
    model, plain = convert(head), head.float()
    with torch._dynamo.config.patch(recompile_limit=2):
        for tag in ("a", "bb", "ccc", "dddd"):
            for each in (model, plain):
                each.zero_grad()
                each(features, tag).square().sum().backward()
            assert (
                relative_error([model.bins.weight.grad], [plain.bins.weight.grad])
                < 5e-3
            )
    assert len(amp_opt.torch.reports()) == 2
    (warning,) = said("runs unconverted")
    assert "Head.forward" in warning and "recompile limit" in warning
    assert len(said("repaired")) == 1


def test_code_that_is_not_traced_is_repaired(said):
    @torch.compiler.disable
    def project(x, weight):
        return x @ weight.half()

    model = convert(Net(lambda self, x: project(self.a(x), self.b.weight)))
    plain = Net(lambda self, x: self.a(x) @ self.b.weight)
    plain.load_state_dict(model.state_dict())
    assert_agrees(model, plain, torch.randn(4, 16))
    (warning,) = said("runs unconverted")
    assert "does not trace" in warning and __file__ in warning
    assert len(said("repaired matmul")) == 1


def test_a_model_that_was_halved_trains_with_its_old_optimizer(said):
    layers = nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Flatten()
    model = nn.Sequential(*layers, nn.Linear(32, 4)).half()
    images, labels = torch.randn(16, 3, 4, 4).half(), torch.randint(4, (16,))
    plain = copy.deepcopy(model).float()
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)
    expected = fit(
        plain,
        lambda m: F.cross_entropy(m(images.float()), labels),
        optimizer=torch.optim.Adam(plain.parameters(), 3e-3),
    )
    amp_opt.torch.mixed_precision(model, backend="eager")
    found = fit(
        model, lambda m: F.cross_entropy(m(images).float(), labels), optimizer=optimizer
    )
    assert found[-1] < found[0] / 2
    assert found[-1] == pytest.approx(expected[-1], rel=0.02)
    assert {t.dtype for t in model.state_dict().values()} == {F32, torch.int64}
    assert said("restored 6 parameters and 2 running statistics from f16 to f32")
    assert contraction_types() == {"f16"}


def test_the_bare_backend_warns_of_low_parameters(said):
    compile_bare(Net().half())(torch.randn(4, 16).half())
    assert len(said("mixed_precision(model) restores them")) == 1


def put(x, low, index):
    x = x.clone()
    x[index] = low[index]
    return x


INDEX = torch.tensor([3, 1, 0])
ACCEPTED_BY_FAKES = {
    "mm": lambda x, low: torch.mm(x, low),
    "twice on a line": lambda x, low: low @ x @ low,
    "layer_norm": lambda x, low: F.layer_norm(x, (16,), low[0], bias=low[1]),
    "checkpoint": lambda x, low: checkpoint(
        lambda x: F.linear(x, low).tanh(), x, use_reentrant=False
    ),
}
REFUSED_BY_FAKES = {
    "conv": lambda x, low: F.conv2d(x[None, None], low[None, None, :3, :3]),
    "einsum": lambda x, low: torch.einsum("ij,kj->ik", x, low),
    "bmm": lambda x, low: torch.bmm(low[None], x[None]),
    "attention": lambda x, low: F.scaled_dot_product_attention(
        x[None, None], low[None, None], low[None, None]
    ),
    "dot": lambda x, low: x[0].dot(low[0]) * x,
    "lerp": lambda x, low: torch.lerp(x, low, 0.25),
    "scatter_add": lambda x, low: x.scatter_add(0, INDEX[:, None].expand(3, 16), low),
    "index_put": lambda x, low: x.index_put((INDEX,), low[:3]),
    "index_add_": lambda x, low: x.clone().index_add_(0, INDEX, low[:3]),
    "solve": lambda x, low: torch.linalg.solve(x + 9 * torch.eye(16), low),
    "linear_cross_entropy": lambda x, low: F.linear_cross_entropy(
        x, low, torch.arange(16)
    ),
    "setitem": lambda x, low: put(x, low, INDEX),
}


def judge(mix, make):
    plain = Net(lambda self, x, low: mix(self.a(x), low))
    x, low = torch.randn(16, 16), torch.randn(16, 16, dtype=F16)
    with pytest.raises(RuntimeError):
        plain(x, low)
    model = make(plain)
    plain.body = lambda self, x, low: mix(self.a(x), low.float())
    assert_agrees(model, plain, x, low)


@pytest.mark.parametrize("name", ACCEPTED_BY_FAKES)
def test_the_bare_backend_repairs_what_dynamo_captures(name, said):
    judge(ACCEPTED_BY_FAKES[name], compile_bare)
    assert len(said("repaired")) == 1 and not said("unconverted")


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[needs_newest] * (name == "linear_cross_entropy"))
        for name in [*REFUSED_BY_FAKES, "checkpoint"]
    ],
)
def test_mixed_precision_repairs_what_it_does_not(name, said):
    mix = (ACCEPTED_BY_FAKES | REFUSED_BY_FAKES)[name]
    judge(mix, lambda model: convert(model, fullgraph=True))
    (repair,) = said("repaired")
    assert __file__ in repair and not said("unconverted")


@needs_newest
@pytest.mark.parametrize("packed", [False, True])
def test_a_recurrent_layer_that_was_halved_still_takes_low_inputs(packed, said):
    def body(self, x):
        y, _ = self.lstm(nn.utils.rnn.pack_sequence([x]) if packed else x)
        return self.a(y.data if packed else y)

    model, x = Net(body), torch.randn(4, 16, dtype=F16)
    model.lstm = nn.LSTM(16, 16)
    converted, plain = convert(model.half()), model.float()
    plain.body = lambda self, x: body(self, x.float())
    assert_agrees(converted, plain, x)
    assert said("repaired LSTM, which mixes f16 and f32")
