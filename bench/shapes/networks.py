"""Builds each architecture from its own library, small and untrained."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import transformers as hf
from torch import Tensor, nn
from torchvision import models
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone

CLASSES = 10
VOCABULARY = 500


@dataclass(frozen=True)
class Specimen:
    module: Any
    sample: dict[str, Tensor]  # the module's arguments, by name
    fields: tuple[str, ...] = ()  # of its result, unless that is one tensor


def make_images(height: int, width: int) -> Tensor:
    return torch.randn(2, 3, height, width)


def make_tokens() -> dict[str, Tensor]:
    tokens = torch.randint(VOCABULARY, (2, 11))
    return {"input_ids": tokens, "attention_mask": torch.ones_like(tokens)}


def build_alexnet() -> Specimen:
    module = models.alexnet()
    # The original's two hidden layers take 220 MB.
    module.classifier[1] = nn.Linear(module.classifier[1].in_features, 192)
    module.classifier[4] = nn.Linear(192, 192)
    module.classifier[6] = nn.Linear(192, CLASSES)
    return Specimen(module, {"x": make_images(224, 224)})


def build_googlenet() -> Specimen:
    module = models.googlenet(num_classes=CLASSES, aux_logits=False, init_weights=False)
    return Specimen(module, {"x": make_images(96, 128)})


def build_resnet() -> Specimen:
    module = resnet_fpn_backbone(backbone_name="resnet18", weights=None)
    return Specimen(module, {"x": make_images(96, 128)}, ("0", "1", "2", "3", "pool"))


def build_mobilenet() -> Specimen:
    module = models.mobilenet_v2(num_classes=CLASSES, width_mult=0.5)
    return Specimen(module, {"x": make_images(128, 128)})


def build_deeplab() -> Specimen:
    module = models.segmentation.deeplabv3_mobilenet_v3_large(
        weights_backbone=None, num_classes=CLASSES
    )
    return Specimen(module, {"x": make_images(97, 129)}, ("out",))


def build_dpt() -> Specimen:
    config = hf.DPTConfig(
        hidden_size=48,
        num_hidden_layers=4,
        num_attention_heads=3,
        intermediate_size=96,
        image_size=96,
        backbone_out_indices=[0, 1, 2, 3],
        neck_hidden_sizes=[12, 24, 48, 96],
        fusion_hidden_size=32,
    )
    sample = {"pixel_values": make_images(96, 96)}
    return Specimen(hf.DPTForDepthEstimation(config), sample, ("predicted_depth",))


def build_swin() -> Specimen:
    module = models.SwinTransformer(
        patch_size=[4, 4],
        embed_dim=24,
        depths=[2, 2],
        num_heads=[3, 6],
        window_size=[7, 7],
        num_classes=CLASSES,
    )
    # The windows do not divide this size, so that every block pads.
    return Specimen(module, {"x": make_images(96, 96)})


def build_bert() -> Specimen:
    config = hf.BertConfig(
        vocab_size=VOCABULARY,
        hidden_size=96,
        num_hidden_layers=3,
        num_attention_heads=4,
        intermediate_size=384,
    )
    fields = ("last_hidden_state", "pooler_output")
    return Specimen(hf.BertModel(config), make_tokens(), fields)


def build_gpt2() -> Specimen:
    config = hf.GPT2Config(
        vocab_size=VOCABULARY,
        n_embd=96,
        n_layer=3,
        n_head=4,
        bos_token_id=0,
        eos_token_id=0,
        use_cache=False,
        attn_implementation="eager",
    )
    return Specimen(hf.GPT2LMHeadModel(config), make_tokens(), ("logits",))


BUILDERS: dict[str, Callable[[], Specimen]] = {
    "alexnet": build_alexnet,
    "googlenet": build_googlenet,
    "resnet": build_resnet,
    "mobilenet": build_mobilenet,
    "deeplab": build_deeplab,
    "dpt": build_dpt,
    "swin": build_swin,
    "bert": build_bert,
    "gpt2": build_gpt2,
}
