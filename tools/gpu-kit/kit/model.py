"""A network, with a way to make its inputs."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn


@dataclass
class Model:
    network: nn.Module
    # The inputs for a batch size, by name and in the order of `forward`.
    inputs: Callable[[int], dict[str, Tensor]]
    outputs: list[str]


def for_images(network: nn.Module, side: int) -> Model:
    def inputs(batch: int) -> dict[str, Tensor]:
        # Images that differ as wholes, or pooling would give all the same logits.
        tint = torch.randn(batch, 3, 1, 1)
        return {"image": torch.randn(batch, 3, side, side) + tint}

    # One batch in training mode gives the norms statistics that suit the weights.
    if any(isinstance(each, nn.BatchNorm2d) for each in network.modules()):
        with torch.no_grad():
            network(*inputs(8).values())
    return Model(network.eval(), inputs, ["logits"])
