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
  virtual ~Frame() = default;

  /// Gives the operands of the block's terminator.
  virtual Data run(mlir::Block &block, ArrayRef<Datum> arguments);

  /// The innermost op that is running, which after a failure is the culprit.
  mlir::Operation *current = nullptr;

protected:
  /// An op's regions go through `run`.
  Data runOp(mlir::Operation &op, ArrayRef<Datum> operands);

  Evaluator &evaluator;
  llvm::DenseMap<mlir::Value, Datum> values;

private:
  void findLastUses(mlir::Block &block);
  Data getOperands(mlir::Operation &op) const;
  Data runLoop(LoopOp op, ArrayRef<Datum> operands);
  Data runScan(ScanOp op, ArrayRef<Datum> operands);

  Watcher watcher;
  /// The values that nothing needs after an op.
  llvm::DenseMap<mlir::Operation *, llvm::SmallVector<mlir::Value, 2>> expiring;
  llvm::DenseSet<mlir::Block *> surveyed;
};

/// Interpreter::run in a given frame. Every failure is reported.
mlir::FailureOr<std::vector<TensorRef>> runFunction(Frame &frame,
                                                    mlir::func::FuncOp function,
                                                    ArrayRef<TensorRef> inputs,
                                                    int threads);

} // namespace amp::exec
