"""The pretrained models, and where their exports are kept."""

from dataclasses import dataclass
from pathlib import Path

from bench import cache
from bench.arrays import Arrays, load_arrays


@dataclass(frozen=True)
class Model:
    name: str
    title: str
    source: str  # on Hugging Face
    exporter: str  # "tracing", "dynamo", or the repository of a published ONNX file


MODELS = {
    model.name: model
    for model in [
        Model(
            "minilm",
            "MiniLM",
            "sentence-transformers/all-MiniLM-L6-v2",
            "Xenova/all-MiniLM-L6-v2",
        ),
        Model("bert", "BERT-base", "google-bert/bert-base-uncased", "tracing"),
        Model("gpt2", "GPT-2", "openai-community/gpt2", "dynamo"),
        Model("vit", "ViT-base", "google/vit-base-patch16-224", "dynamo"),
        Model("resnet50", "ResNet-50", "timm/resnet50.a1_in1k", "dynamo"),
        Model("detr", "DETR", "facebook/detr-resnet-50", "tracing"),
        Model("whisper-encoder", "Whisper encoder", "openai/whisper-tiny", "dynamo"),
        Model("t5-encoder", "flan-t5 encoder", "google/flan-t5-base", "tracing"),
        Model("t5-decoder", "flan-t5 decoder", "google/flan-t5-base", "tracing"),
    ]
}


@dataclass(frozen=True)
class Export:
    """A model's file, its samples, and ONNX Runtime's answers to them in f32."""

    folder: Path
    key: str

    @property
    def file(self) -> Path:
        return self.folder / "model.onnx"

    @property
    def calibration(self) -> Path:
        return self.folder / "calibration"

    @property
    def samples(self) -> list[Path]:
        return sorted(self.folder.glob("samples/*.npz"))

    def load_expected(self, sample: Path) -> Arrays:
        return load_arrays(self.folder / "expected" / sample.name)


def get_export(model: Model) -> Export:
    """Download and export a model, unless the cache has it."""

    def fill(folder: Path) -> None:
        from bench.models.export import export  # PyTorch takes seconds to import.

        export(model, folder)

    here = Path(__file__).parent
    code = [here / name for name in ("inputs.py", "networks.py", "export.py")]
    packages = ["torch", "transformers", "timm", "onnxscript", "onnxruntime"]
    key = cache.digest_export(model, code, packages)
    return Export(
        cache.provide(cache.get_root() / "models" / model.name, key, fill), key
    )
