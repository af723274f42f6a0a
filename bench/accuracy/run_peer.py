"""Converts one model with one peer: a script, run in that peer's environment.

Every peer has its defaults, except that the model's inputs and outputs stay f32.
"""

import argparse
from pathlib import Path
from typing import Any

import onnx


def run_onnxruntime(source: Path, dtype: str, calibration: Path) -> Any:
    from onnxruntime.transformers.onnx_model import OnnxModel

    model = OnnxModel(onnx.load(source))
    model.convert_float_to_float16(keep_io_types=True)
    model.topological_sort()  # As its own save_model_to_file does.
    return model.model


def run_onnxconverter(source: Path, dtype: str, calibration: Path) -> Any:
    from onnxconverter_common.float16 import convert_float_to_float16

    return convert_float_to_float16(onnx.load(source), keep_io_types=True)


def run_autocast(source: Path, dtype: str, calibration: Path) -> Any:
    from modelopt.onnx.autocast import convert_to_mixed_precision

    return convert_to_mixed_precision(
        str(source),
        low_precision_type={"f16": "fp16", "bf16": "bf16"}[dtype],
        keep_io_types=True,
        calibration_data=str(calibration),
    )


PEERS = {
    "onnxruntime": run_onnxruntime,
    "onnxconverter-common": run_onnxconverter,
    "nvidia-modelopt": run_autocast,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("dtype", choices=["f16", "bf16"])
    for name in ("source", "calibration", "output"):
        parser.add_argument(name, type=Path)
    args = parser.parse_args()
    onnx.save(PEERS[args.peer](args.source, args.dtype, args.calibration), args.output)
