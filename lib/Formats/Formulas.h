// The ops that TensorFlow and PyTorch both have and the dialect lacks, as typed
// ops.
#pragma once

#include "NodeBuilder.h"

namespace amp::formulas {

/// 1 + x rounds, and so does e^x. What was lost brings back a small x's digits.
mlir::Value log1p(NodeBuilder &n, Term x);
mlir::Value expm1(NodeBuilder &n, Term x);

/// The remainder with the sign of the divisor.
mlir::Value floorMod(NodeBuilder &n, Term x, Term y);
/// The quotient of integers, rounded down.
mlir::Value floorDivide(NodeBuilder &n, Term x, Term y);

/// The elements in the opposite order along each of `axes`.
mlir::Value flip(NodeBuilder &n, Term x, llvm::ArrayRef<int64_t> axes);
/// Running sums, or else running products.
mlir::Value accumulate(NodeBuilder &n, bool sums, Term x, Term axis,
                       Attributes parameters = {});

} // namespace amp::formulas
