// Recognises (x - mean(x)) / sqrt(...) * scale + shift, wherever casts stand.
#pragma once

#include "mlir/IR/Operation.h"

namespace amp {

struct LayerNormPattern {
  mlir::Value input;
  /// The mean and the subtractions, which read the input.
  llvm::SmallVector<mlir::Operation *, 3> readers;
  /// The scale and the shift.
  llvm::SmallVector<mlir::Operation *, 2> affine;
};

/// Matches a layer norm of floats that starts with `mean`.
std::optional<LayerNormPattern> matchLayerNorm(mlir::Operation *mean);

} // namespace amp
