"""Writes classifier.onnx: a small residual image classifier with seeded weights."""

from pathlib import Path

import numpy as np
import onnx
import onnx.parser

GRAPH = """
<ir_version: 10, opset_import: ["" : 22]>
classifier (float[batch, 3, 32, 32] image) => (float[batch, 10] log_probabilities) {
    stem = Conv<pads = [1, 1, 1, 1]>(image, stem_weight, stem_bias)
    stem_relu = Relu(stem)
    pool = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(stem_relu)
    block = Conv<pads = [1, 1, 1, 1]>(pool, block_weight, block_bias)
    residual = Add(block, pool)
    block_relu = Relu(residual)
    average = GlobalAveragePool(block_relu)
    features = Flatten(average)
    logits = Gemm<transB = 1>(features, head_weight, head_bias)
    log_probabilities = LogSoftmax(logits)
}
"""
LAYERS = {"stem": (16, 3, 3, 3), "block": (16, 16, 3, 3), "head": (10, 16)}


def main() -> None:
    """Write the model beside this script."""
    model = onnx.parser.parse_model(GRAPH)
    random = np.random.default_rng(0)
    for layer, shape in LAYERS.items():
        weight = random.normal(0, np.prod(shape[1:]) ** -0.5, shape)
        bias = random.normal(0, 0.1, shape[0])
        for part, array in (("weight", weight), ("bias", bias)):
            tensor = onnx.numpy_helper.from_array(
                array.astype(np.float32), f"{layer}_{part}"
            )
            model.graph.initializer.append(tensor)
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, Path(__file__).with_name("classifier.onnx"))


if __name__ == "__main__":
    main()
