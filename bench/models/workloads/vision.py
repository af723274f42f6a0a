"""A detector, a segmenter and a classifier.

torchvision's weights are not on Hugging Face. So its two networks take timm's trained
MobileNetV3 as far as the layers match, and are seeded beyond that.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from torch import Tensor
from torchvision import models
from torchvision.transforms import v2

from bench.models.inputs import CALIBRATION, JUDGING, load_photograph
from bench.models.workloads.writing import (
    check_against_pytorch,
    save,
    save_sample,
    trace,
)

MEAN, DEVIATION = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


class Wrapped(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, model: Any, call: Callable[[Tensor], tuple[Tensor, ...]]):
        super().__init__()
        self.model, self.call = model, call

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        return self.call(image)


def load_images(names: list[str], framing: Any, normalize: bool) -> Tensor:
    scale = v2.Compose([v2.ToImage(), framing, v2.ToDtype(torch.float32, scale=True)])
    images = torch.stack([scale(load_photograph(name)) for name in names])
    result: Tensor = v2.Normalize(MEAN, DEVIATION)(images) if normalize else images
    return result


def borrow_backbone(model: Any, size: int) -> None:
    """Copy the trained layers, and give the other batch norms true statistics."""

    def list_layers(module: Any) -> list[Any]:
        kinds = (torch.nn.Conv2d, torch.nn.BatchNorm2d)
        return [each for each in module.modules() if isinstance(each, kinds)]

    trained = timm.create_model(
        "hf_hub:timm/mobilenetv3_large_100.ra_in1k", pretrained=True
    )
    model.eval()
    layers = list_layers(model)
    for ours, theirs in zip(layers.copy(), list_layers(trained), strict=False):
        if ours.weight.shape != theirs.weight.shape:
            break
        ours.load_state_dict(theirs.state_dict())
        if isinstance(ours, torch.nn.BatchNorm2d):
            ours.eps = theirs.eps
        layers.remove(ours)
    for layer in layers:
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.reset_running_stats()
            layer.momentum = None
            layer.train()
    names = CALIBRATION.photographs[0] * 8
    crops = load_images(names, v2.RandomResizedCrop(size), normalize=True)
    with torch.no_grad():
        features = model.backbone(crops)
        if hasattr(model, "head"):
            model.head(list(features.values()))
        else:
            model.classifier(features["out"])
    model.eval()


def write(
    folder: Path, module: Wrapped, outputs: list[str], size: int, normalize: bool
) -> None:
    def load(name: str) -> dict[str, Any]:
        image = load_images([name], v2.Resize((size, size)), normalize)
        return {"image": np.ascontiguousarray(image.numpy())}

    examples = [load(name) for name in CALIBRATION.photographs[0]]
    for index, example in enumerate(examples):
        save(folder, "calibration", example, index)
    counted = {name: {0: "count"} for name in outputs} if "boxes" in outputs else None
    trace(module, examples[0], outputs, folder, counted)
    feeds = load(JUDGING.photographs[0][0])
    expected = save_sample(folder, feeds)
    if not counted:  # Boxes with nearly equal scores may change places.
        check_against_pytorch(module, feeds, expected)


def export_ssdlite(folder: Path) -> None:
    torch.manual_seed(0)
    model = models.detection.ssdlite320_mobilenet_v3_large(
        weights_backbone=None, image_mean=MEAN, image_std=DEVIATION
    )
    borrow_backbone(model, 320)
    outputs = ["boxes", "scores", "labels"]

    def detect(image: Tensor) -> tuple[Tensor, ...]:
        (found,) = model([image[0]])
        return tuple(found[name] for name in outputs)

    write(folder, Wrapped(model, detect), outputs, 320, normalize=False)


def export_deeplab(folder: Path) -> None:
    torch.manual_seed(0)
    model = models.segmentation.deeplabv3_mobilenet_v3_large(weights_backbone=None)
    borrow_backbone(model, 224)
    module = Wrapped(model, lambda image: (model(image)["out"],))
    write(folder, module, ["logits"], 224, normalize=True)


def export_efficientnet(folder: Path) -> None:
    model = timm.create_model("hf_hub:timm/efficientnet_b0.ra_in1k", pretrained=True)
    module = Wrapped(model, lambda image: (model(image),))
    write(folder, module, ["logits"], 224, normalize=True)
