"""The workloads, and where their exports are kept."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from bench import cache
from bench.models.catalog import MODELS, Export, get_export

SEARCH = ("--calibrate", "--tolerance=1e-2")


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    exporter: str = ""  # "module.function" here, unless MODELS has the export
    flags: tuple[str, ...] = ()  # amp-opt's; --calibrate gets the samples


WORKLOADS = {
    workload.name: workload
    for workload in [
        Workload("whisper-decoder", "Whisper-tiny decoder", "decoders.export_whisper"),
        Workload("llama", "SmolLM2, first 4 layers", "decoders.export_llama"),
        Workload("gpt2", "GPT-2"),
        Workload("detr", "DETR", flags=SEARCH),
        Workload("ssdlite", "SSDlite, partly seeded", "vision.export_ssdlite"),
        Workload("deeplab", "DeepLabV3, seeded head", "vision.export_deeplab"),
        Workload("efficientnet", "EfficientNet-B0", "vision.export_efficientnet"),
        Workload("piper", "piper, en_US-ljspeech-medium", "voice.export_piper"),
    ]
}


def get_workload_export(workload: Workload) -> Export:
    """Download and export a model, unless the cache has it.

    A decoder's sample is its first step, and its answers hold every step's.
    """
    if not workload.exporter:
        return get_export(MODELS[workload.name])
    module, function = workload.exporter.split(".")

    def fill(folder: Path) -> None:
        # PyTorch takes seconds to import.
        getattr(import_module(f"{__package__}.{module}"), function)(folder)

    here = Path(__file__).parent
    code = [here / f"{name}.py" for name in (module, "voice", "writing")]
    packages = ["torch", "torchvision", "transformers", "timm", "onnxruntime"]
    key = cache.digest_export(
        workload.exporter, [*code, here.parent / "inputs.py"], packages
    )
    folder = cache.get_root() / "models" / workload.name
    return Export(cache.provide(folder, key, fill), key)
