"""Three modules that are sound in f32, and give inf or NaN under autocast in f16."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

WIDTH = 32


class WrittenOutNorm(nn.Module):  # type: ignore[misc]
    """Activations in the hundreds have squares beyond f16."""

    def __init__(self) -> None:
        super().__init__()
        self.before, self.after = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.gain = nn.Parameter(torch.ones(WIDTH))

    def forward(self, x: Tensor) -> Tensor:
        x = self.before(x)
        mean = x.mean(-1, keepdim=True)
        variance = (x * x).mean(-1, keepdim=True) - mean * mean
        return self.after((x - mean) / (variance + 1e-6).sqrt() * self.gain)

    @staticmethod
    def draw() -> tuple[Tensor, ...]:
        return (3000 * torch.randn(16, WIDTH),)


class MaskedAttention(nn.Module):  # type: ignore[misc]
    """The mask is -inf in f16, and a sequence that is all padding then gives NaN."""

    def __init__(self) -> None:
        super().__init__()
        self.project, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)

    def forward(self, x: Tensor, present: Tensor) -> Tensor:
        query, key, value = self.project(x).chunk(3, -1)
        scores = query @ key.mT / WIDTH**0.5
        scores += (1 - present[:, None, :]) * -1e9
        return self.out(scores.softmax(-1) @ value)

    @staticmethod
    def draw() -> tuple[Tensor, ...]:
        lengths = torch.tensor([8, 5, 2, 0])
        return torch.randn(4, 8, WIDTH), (torch.arange(8) < lengths[:, None]).float()


class Rotary(nn.Module):  # type: ignore[misc]
    """The angles come from a matmul, and positions past 65504 are inf in f16."""

    def __init__(self) -> None:
        super().__init__()
        self.before, self.after = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.rates = nn.Buffer(10000 ** -(torch.arange(0, WIDTH, 2) / WIDTH))

    def forward(self, x: Tensor, positions: Tensor) -> Tensor:
        angles = positions[:, None].to(self.rates.dtype) @ self.rates[None, :]
        a, b = self.before(x).chunk(2, -1)
        cos, sin = angles.cos(), angles.sin()
        return self.after(torch.cat([a * cos - b * sin, a * sin + b * cos], -1))

    @staticmethod
    def draw() -> tuple[Tensor, ...]:
        return torch.randn(16, WIDTH), torch.arange(100_000, 100_016)


HAZARDS: dict[str, tuple[Callable[[], nn.Module], Callable[[], tuple[Tensor, ...]]]] = {
    "written-out norm": (WrittenOutNorm, WrittenOutNorm.draw),
    "additive mask": (MaskedAttention, MaskedAttention.draw),
    "rotary angles": (Rotary, Rotary.draw),
}
