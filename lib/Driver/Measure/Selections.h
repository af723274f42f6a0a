// Ops that choose among floats, where a small error may change the choice.
#pragma once

#include "Execute/Interpreter.h"

namespace amp::measure {

/// The values that `value` is computed from directly, through regions too.
llvm::SmallVector<mlir::Value> getSources(mlir::Value value);
/// The values that `roots` are computed from, and themselves. A tensor whose
/// shape alone is read is left out.
llvm::SetVector<mlir::Value> findUpstream(llvm::ArrayRef<mlir::Value> roots);

/// A NonMaxSuppression, TopK, ArgMax, ArgMin or NonZero that floats decide.
struct Selection {
  mlir::Operation *op;
  /// The floats that enter it, or enter the comparisons that lead to it.
  llvm::SmallVector<mlir::OpOperand *, 2> entries;
  /// The others that it follows.
  llvm::SmallVector<mlir::Operation *, 1> after;
};

std::vector<Selection> findSelections(mlir::func::FuncOp function);

/// The selecting ops on whose choices `value` depends.
llvm::SmallVector<mlir::Operation *, 1> findSelectors(mlir::Value value);

/// Makes one run of a selecting op give the `indices` that another run chose.
/// TopK's values are then its own operand's, at those indices.
void imposeChoice(mlir::Operation *op, const TensorRef &indices,
                  llvm::ArrayRef<TensorRef> operands,
                  llvm::MutableArrayRef<TensorRef> results);

/// How many items two runs of a selecting op both chose, in whatever order.
struct Overlap {
  double shared = 0, total = 0;

  double getShare() const { return total ? shared / total : 1; }
};
/// The tensors are the op's last result, which holds indices.
Overlap findOverlap(mlir::Operation *op, const rt::Tensor &got,
                    const rt::Tensor &want);

} // namespace amp::measure
