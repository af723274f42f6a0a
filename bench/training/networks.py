"""A small ResNet and a small transformer, each with a synthetic task.

Each model takes a batch and returns its loss. The tasks are noisy and never repeat a
batch, so that the loss stays well above zero and a relative difference means something.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

Batch = tuple[Tensor, ...]
CLASSES, SIDE = 10, 16
TOKENS, LENGTH = 32, 32


class Block(nn.Module):  # type: ignore[misc]
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.skip: nn.Module = nn.Identity()
        if stride != 1:
            projection = nn.Conv2d(inputs, outputs, 1, stride, bias=False)
            self.skip = nn.Sequential(projection, nn.BatchNorm2d(outputs))

    def forward(self, x: Tensor) -> Tensor:
        y = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_()))
        return functional.relu(y + self.skip(x))


class ResNet(nn.Module):  # type: ignore[misc]
    def __init__(self, stages: int) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(3, 16, 3, 1, 1, bias=False),
            nn.BatchNorm2d(16),
            nn.ReLU(inplace=True),
            nn.MaxPool2d(3, 2, 1),
        )
        blocks = [Block(16, 16, 1)]
        blocks += [Block(8 << stage, 16 << stage, 2) for stage in range(1, stages)]
        self.blocks = nn.Sequential(*blocks)
        self.head = nn.Linear(8 << stages, CLASSES)

    def forward(self, images: Tensor, labels: Tensor) -> Tensor:
        features = functional.adaptive_avg_pool2d(self.blocks(self.stem(images)), 1)
        return functional.cross_entropy(self.head(features.flatten(1)), labels)


class Transformer(nn.Module):  # type: ignore[misc]
    def __init__(self, layers: int, width: int = 64) -> None:
        super().__init__()
        self.tokens = nn.Embedding(TOKENS, width)
        self.positions = nn.Parameter(torch.randn(LENGTH, width))
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(
                width, 4, 4 * width, 0.0, "gelu", batch_first=True, norm_first=True
            )
            for _ in range(layers)
        )
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, TOKENS)

    def forward(self, tokens: Tensor, following: Tensor) -> Tensor:
        x = self.tokens(tokens) + self.positions
        mask = nn.Transformer.generate_square_subsequent_mask(LENGTH, x.device)
        for layer in self.layers:
            x = layer(x, mask, is_causal=True)
        logits = self.head(self.norm(x))
        return functional.cross_entropy(logits.flatten(0, 1), following.flatten())


def _generator(seed: int) -> torch.Generator:
    return torch.Generator().manual_seed(seed)


def draw_images(seed: int, size: int = 32) -> Batch:
    """Draw each class's pattern under noise, and a random label for one in five."""
    coarse = torch.randn(CLASSES, 3, 4, 4, generator=_generator(0))
    patterns = functional.interpolate(coarse, SIDE)
    random = _generator(seed + 1)
    classes, others = torch.randint(CLASSES, (2, size), generator=random)
    images = patterns[classes] + torch.randn(size, 3, SIDE, SIDE, generator=random)
    return images, torch.where(
        torch.rand(size, generator=random) < 0.2, others, classes
    )


def draw_text(seed: int, size: int = 16) -> Batch:
    """Draw from a chain in which a token depends on the two before it."""
    scores = 2 * torch.randn(2, TOKENS, TOKENS, generator=_generator(0))
    random = _generator(seed + 1)
    text = list(torch.randint(TOKENS, (2, size), generator=random))
    while len(text) <= LENGTH:
        chances = (scores[0, text[-1]] + scores[1, text[-2]] / 2).softmax(-1)
        text.append(torch.multinomial(chances, 1, generator=random)[:, 0])
    tokens = torch.stack(text, 1)
    return tokens[:, :-1].contiguous(), tokens[:, 1:].contiguous()


@dataclass(frozen=True)
class Task:
    network: Callable[[int], nn.Module]
    depth: int
    draw: Callable[..., Batch]

    def build(self) -> nn.Module:
        """Return the model, with the same weights each time."""
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            return self.network(self.depth)


TASKS = {
    "resnet": Task(ResNet, 3, draw_images),
    "transformer": Task(Transformer, 2, draw_text),
}
