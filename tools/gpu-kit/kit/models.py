"""ResNet-50 and BERT-base with random weights, in nothing but PyTorch."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional


@dataclass
class Model:
    network: nn.Module
    # The inputs for a batch size, by name and in the order of `forward`.
    inputs: Callable[[int], dict[str, Tensor]]
    outputs: list[str]


def _conv_norm(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Sequential:
    norm = nn.BatchNorm2d(outputs, momentum=None)
    nn.init.uniform_(norm.weight, 0.5, 1.5)
    nn.init.normal_(norm.bias, std=0.2)
    conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(conv, norm)


class Bottleneck(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, inputs: int, width: int, stride: int):
        super().__init__()
        expand = _conv_norm(width, 4 * width, 1)
        # As in a trained network, a branch only nudges its shortcut. At full
        # strength sixteen random ones amplify any rounding, PyTorch's included.
        nn.init.uniform_(expand[1].weight, 0.05, 0.25)
        self.branch = nn.Sequential(
            _conv_norm(inputs, width, 1),
            nn.ReLU(),
            _conv_norm(width, width, 3, stride),
            nn.ReLU(),
            expand,
        )
        same = inputs == 4 * width and stride == 1
        self.shortcut = (
            nn.Identity() if same else _conv_norm(inputs, 4 * width, 1, stride)
        )

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(self.branch(x) + self.shortcut(x))


def resnet50(small: bool) -> Model:
    depths, stem, side = ((2, 1), 8, 32) if small else ((3, 4, 6, 3), 64, 224)
    layers = [_conv_norm(3, stem, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    channels = stem
    for stage, depth in enumerate(depths):
        for block in range(depth):
            stride = 2 if stage > 0 and block == 0 else 1
            layers.append(Bottleneck(channels, stem << stage, stride))
            channels = 4 * stem << stage
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 1000)]
    network = nn.Sequential(*layers, *head)

    def inputs(batch: int) -> dict[str, Tensor]:
        # Images that differ as wholes, or pooling would give all the same logits.
        tint = torch.randn(batch, 3, 1, 1)
        return {"image": torch.randn(batch, 3, side, side) + tint}

    # One batch in training mode gives the norms statistics that suit the weights.
    with torch.no_grad():
        network(*inputs(8).values())
    return Model(network.eval(), inputs, ["logits"])


def _layer_norm(width: int) -> nn.LayerNorm:
    norm = nn.LayerNorm(width, eps=1e-12)
    nn.init.uniform_(norm.weight, 0.5, 1.5)
    nn.init.normal_(norm.bias, std=0.1)
    return norm


class EncoderLayer(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, width: int, heads: int):
        super().__init__()
        self.head_shape = (heads, width // heads)
        self.projections = nn.ModuleList(nn.Linear(width, width) for _ in "qkv")
        self.merge = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )
        self.attention_norm = _layer_norm(width)
        self.output_norm = _layer_norm(width)

    def forward(self, x: Tensor, mask: Tensor | None) -> Tensor:
        q, k, v = (
            project(x).reshape(*x.shape[:2], *self.head_shape).transpose(1, 2)
            for project in self.projections
        )
        attended = functional.scaled_dot_product_attention(q, k, v, attn_mask=mask)
        x = self.attention_norm(x + self.merge(attended.transpose(1, 2).flatten(2)))
        y: Tensor = self.output_norm(x + self.feed_forward(x))
        return y


class Bert(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, words: int, width: int, heads: int, depth: int):
        super().__init__()
        self.words = nn.Embedding(words, width)
        self.segments = nn.Embedding(2, width)
        self.positions = nn.Parameter(torch.randn(512, width))
        self.norm = _layer_norm(width)
        self.layers = nn.ModuleList(EncoderLayer(width, heads) for _ in range(depth))
        self.pooler = nn.Linear(width, width)

    def forward(
        self, ids: Tensor, segments: Tensor, keep: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        x = self.words(ids) + self.segments(segments) + self.positions[: ids.shape[1]]
        x = self.norm(x)
        mask = None if keep is None else (1.0 - keep[:, None, None].float()) * -10000.0
        for layer in self.layers:
            x = layer(x, mask)
        return x, torch.tanh(self.pooler(x[:, 0]))


def bert(small: bool) -> Model:
    words, length = (100, 16) if small else (30522, 128)
    network = Bert(words, 32, 2, 1) if small else Bert(words, 768, 12, 12)

    def inputs(batch: int) -> dict[str, Tensor]:
        used = torch.randint(length // 2, length, (batch, 1))
        return {
            "input_ids": torch.randint(words, (batch, length)),
            "token_type_ids": torch.randint(2, (batch, length)),
            "attention_mask": (torch.arange(length) < used).long(),
        }

    return Model(network.eval(), inputs, ["hidden", "pooled"])


def build(name: str, small: bool) -> Model:
    torch.manual_seed(0)
    return {"resnet50": resnet50, "bert": bert}[name](small)
