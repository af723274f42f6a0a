// Results on which ONNX's reference and ONNX Runtime disagree.
#pragma once

namespace mlir {
class Operation;
}

namespace amp::codegen {

/// Warns if `op` has such a result. Its shapes must be static and its
/// parameters constant.
void warnIfDisputed(mlir::Operation *op);

} // namespace amp::codegen
