"""backend="runtime": inference graphs on amp-opt's own runtime."""

import copy
import logging

import amp_opt
import pytest
import torch
from amp_opt.torch import mixed_precision
from torch import nn
from torch.nn import functional as F

X = torch.randn(4, 8, 8, 8, generator=torch.Generator().manual_seed(0))


class Calls(nn.Module):
    """A module for any function of a linear layer and the inputs."""

    def __init__(self, function):
        super().__init__()
        self.linear, self.function = nn.Linear(8, 8), function

    def forward(self, *inputs):
        return self.function(self.linear, *inputs)


def convnet():
    layers = nn.Conv2d(8, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU()
    return nn.Sequential(*layers, nn.MaxPool2d(2), nn.Conv2d(16, 8, 1)).eval()


@pytest.fixture(autouse=True)
def sessions(monkeypatch):
    """The sessions that have been opened, each with a count of its runs."""
    opened = []

    class Counted(amp_opt.Session):
        def __init__(self, *arguments, **keywords):
            super().__init__(*arguments, **keywords)
            self.runs = 0
            opened.append(self)

        def run(self, inputs):
            outputs = super().run(inputs)
            self.runs += 1
            return outputs

    monkeypatch.setattr(amp_opt, "Session", Counted)
    torch.compiler.reset()
    torch.manual_seed(0)
    with torch.no_grad():
        yield opened


@pytest.fixture(autouse=True)
def warned():
    """The warnings so far. A test has to take out each that it expects."""
    messages = []
    handler = logging.Handler(logging.WARNING)
    handler.emit = lambda record: messages.append(record.getMessage())
    logging.getLogger("amp_opt").addHandler(handler)
    yield messages
    logging.getLogger("amp_opt").removeHandler(handler)
    assert [each for each in messages if "nothing went low" not in each] == []


def pair(model, **keywords):
    """Returns the model on our runtime, and a copy in plain PyTorch."""
    plain = copy.deepcopy(model)
    return mixed_precision(model, backend="runtime", **keywords), plain


def assert_agree(actual, expected, tolerance=5e-3):
    if isinstance(expected, tuple):
        for one, other in zip(actual, expected, strict=True):
            assert_agree(one, other, tolerance)
    elif isinstance(expected, torch.Tensor):
        torch.testing.assert_close(
            actual, expected, rtol=tolerance, atol=tolerance, check_stride=True
        )
    else:
        assert actual == expected and type(actual) is type(expected)


@pytest.mark.parametrize(("dtype", "tolerance"), [("f16", 5e-3), ("bf16", 4e-2)])
def test_a_model_runs_low_with_its_weights_stored(sessions, dtype, tolerance):
    model, plain = pair(convnet(), dtype=dtype, lists_only=True)
    for x in (X, -X):
        assert_agree(model(x), plain(x), tolerance)
    (session,) = sessions
    assert session.runs == 2 and len(session.inputs) == 1
    assert session.report.summary.low_flops_share > 0.99
    assert (model(X) - plain(X)).abs().max() > tolerance / 100


def test_a_transformer(sessions):
    layer = nn.TransformerEncoderLayer(8, 2, 32, batch_first=True, activation=F.silu)
    model, plain = pair(nn.Sequential(nn.Embedding(10, 8), layer).eval())
    tokens = torch.randint(10, (2, 5))
    assert_agree(model(tokens), plain(tokens), 1e-2)
    assert [session.runs for session in sessions] == [1]


def step(model):
    for parameter in model.parameters():
        parameter.grad = torch.ones_like(parameter)
    torch.optim.SGD(model.parameters(), 0.1, fused=True).step()


def swap_rows(model):
    weight = model[4].weight.data
    weight[[0, 1]] = weight[[1, 0]]


CHANGES = {
    "optimizer": step,
    "load_state_dict": lambda m: m.load_state_dict(convnet().state_dict()),
    "assign": lambda m: m.load_state_dict(convnet().state_dict(), assign=True),
    "data swap": lambda m: setattr(m[0].weight, "data", -m[0].weight.data),
    "data write": swap_rows,
    "statistics": lambda m: F.batch_norm(
        torch.randn(9, 16) + 3, m[1].running_mean, m[1].running_var, training=True
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_weight_is_stored_anew(sessions, change):
    model, plain = pair(convnet())
    before = model(X)
    for each in (model, plain):
        torch.manual_seed(1)
        CHANGES[change](each)
    assert (plain(X) - before).abs().max() > 0.05
    assert_agree(model(X), plain(X), 2e-2)
    assert [len(session.inputs) for session in sessions] == [1, 1]


def test_a_write_through_an_older_array_is_seen():
    model, plain = pair(convnet())
    arrays = [each[4].bias.detach().numpy() for each in (model, plain)]
    model(X)
    for array in arrays:
        array += 1
    assert_agree(model(X), plain(X))


def test_each_graph_sees_a_change_to_a_shared_weight():
    model, plain = pair(Calls(lambda f, x, flip: f(-x if flip else x)))
    for _ in range(2):
        for flip in (False, True):
            assert_agree(model(X, flip), plain(X, flip))
        for each in (model, plain):
            each.linear.bias.data.add_(1)


def test_reading_or_rewriting_the_same_weights_converts_nothing(sessions):
    model, _ = pair(convnet())
    model(X)
    model.load_state_dict(copy.deepcopy(model.state_dict()))
    model(X)
    assert [session.runs for session in sessions] == [2]


def test_untouched_weights_are_not_compared(monkeypatch):
    model, _ = pair(convnet())
    model(X)
    compared, equal = [], torch.equal
    monkeypatch.setattr(torch, "equal", lambda *two: compared.append(1) or equal(*two))
    model(X)
    assert not compared
    model[0].bias.data.mul_(1)
    model(X), model(X)
    assert len(compared) == 1


def test_weights_that_keep_changing_become_inputs(sessions):
    model, plain = pair(convnet())
    for _ in range(6):
        assert_agree(model(X), plain(X))
        for each in (model, plain):
            each[4].bias.add_(0.1)
    assert [len(session.inputs) for session in sessions] == [1, 1, 2]


def test_dynamic_shapes_share_a_session(sessions):
    def function(linear, x):
        rows = linear(x).reshape(x.shape[0], -1).relu()
        return rows / x.shape[1], rows.shape[1], x.transpose(0, 1).sigmoid()

    model, plain = pair(Calls(function))
    for batch, length in [(2, 3), (4, 5), (6, 7), (3, 9)]:
        x = torch.randn(batch, length, 8)
        assert_agree(model(x), plain(x))
    assert [session.runs for session in sessions] == [1, 3]


def test_an_integer_that_changes(sessions):
    model, plain = pair(Calls(lambda f, x, count: f(x)[:count].relu() + count))
    for count in (1, 2, 3):
        assert_agree(model(X, count), plain(X, count))
    assert sum(session.runs for session in sessions) == 3


def test_layouts_are_those_of_pytorch():
    model, plain = pair(convnet())
    last = X.contiguous(memory_format=torch.channels_last)
    for x in (last, last[:3], X[:, :, ::2, 1:7], X[:1].expand(4, -1, -1, -1)):
        assert_agree(model(x), plain(x))


def test_global_pooling_of_channels_last_images():
    head = nn.AdaptiveAvgPool2d(1), nn.Conv2d(8, 8, 1)
    model, plain = pair(nn.Sequential(convnet(), *head))
    for batch in (4, 3):
        x = X[:batch].contiguous(memory_format=torch.channels_last)
        assert_agree(model(x), plain(x))


def test_types_are_those_of_pytorch():
    def function(linear, x, gain, mask):
        y = linear(x) * gain
        return y.bfloat16(), y.half(), y.double(), y.sum(), mask.sum(1), ~mask, -gain

    model, plain = pair(Calls(function))
    inputs = X[0, 0], torch.rand(8).bfloat16(), X[1, 0] > 0
    assert_agree(model(*inputs), plain(*inputs), 2e-2)


def test_views_share_memory_and_inputs_are_updated(sessions):
    def function(linear, x, total):
        y = linear(x)
        total.add_(y)
        return y, y.T[1:], x[2]

    model, plain = pair(Calls(function))
    x, totals = X[0, 0].clone(), [torch.ones(8, 8), torch.ones(8, 8)]
    y, part, row = results = model(x, totals[0])
    assert_agree(results, plain(x, totals[1]))
    assert_agree(*totals)
    y.zero_(), row.zero_()
    assert not part.any() and not x[2].any()
    assert sessions[0].runs == 1


@torch.library.custom_op("amp_opt_test::twice", mutates_args=())
def twice(x: torch.Tensor) -> torch.Tensor:
    return 2 * x


twice.register_fake(torch.empty_like)


def test_an_op_that_the_runtime_lacks_falls_back_with_one_warning(warned):
    model, plain = pair(Calls(lambda f, x: twice(f(x))))
    for x in (X, -X):
        assert_agree(model(x), plain(x))
    assert "to PyTorch" in warned[-1] and "twice" in warned.pop()


def test_random_numbers_stay_with_pytorch(warned):
    model, _ = pair(Calls(lambda f, x: F.dropout(f(x))))
    assert not torch.equal(model(X) == 0, model(X) == 0)
    assert "random generator" in warned.pop(0)


def test_a_graph_that_needs_gradients_falls_back_and_trains(sessions, warned):
    model, plain = pair(Calls(lambda f, x: f(x).square().mean()))
    with torch.enable_grad():
        model(X).backward()
        plain(X).backward()
    assert "needs gradients" in warned.pop(0)
    assert_agree(model.linear.weight.grad, plain.linear.weight.grad)
    assert not sessions
    assert_agree(model(X), plain(X))
    assert sessions[0].runs == 1


def test_bad_data_raises_as_in_pytorch_and_the_runtime_goes_on(sessions):
    model, plain = pair(nn.Sequential(nn.Embedding(10, 8), nn.Linear(8, 8)))
    with pytest.raises(IndexError):
        model(torch.tensor([3, 10]))
    tokens = torch.tensor([3, 9])
    assert_agree(model(tokens), plain(tokens))
    assert sessions[0].runs == 1


def test_a_missed_share_raises():
    model, _ = pair(convnet(), deny="*", min_low_share=0.5)
    with pytest.raises(amp_opt.MissedError):
        model(X)
