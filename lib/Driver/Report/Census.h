// The little that the summary needs to know of a model as it arrived.
#pragma once

#include "amp/Dialect/Precision.h"
#include "mlir/IR/BuiltinOps.h"

namespace amp {

struct Census {
  Census() = default;
  explicit Census(mlir::ModuleOp module);

  int64_t ops = 0, weightBytes = 0;
  /// Of every op's kind and element types, in order.
  llvm::hash_code types = 0;
  /// The ops that work in f16 or bf16.
  llvm::DenseSet<mlir::Operation *> lowOps;
};

} // namespace amp
