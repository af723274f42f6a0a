"""amp_opt.torch.check, on models that raise and so cannot be exported."""

import copy
import linecache
import random
import weakref

import amp_opt
import numpy as np
import pytest
import torch
import torchvision
from amp_opt.torch import check
from torch import nn
from torch.nn import functional as F

X = torch.randn(2, 3, 8, 8)


def diagnose(model, *inputs, **keywords):
    """Returns the one error, and its whole text."""
    with pytest.raises(amp_opt.ShapeError) as caught:
        check(model, *inputs, **keywords)
    (error,) = (d for d in caught.value.report.diagnostics if d.severity == "error")
    assert caught.value.__cause__ is not None
    assert "graph.pt2" not in str(caught.value)
    return error, str(caught.value)


def line_of(source):
    assert source.file == __file__
    return linecache.getline(source.file, source.line)


def helps(text):
    return [line for line in text.splitlines() if "help:" in line]


class Decoder(nn.Module):
    def __init__(self, divisor):
        super().__init__()
        self.divisor = divisor
        self.project = nn.Conv2d(96, 16, 1)
        self.reduce = nn.Conv2d(32, 4, 1)
        self.classify = nn.Conv2d(20, 3, 3, padding=1)

    def forward(self, skip, deep, side):
        size = (side // self.divisor,) * 2
        x = F.interpolate(self.project(deep), size=size, mode="bilinear")
        return self.classify(torch.cat([x, self.reduce(skip)], dim=1))


class DeepLab(nn.Module):
    """DeepLabV3+ on MobileNetV2, whose skip features are an eighth of the input."""

    def __init__(self, divisor):
        super().__init__()
        features = torchvision.models.mobilenet_v2().features
        self.shallow, self.deep = features[:7], features[7:14]
        self.atrous = nn.ModuleList(
            nn.Conv2d(96, 32, 3, padding=rate, dilation=rate) for rate in (1, 2, 3)
        )
        self.decoder = Decoder(divisor)

    def forward(self, image):
        skip = self.shallow(image)
        deep = self.deep(skip)
        pyramid = torch.cat([branch(deep) for branch in self.atrous], 1)
        return self.decoder(skip, pyramid, image.shape[-1])


def test_a_wrong_upsample_is_named_with_the_size_that_fixes_it():
    error, text = diagnose(DeepLab(4), torch.randn(2, 3, 96, 96))
    assert error.node.startswith("decoder/cat")
    assert "torch.cat([x, self.reduce(skip)]" in line_of(error.source)
    assert any(s and "F.interpolate" in line_of(s) for s in error.note_sources)
    assert text.startswith("DeepLab: ") and "'image'" in text
    assert any("decoder/upsample" in h and "12x12" in h for h in helps(text))


def test_the_fixed_model_gives_a_report():
    report = check(DeepLab(8), torch.randn(2, 3, 96, 96))
    assert report.status == "ok" and not report.diagnostics
    assert report.text.startswith("DeepLab: no shape or type errors")
    assert "0 not seen into" in report.text


def test_a_flatten_into_the_wrong_linear():
    layers = nn.Conv2d(3, 4, 3), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(64, 10)
    error, text = diagnose(nn.Sequential(*layers), X)
    assert error.node == "3/linear"
    assert "36" in error.message and "64" in error.message
    assert "2/flatten" in text
    assert any("36 input features" in each for each in helps(text))


def test_a_wrong_view():
    error, _ = diagnose(lambda x: F.max_pool2d(x, 2).view(-1, 3 * 5 * 5), X)
    assert error.node == "view" and "75" in error.message
    assert "3 * 5 * 5" in line_of(error.source)


def test_wrong_channels():
    error, text = diagnose(nn.Sequential(nn.Conv2d(3, 6, 1), nn.Conv2d(5, 2, 1)), X)
    assert error.node.startswith("1/conv2d")
    assert "0/conv2d" in text
    assert any("6 input channels" in each for each in helps(text))


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 3, 3, stride=2, padding=1)

    def forward(self, x):
        out = self.conv(x)
        out += x
        return out

    def train_step(self, batch, *, scale):
        return self(batch["image"] * scale).sum()


def test_a_residual_add_names_the_stride():
    error, text = diagnose(Residual(), X)
    assert "out += x" in line_of(error.source)
    assert any("conv/conv2d" in each and "stride" in each for each in helps(text))


def test_methods_keywords_and_nested_inputs():
    _, text = diagnose(Residual().train_step, {"image": X}, scale=2)
    assert "conv/conv2d" in text and "batch['image']" in text


def test_a_function_names_its_modules_by_their_variables():
    backbone, head = nn.Sequential(nn.Conv2d(3, 4, 1)), nn.Conv2d(5, 2, 1)
    error, text = diagnose(lambda x: head(backbone(x)), X)
    assert error.node.startswith("head/") and "backbone.0/" in text


# PyTorch refuses each of these before it reaches a kernel.
COMPOSITES = {
    "batch_norm": lambda x: nn.BatchNorm2d(4)(x),
    "layer_norm": lambda x: F.layer_norm(x, (7,)),
    "group_norm": lambda x: F.group_norm(x, 2),
    "matmul": lambda x: x @ x[:, :, :3],
    "einsum": lambda x: torch.einsum("abcd,d->a", x, x[0, :, 0, 0]),
    "scaled_dot": lambda x: F.scaled_dot_product_attention(x, x[..., :4], x),
    "cross_entropy": lambda x: F.cross_entropy(x[0, 0], torch.zeros(3).long()),
    "MultiheadAttention/": lambda x: nn.MultiheadAttention(6, 2)(x[0], x[0], x[0]),
    "LSTM/": lambda x: nn.LSTM(7, 4)(x[0]),
}


@pytest.mark.parametrize("name", COMPOSITES)
def test_a_composite_op_is_blamed_as_itself(name):
    error, _ = diagnose(COMPOSITES[name], X)
    assert name in error.node
    assert name in line_of(error.source)


def test_code_that_depends_on_data():
    def select(x, width):
        while x.abs().max() > 1:
            x = x / 2
        kept = x[x.flatten(1).sum(1).argsort().tolist()]
        positive = kept[kept > 0]
        return F.linear(kept.flatten(1) * positive.mean().item(), torch.ones(4, width))

    assert check(select, X, 192).status == "ok"
    error, _ = diagnose(select, X, 100)
    assert error.node == "linear"


def test_a_failure_that_the_model_gets_over_is_no_error():
    def tolerant(x):
        try:
            return x.view(7, -1)
        except RuntimeError:
            return x.view(8, -1)

    assert check(tolerant, X).status == "ok"


def test_a_failure_that_the_model_wraps_is_still_explained():
    def wrapping(x):
        try:
            return x.view(7, -1)
        except RuntimeError as error:
            raise KeyError("while viewing") from error

    assert diagnose(wrapping, X)[0].node == "view"


def test_other_failures_are_raised_as_they_are():
    with pytest.raises(KeyError, match="mask"):
        check(lambda batch: batch["image"].relu() * batch["mask"], {"image": X})
    with pytest.raises(IndexError, match="out of range") as caught:
        check(nn.Embedding(4, 2), torch.tensor([9]))
    assert "no shape error" in caught.value.__notes__[0]
    with pytest.raises(RuntimeError, match="Half"):
        check(F.linear, X, torch.ones(2, 8).half())
    with pytest.raises(TypeError, match="not a class"):
        check(Residual, X)


class Restless(nn.Module):
    """Changes all that a forward pass can."""

    def __init__(self, width):
        super().__init__()
        self.norm = nn.BatchNorm2d(3)
        self.lazy = nn.LazyConv2d(3, 1)
        self.gain = nn.Parameter(torch.ones(1))
        self.shift = nn.Parameter(torch.zeros(1))
        self.cache, self.seen = None, []
        self.generator = torch.Generator()
        self.last = nn.Linear(width, 2)

    def forward(self, x):
        self.cache = torch.rand(8, generator=self.generator)
        self.seen.append(random.random() + np.random.rand())
        self.gain.data.mul_(2)
        self.shift.data = torch.ones(1)
        x[0].relu_()
        x.unsqueeze_(0)
        y = F.dropout(self.lazy(self.norm(x[0])) * self.gain + self.shift)
        return self.last(y + self.cache + self.seen[-1])


@pytest.mark.parametrize("width", [8, 5])
def test_the_run_leaves_no_trace(width):
    def start():
        torch.manual_seed(0), random.seed(0), np.random.seed(0)
        return Restless(width), X.clone()

    def go_on(model, x):
        model.last = nn.Linear(8, 2)
        model(x).sum().backward()
        return model.state_dict(), model.gain.grad, model.cache, model.seen, x

    expected = go_on(*start())
    model, x = start()
    (check if width == 8 else diagnose)(model, x)
    assert model.cache is None and isinstance(model.lazy, nn.LazyConv2d)
    torch.testing.assert_close(go_on(model, x), expected, rtol=0, atol=0)


def test_a_model_that_differentiates():
    network = nn.Sequential(nn.Linear(8, 4), nn.BatchNorm1d(4), nn.Tanh())
    before = copy.deepcopy(network.state_dict())

    def penalty(x, width):
        x.requires_grad_()
        (slope,) = torch.autograd.grad(network(x).sum(), x, create_graph=True)
        (slope * torch.ones(width)).sum().backward()

    x = X[0, 0].clone()
    assert check(penalty, x, 8).status == "ok"
    assert "torch.ones(width)" in line_of(diagnose(penalty, x, 5)[0].source)
    assert all(each.grad is None for each in (x, *network.parameters()))
    assert not x.requires_grad
    torch.testing.assert_close(network.state_dict(), before, rtol=0, atol=0)


def test_activations_are_freed_as_the_model_goes():
    layer, memory = nn.Conv2d(3, 3, 1), []

    def deep(x):
        for _ in range(10):
            x = layer(x).relu_()
            memory.append(weakref.ref(x.untyped_storage()))
        assert [each() is not None for each in memory] == [False] * 9 + [True]

    check(deep, X)


def test_a_model_without_memory():
    with torch.device("meta"):
        model, image = DeepLab(4), torch.empty(64, 3, 4096, 4096)
    assert any("512x512" in each for each in helps(diagnose(model, image)[1]))


def test_compiled_and_fused_modules_are_seen_into():
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval()
    layer.linear2 = nn.Linear(12, 8)
    layer.compile(backend="eager")
    assert diagnose(layer, X[0])[0].node.startswith("linear2/")
    assert torch.backends.mha.get_fastpath_enabled()


def test_a_converted_model_is_not_said_to_run_unconverted(said):
    model = amp_opt.torch.mixed_precision(nn.Conv2d(3, 4, 1), backend="eager")
    check(model, X)
    assert not said() and not amp_opt.torch.reports()
    model(X)
    assert list(amp_opt.torch.reports()) == ["Conv2d.forward"]
