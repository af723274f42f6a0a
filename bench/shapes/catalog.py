"""The architectures that are mutated, and where their exports are kept."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import onnx

from bench import cache
from bench.arrays import Arrays, load_arrays

MODEL = "model.onnx"
WEIGHTS = "weights.data"
SAMPLE = "sample.npz"


@dataclass(frozen=True)
class Architecture:
    name: str
    title: str
    exporter: str  # "tracing" or "dynamo"
    dynamic: bool  # whether the inputs' sizes are left open


ARCHITECTURES = {
    architecture.name: architecture
    for architecture in [
        Architecture("alexnet", "AlexNet", "tracing", dynamic=False),
        Architecture("googlenet", "GoogLeNet", "tracing", dynamic=True),
        Architecture("resnet", "ResNet-18 with an FPN", "dynamo", dynamic=True),
        Architecture("mobilenet", "MobileNetV2", "tracing", dynamic=False),
        Architecture("deeplab", "DeepLabV3", "dynamo", dynamic=False),
        Architecture("dpt", "DPT", "dynamo", dynamic=False),
        Architecture("swin", "Swin", "dynamo", dynamic=False),
        Architecture("bert", "BERT", "dynamo", dynamic=True),
        Architecture("gpt2", "GPT-2", "tracing", dynamic=True),
    ]
}


@dataclass(frozen=True)
class Export:
    """A graph, its weights in a file that all its mutants share, and one sample."""

    architecture: Architecture
    folder: Path
    key: str

    @property
    def file(self) -> Path:
        return self.folder / MODEL

    def load_graph(self) -> onnx.ModelProto:
        return onnx.load(self.file, load_external_data=False)

    def load_sample(self) -> Arrays:
        return load_arrays(self.folder / SAMPLE)

    def get_input_shapes(self) -> dict[str, tuple[int, ...]]:
        """Return the sample's shapes, if the graph leaves them open."""
        sample = self.load_sample() if self.architecture.dynamic else {}
        return {name: array.shape for name, array in sample.items()}

    def copy_weights(self, folder: Path) -> None:
        """Let mutants be saved in `folder`. Loaders refuse links to external data."""
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(self.folder / WEIGHTS, folder / WEIGHTS)


def get_export(architecture: Architecture) -> Export:
    """Export an architecture with random weights, unless the cache has it."""

    def fill(folder: Path) -> None:
        from bench.shapes.export import export  # PyTorch takes seconds to import.

        export(architecture, folder)

    here = Path(__file__).parent
    code = [here / "networks.py", here / "export.py", here.parent / "models/export.py"]
    packages = ["torch", "torchvision", "transformers", "onnx", "onnxscript"]
    key = cache.digest_export(architecture, code, packages)
    folder = cache.get_root() / "architectures" / architecture.name
    return Export(architecture, cache.provide(folder, key, fill), key)
