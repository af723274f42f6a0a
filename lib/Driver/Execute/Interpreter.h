// Runs a function op by op on the CPU, on inputs of any shape.
#pragma once

#include "amp/Runtime/Tensor.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace amp {

using TensorRef = std::shared_ptr<const rt::Tensor>;

/// Results are those of an exact plan: each op's are rounded to their types,
/// and sums accumulate in f32. Compiled code is shared among ops, functions,
/// shapes and runs, so keep one interpreter for a whole job. Every failure is
/// reported at the op's location.
class Interpreter {
public:
  /// No `threads` takes OMP_NUM_THREADS, or else every core.
  static mlir::FailureOr<std::unique_ptr<Interpreter>>
  create(mlir::MLIRContext &context, int threads = 0);
  virtual ~Interpreter() = default;

  /// Reports every op that cannot be run, in one go.
  virtual mlir::LogicalResult checkRunnable(mlir::func::FuncOp function) = 0;

  /// Sees each op but constants and terminators just after it has run, in a
  /// region once for each time that it does. An operand or result that is
  /// absent, or is no tensor, is null.
  using Observer = llvm::function_ref<void(mlir::Operation *op,
                                           llvm::ArrayRef<TensorRef> operands,
                                           llvm::ArrayRef<TensorRef> results)>;
  /// Comes just before the observer, and may replace an op's results by others
  /// of the same element types. Later ops read those.
  using Editor = llvm::function_ref<void(
      mlir::Operation *op, llvm::ArrayRef<TensorRef> operands,
      llvm::MutableArrayRef<TensorRef> results)>;

  /// The function must be well typed, and is not changed. `inputs` have the
  /// arguments' element types; a null one takes the argument's default.
  virtual mlir::FailureOr<std::vector<TensorRef>>
  run(mlir::func::FuncOp function, llvm::ArrayRef<TensorRef> inputs,
      Observer observer = {}, Editor editor = {}) = 0;

  /// One op without regions, on operands of its operands' element types. A null
  /// operand that a constant defines takes that constant.
  virtual mlir::FailureOr<std::vector<TensorRef>>
  evaluate(mlir::Operation *op, llvm::ArrayRef<TensorRef> operands) = 0;

  /// How many kernels have been compiled so far.
  virtual size_t getKernelCount() const = 0;
};

} // namespace amp
