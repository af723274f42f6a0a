"""A small model of each operator from ONNX's backend tests, and what those lack."""

from pathlib import Path

import onnx
import onnx.parser

LARGEST = 4096
WITH_FUNCTION = """
<ir_version: 10, opset_import: ["" : 21, "local" : 1]>
g (float[n,2] x) => (float[n,2] y) <float[2,2] w = {1,2,3,4}> {
  h = local.layer <slope = 0.5> (x, w)
  y = local.layer (h, w)
}
<domain: "local", opset_import: ["" : 21]>
layer <slope: float = 0.1> (a, b) => (c) {
  p = MatMul(a, b)
  c = LeakyRelu <alpha: float = @slope> (p)
}
"""


def make_stored_apart():
    """The harness puts weights.bin beside every model."""
    model = onnx.parser.parse_model(WITH_FUNCTION)
    weight = model.graph.initializer[0]
    weight.ClearField("float_data")
    weight.data_location = weight.EXTERNAL
    for key, value in {"location": "weights.bin", "offset": 64, "length": 16}.items():
        weight.external_data.add(key=key, value=str(value))
    return model


def make_sparse():
    model = onnx.parser.parse_model(WITH_FUNCTION)
    model.graph.ClearField("initializer")
    model.graph.sparse_initializer.add(
        values=onnx.helper.make_tensor("w", onnx.TensorProto.FLOAT, [2], [1, 2]),
        indices=onnx.helper.make_tensor("", onnx.TensorProto.INT64, [2], [0, 3]),
        dims=[2, 2],
    )
    return model


def list_seeds():
    own = onnx.parser.parse_model(WITH_FUNCTION), make_stored_apart(), make_sparse()
    yield from (model.SerializeToString() for model in own)
    seen = set()
    for path in sorted(Path(onnx.__file__).parent.glob("backend/test/data/*/*/*.onnx")):
        if path.stat().st_size <= LARGEST:
            ops = {node.op_type for node in onnx.load(path).graph.node}
            if not ops <= seen:
                seen |= ops
                yield path.read_bytes()
