"""The seven models, their batch sizes, and inputs of those sizes."""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench import cache
from bench.arrays import Arrays, load_arrays
from bench.models.catalog import MODELS, Export, get_export
from bench.options import add_choices

TOKENS = 128


@dataclass(frozen=True)
class Subject:
    name: str
    title: str
    gpu_batch: int  # The GPU kit has the same figures.
    cpu_batch: int
    folder: str = ""  # of its export, unless MODELS has one


SUBJECTS = {
    subject.name: subject
    for subject in [
        Subject("resnet50", "ResNet-50", 128, 8),
        Subject("mobilenet", "MobileNetV2", 128, 8, "mobilenet"),
        Subject("efficientnet", "EfficientNet-B0", 128, 8, "efficientnet-batched"),
        Subject("deeplab", "DeepLabV3", 32, 8, "deeplab-batched"),
        Subject("bert", "BERT-base", 64, 4),
        Subject("gpt2", "GPT-2", 16, 4),
        Subject("vit", "ViT-base", 64, 4),
    ]
}


def get_subject_export(subject: Subject) -> Export:
    """Download and export a model with a dynamic batch, unless the cache has it."""
    if not subject.folder:
        return get_export(MODELS[subject.name])

    def fill(folder: Path) -> None:
        from bench.performance.export import export  # PyTorch takes seconds to import.

        export(subject.name, folder)

    here = Path(__file__).parent
    shared = ["inputs.py", "workloads/vision.py", "workloads/writing.py"]
    code = [here / "export.py", *(here.parent / "models" / name for name in shared)]
    packages = ["torch", "torchvision", "timm", "onnxruntime"]
    key = cache.digest_export(subject.name, code, packages)
    folder = cache.get_root() / "models" / subject.folder
    return Export(cache.provide(folder, key, fill), key)


def make_inputs(export: Export, batch: int) -> Arrays:
    """Repeat the export's photographs or texts to fill a batch.

    Each text is repeated to 128 tokens, and keeps its share of padding at the end.
    """
    sample = load_arrays(export.samples[0])
    if "attention_mask" in sample:
        mask = sample["attention_mask"]
        lengths = mask.sum(1, keepdims=True)
        positions = np.arange(TOKENS)
        sample = {
            name: np.take_along_axis(array, positions % lengths, 1)
            for name, array in sample.items()
        }
        used = positions < TOKENS * lengths // mask.shape[1]
        sample["attention_mask"] = used.astype(mask.dtype)
    return {
        name: array[np.arange(batch) % len(array)] for name, array in sample.items()
    }


def read_count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive whole number")
    return int(text)


def add_selection(parser: argparse.ArgumentParser) -> None:
    add_choices(parser, "--models", SUBJECTS)
    parser.add_argument(
        "--batches",
        nargs="+",
        type=read_count,
        metavar="N",
        help="batch sizes (default: 1, and each model's full batch)",
    )


def select(options: argparse.Namespace, on_gpu: bool) -> list[tuple[Subject, int]]:
    """Pair each chosen model with each of its batch sizes."""
    pairs = []
    for subject in (SUBJECTS[name] for name in dict.fromkeys(options.models)):
        full = subject.gpu_batch if on_gpu else subject.cpu_batch
        pairs += [(subject, n) for n in dict.fromkeys(options.batches or (1, full))]
    return pairs
