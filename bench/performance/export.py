"""Exports the CNNs that the other benchmarks lack, or have only at batch 1."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from torchvision import models
from torchvision.transforms import v2

from bench.arrays import Arrays
from bench.models.inputs import CALIBRATION, JUDGING
from bench.models.workloads.vision import Wrapped, borrow_backbone, load_images
from bench.models.workloads.writing import (
    check_against_pytorch,
    save,
    save_sample,
    trace,
)

SIDE = 224
CLASSIFIERS = {
    "mobilenet": "timm/mobilenetv2_100.ra_in1k",
    "efficientnet": "timm/efficientnet_b0.ra_in1k",
}


def load(names: list[str]) -> Arrays:
    images = load_images(names, v2.Resize((SIDE, SIDE)), normalize=True)
    return {"image": np.ascontiguousarray(images.numpy())}


def build(name: str) -> Wrapped:
    model: Any
    if name in CLASSIFIERS:
        model = timm.create_model(f"hf_hub:{CLASSIFIERS[name]}", pretrained=True)
        return Wrapped(model, lambda image: (model(image),))
    torch.manual_seed(0)
    model = models.segmentation.deeplabv3_mobilenet_v3_large(weights_backbone=None)
    borrow_backbone(model, SIDE)
    return Wrapped(model, lambda image: (model(image)["out"],))


def export(name: str, folder: Path) -> None:
    print(f"bench: exporting {name} to {folder}", file=sys.stderr)
    module = build(name)
    # Traced at batch 1 and judged at 2, so that a frozen size is found.
    example = load(CALIBRATION.photographs[0][:1])
    save(folder, "calibration", example)
    axes = {value: {0: "batch"} for value in ("image", "logits")}
    trace(module, example, ["logits"], folder, axes)
    feeds = load(JUDGING.photographs[0])
    check_against_pytorch(module, feeds, save_sample(folder, feeds))
