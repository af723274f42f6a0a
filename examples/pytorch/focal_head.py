"""A detector head that raises in eager PyTorch, and trains with one added line.

The head predicts each side of a box as a distribution over bins, and takes its mean
with `F.linear`. The bins are an f16 buffer, and the distribution is f32.

    ./dev frameworks examples/pytorch/focal_head.py --plain   # Float != Half
    ./dev frameworks examples/pytorch/focal_head.py
"""

import argparse

import amp_opt.torch
import torch
from torch import Tensor, nn
from torch.nn import functional as F

BINS, SIDE = 8, 16


class Head(nn.Module):  # type: ignore[misc, unused-ignore]
    """Finds the distances from an image's centre to the four sides of a box."""

    def __init__(self) -> None:
        super().__init__()
        self.tower = nn.Sequential(
            nn.Conv2d(1, 16, 3, 2, 1),
            nn.BatchNorm2d(16),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(16 * (SIDE // 2) ** 2, 4 * BINS),
        )
        self.project = nn.Buffer(torch.arange(BINS, dtype=torch.float16)[None])

    def forward(self, images: Tensor, sides: Tensor) -> tuple[Tensor, Tensor]:
        """Return the distribution focal loss, and the mean error in pixels."""
        logits, sides = self.tower(images).reshape(-1, BINS), sides.flatten()
        distances = F.linear(logits.softmax(1).float(), self.project).flatten()
        # The two bins around the true distance share its weight.
        below = sides.long()
        share = sides - below
        lower = F.cross_entropy(logits, below, reduction="none")
        upper = F.cross_entropy(logits, below + 1, reduction="none")
        loss = ((1 - share) * lower + share * upper).mean()
        return loss, (distances - sides).abs().mean()


def draw_boxes(count: int) -> tuple[Tensor, Tensor]:
    """Return images of one soft-edged box each, and its left, top, right and bottom."""
    sides = 1 + torch.rand(count, 4) * (BINS - 2.01)
    offsets = torch.arange(SIDE) - (SIDE - 1) / 2
    starts = (offsets + sides[:, :2, None] + 0.5).clamp(0, 1)
    ends = (sides[:, 2:, None] - offsets + 0.5).clamp(0, 1)
    columns, rows = (starts * ends).unbind(1)
    return (rows[:, :, None] * columns[:, None, :])[:, None], sides


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plain", action="store_true", help="run without amp_opt")
    parser.add_argument("--backend", choices=["inductor", "eager"], default="inductor")
    options = parser.parse_args()
    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"

    head = Head().to(device)
    if not options.plain:
        amp_opt.torch.mixed_precision(head, backend=options.backend)  # The one line.

    optimizer = torch.optim.Adam(head.parameters(), 3e-3)
    scaler = torch.amp.GradScaler(device)
    for step in range(201):
        loss, error = head(*(each.to(device) for each in draw_boxes(32)))
        optimizer.zero_grad()
        scaler.scale(loss + error).backward()
        scaler.step(optimizer)
        scaler.update()
        if step % 50 == 0:
            print(f"step {step}: loss {loss:.3f}, off by {error:.2f} pixels")


if __name__ == "__main__":
    main()
