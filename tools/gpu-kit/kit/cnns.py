"""ResNet-50, MobileNetV2, EfficientNet-B0 and DeepLabV3, with random weights."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from kit.model import Model, for_images

Layer = Callable[[], nn.Module]
# Each stage's expansion, outputs, blocks, stride and kernel size.
MOBILENET_V2 = [
    (1, 16, 1, 1, 3),
    (6, 24, 2, 2, 3),
    (6, 32, 3, 2, 3),
    (6, 64, 4, 2, 3),
    (6, 96, 3, 1, 3),
    (6, 160, 3, 2, 3),
    (6, 320, 1, 1, 3),
]
EFFICIENTNET_B0 = [
    (1, 16, 1, 1, 3),
    (6, 24, 2, 2, 3),
    (6, 40, 2, 2, 5),
    (6, 80, 3, 2, 3),
    (6, 112, 3, 1, 5),
    (6, 192, 4, 2, 5),
    (6, 320, 1, 1, 3),
]
# Each block's width, outputs, kernel size, stride, dilation and squeezed width.
# DeepLabV3 dilates the last three in place of a stride.
MOBILENET_V3_LARGE = [
    (16, 16, 3, 1, 1, 0),
    (64, 24, 3, 2, 1, 0),
    (72, 24, 3, 1, 1, 0),
    (72, 40, 5, 2, 1, 24),
    (120, 40, 5, 1, 1, 32),
    (120, 40, 5, 1, 1, 32),
    (240, 80, 3, 2, 1, 0),
    (200, 80, 3, 1, 1, 0),
    (184, 80, 3, 1, 1, 0),
    (184, 80, 3, 1, 1, 0),
    (480, 112, 3, 1, 1, 120),
    (672, 112, 3, 1, 1, 168),
    (672, 160, 5, 1, 2, 168),
    (960, 160, 5, 1, 2, 240),
    (960, 160, 5, 1, 2, 240),
]


def _conv_norm(
    inputs: int,
    outputs: int,
    size: int,
    stride: int = 1,
    dilation: int = 1,
    groups: int = 1,
) -> nn.Sequential:
    norm = nn.BatchNorm2d(outputs, momentum=None)
    nn.init.uniform_(norm.weight, 0.5, 1.5)
    nn.init.normal_(norm.bias, std=0.2)
    pad = size // 2 * dilation
    conv = nn.Conv2d(inputs, outputs, size, stride, pad, dilation, groups, bias=False)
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
    return for_images(nn.Sequential(*layers, *head), side)


def _activated(conv_norm: nn.Sequential, activation: Layer) -> nn.Sequential:
    # Mostly on the activation's straight part. Centred on its bend, a long chain of
    # random layers with few shortcuts amplifies any rounding, PyTorch's included.
    nn.init.normal_(conv_norm[1].bias, mean=1.5, std=0.2)
    return conv_norm.append(activation())


class SqueezeExcite(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, width: int, squeezed: int, activation: Layer, gate: Layer):
        super().__init__()
        self.scale = nn.Sequential(
            nn.AdaptiveAvgPool2d(1),
            nn.Conv2d(width, squeezed, 1),
            activation(),
            nn.Conv2d(squeezed, width, 1),
            gate(),
        )

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = x * self.scale(x)
        return y


class InvertedResidual(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(
        self,
        channels: tuple[int, int, int],
        size: int,
        stride: int,
        activation: Layer,
        excite: nn.Module | None,
        dilation: int = 1,
    ):
        super().__init__()
        inputs, width, outputs = channels
        self.branch = nn.Sequential()
        if width != inputs:
            self.branch.append(_activated(_conv_norm(inputs, width, 1), activation))
        depthwise = _conv_norm(width, width, size, stride, dilation, groups=width)
        self.branch.append(_activated(depthwise, activation))
        if excite is not None:
            self.branch.append(excite)
        project = _conv_norm(width, outputs, 1)
        self.branch.append(project)
        self.has_shortcut = inputs == outputs and stride == 1
        if self.has_shortcut:
            nn.init.uniform_(project[1].weight, 0.05, 0.25)

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.branch(x)
        return x + y if self.has_shortcut else y


def _classifier(
    stages: list[tuple[int, int, int, int, int]],
    activation: Layer,
    excites: bool,
    small: bool,
) -> Model:
    inputs, features = 32, 64 if small else 1280
    layers: list[nn.Module] = [_activated(_conv_norm(3, inputs, 3, 2), activation)]
    for expansion, outputs, blocks, stride, size in stages[: 2 if small else None]:
        for step in [stride] + [1] * (blocks - 1):
            width, excite = inputs * expansion, None
            if excites:
                excite = SqueezeExcite(width, inputs // 4, activation, nn.Sigmoid)
            channels = (inputs, width, outputs)
            layers.append(InvertedResidual(channels, size, step, activation, excite))
            inputs = outputs
    layers.append(_activated(_conv_norm(inputs, features, 1), activation))
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(features, 1000)]
    return for_images(nn.Sequential(*layers, *head), 32 if small else 224)


mobilenet = partial(_classifier, MOBILENET_V2, nn.ReLU6, False)
efficientnet = partial(_classifier, EFFICIENTNET_B0, nn.SiLU, True)


class DeepLab(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, backbone: nn.Module, features: int, width: int):
        super().__init__()
        self.backbone = backbone
        self.pyramid = nn.ModuleList(
            _activated(_conv_norm(features, width, size, dilation=rate), nn.ReLU)
            for size, rate in [(1, 1), (3, 12), (3, 24), (3, 36)]
        )
        self.whole = nn.Sequential(
            nn.AdaptiveAvgPool2d(1), _activated(_conv_norm(features, width, 1), nn.ReLU)
        )
        self.head = nn.Sequential(
            _activated(_conv_norm(5 * width, width, 1), nn.ReLU),
            _activated(_conv_norm(width, width, 3), nn.ReLU),
            nn.Conv2d(width, 21, 1),
        )

    def forward(self, image: Tensor) -> Tensor:
        x = self.backbone(image)
        whole = functional.interpolate(self.whole(x), x.shape[2:], mode="bilinear")
        x = self.head(torch.cat([*(level(x) for level in self.pyramid), whole], 1))
        y: Tensor = functional.interpolate(x, image.shape[2:], mode="bilinear")
        return y


def deeplab(small: bool) -> Model:
    """DeepLabV3 on MobileNetV3-Large, with 21 classes."""
    inputs, (features, width, side) = 16, (32, 8, 32) if small else (960, 256, 224)
    layers: list[nn.Module] = [_activated(_conv_norm(3, inputs, 3, 2), nn.Hardswish)]
    blocks = MOBILENET_V3_LARGE[: 4 if small else None]
    for index, (inner, outputs, size, stride, dilation, squeezed) in enumerate(blocks):
        activation, excite = nn.ReLU if index < 6 else nn.Hardswish, None
        if squeezed:
            excite = SqueezeExcite(inner, squeezed, nn.ReLU, nn.Hardsigmoid)
        channels = (inputs, inner, outputs)
        layers.append(
            InvertedResidual(channels, size, stride, activation, excite, dilation)
        )
        inputs = outputs
    layers.append(_activated(_conv_norm(inputs, features, 1), nn.Hardswish))
    return for_images(DeepLab(nn.Sequential(*layers), features, width), side)
