// One run of a function: its values, and the control flow among its ops.
#pragma once

#include "Execute/Evaluator.h"

namespace amp::exec {

class Frame {
public:
  /// Sees an op that has run. It may replace its results.
  using Watcher = llvm::function_ref<void(
      mlir::Operation *, ArrayRef<Datum> operands, Data &results)>;

  explicit Frame(Evaluator &evaluator, Watcher watcher = {})
      : evaluator(evaluator), watcher(watcher) {}

  /// Gives the operands of the block's terminator.
  Data run(mlir::Block &block, ArrayRef<Datum> arguments);

  /// The innermost op that is running, which after a failure is the culprit.
  mlir::Operation *current = nullptr;

private:
  void findLastUses(mlir::Block &block);
  Data getOperands(mlir::Operation &op) const;
  Data runOp(mlir::Operation &op, ArrayRef<Datum> operands);
  Data runLoop(LoopOp op, ArrayRef<Datum> operands);
  Data runScan(ScanOp op, ArrayRef<Datum> operands);

  Evaluator &evaluator;
  Watcher watcher;
  llvm::DenseMap<mlir::Value, Datum> values;
  /// The values that nothing needs after an op.
  llvm::DenseMap<mlir::Operation *, llvm::SmallVector<mlir::Value, 2>> expiring;
  llvm::DenseSet<mlir::Block *> surveyed;
};

} // namespace amp::exec
