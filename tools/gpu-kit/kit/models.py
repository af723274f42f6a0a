"""The seven models with random weights, in nothing but PyTorch."""

from collections.abc import Callable

import torch

from kit import cnns, transformers
from kit.model import Model

BUILDERS: dict[str, Callable[[bool], Model]] = {
    "resnet50": cnns.resnet50,
    "mobilenet": cnns.mobilenet,
    "efficientnet": cnns.efficientnet,
    "deeplab": cnns.deeplab,
    "bert": transformers.bert,
    "gpt2": transformers.gpt2,
    "vit": transformers.vit,
}


def build(name: str, small: bool) -> Model:
    torch.manual_seed(0)
    return BUILDERS[name](small)
