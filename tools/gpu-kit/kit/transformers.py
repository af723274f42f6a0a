"""BERT-base, GPT-2 and ViT-base, with random weights."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from kit.model import Model, for_images


def _layer_norm(width: int, epsilon: float = 1e-12) -> nn.LayerNorm:
    norm = nn.LayerNorm(width, eps=epsilon)
    nn.init.uniform_(norm.weight, 0.5, 1.5)
    nn.init.normal_(norm.bias, std=0.1)
    return norm


def _padding_mask(batch: int, length: int) -> Tensor:
    used = torch.randint(length // 2, length, (batch, 1))
    return (torch.arange(length) < used).long()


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
        mask = _padding_mask(batch, length)
        return {
            "input_ids": torch.randint(words, (batch, length)),
            "token_type_ids": torch.randint(2, (batch, length)),
            "attention_mask": mask,
        }

    return Model(network.eval(), inputs, ["hidden", "pooled"])


class PreNormLayer(nn.Module):  # type: ignore[misc, unused-ignore]
    """GPT-2's has one product for Q, K and V, and the tanh GELU. ViT's has neither."""

    def __init__(self, width: int, heads: int, like_gpt2: bool):
        super().__init__()
        self.head_shape = (heads, width // heads)
        outputs = [3 * width] if like_gpt2 else [width] * 3
        self.projections = nn.ModuleList(nn.Linear(width, n) for n in outputs)
        self.merge = nn.Linear(width, width)
        epsilon = 1e-5 if like_gpt2 else 1e-12
        self.attention_norm = _layer_norm(width, epsilon)
        self.feed_forward = nn.Sequential(
            _layer_norm(width, epsilon),
            nn.Linear(width, 4 * width),
            nn.GELU("tanh" if like_gpt2 else "none"),
            nn.Linear(4 * width, width),
        )

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        normed = self.attention_norm(x)
        parts = [project(normed) for project in self.projections]
        if len(parts) == 1:
            parts = parts[0].split(self.merge.in_features, 2)
        q, k, v = (
            part.reshape(*x.shape[:2], *self.head_shape).transpose(1, 2)
            for part in parts
        )
        attended = functional.scaled_dot_product_attention(q, k, v, attn_mask=mask)
        x = x + self.merge(attended.transpose(1, 2).flatten(2))
        y: Tensor = x + self.feed_forward(x)
        return y


class Gpt2(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, words: int, width: int, heads: int, depth: int):
        super().__init__()
        self.words = nn.Embedding(words, width)
        nn.init.normal_(self.words.weight, std=0.1)
        self.positions = nn.Parameter(0.1 * torch.randn(1024, width))
        self.layers = nn.ModuleList(
            PreNormLayer(width, heads, like_gpt2=True) for _ in range(depth)
        )
        self.norm = _layer_norm(width, 1e-5)

    def forward(self, ids: Tensor, keep: Tensor) -> Tensor:
        places = torch.arange(ids.shape[1], device=ids.device)
        seen = (places <= places[:, None]) & keep[:, None, None].bool()
        mask = (1.0 - seen.float()) * -10000.0
        x = self.words(ids) + self.positions[: ids.shape[1]]
        for layer in self.layers:
            x = layer(x, mask)
        return functional.linear(self.norm(x), self.words.weight)


def gpt2(small: bool) -> Model:
    words, length = (101, 16) if small else (50257, 128)
    network = Gpt2(words, 32, 2, 1) if small else Gpt2(words, 768, 12, 12)

    def inputs(batch: int) -> dict[str, Tensor]:
        return {
            "input_ids": torch.randint(words, (batch, length)),
            "attention_mask": _padding_mask(batch, length),
        }

    return Model(network.eval(), inputs, ["logits"])


class Vit(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, side: int, width: int, heads: int, depth: int):
        super().__init__()
        self.patches = nn.Conv2d(3, width, 16, 16)
        self.first = nn.Parameter(torch.randn(1, 1, width))
        self.positions = nn.Parameter(torch.randn(1 + (side // 16) ** 2, width))
        self.layers = nn.Sequential(
            *(PreNormLayer(width, heads, like_gpt2=False) for _ in range(depth))
        )
        self.norm = _layer_norm(width)
        self.head = nn.Linear(width, 1000)

    def forward(self, image: Tensor) -> Tensor:
        x = self.patches(image).flatten(2).transpose(1, 2)
        x = torch.cat([self.first.expand(x.shape[0], -1, -1), x], 1) + self.positions
        y: Tensor = self.head(self.norm(self.layers(x))[:, 0])
        return y


def vit(small: bool) -> Model:
    side, *sizes = (32, 32, 2, 1) if small else (224, 768, 12, 12)
    return for_images(Vit(side, *sizes), side)
