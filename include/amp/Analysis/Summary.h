// Counts that tell how much of a model is in a low type.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace amp {

struct Summary {
  /// Nodes other than constants and casts.
  int64_t ops = 0, lowOps = 0;
  /// Casts from one float type to another.
  int64_t casts = 0;
  int64_t weightBytes = 0;
  /// Of matrix products and convolutions. A dynamic size counts as 64.
  double flops = 0, lowFlops = 0;

  void addOp(bool isLow, double opFlops) {
    ops += 1;
    lowOps += isLow;
    flops += opFlops;
    lowFlops += isLow ? opFlops : 0;
  }
  double getLowShare() const { return flops > 0 ? lowFlops / flops : 0; }
};

Summary summarize(mlir::ModuleOp module);
int64_t countWeightBytes(mlir::func::FuncOp function);

/// Whether the summary counts the op.
bool isComputation(mlir::Operation *op);
/// The float type that the op works in, or null if it has none.
mlir::Type getPrecision(mlir::Operation *op);

} // namespace amp
