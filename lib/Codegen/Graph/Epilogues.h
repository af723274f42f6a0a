// Library calls, and the ops after them that they can do on the way.
#pragma once

#include "Graph/Shapes.h"

namespace amp::codegen {

struct LibraryCall {
  /// The contraction, then the ops of its epilogue.
  SmallVector<Operation *, 4> ops;
  /// Broadcasts along every axis of the result but its channels or columns. A
  /// constant may be narrower than the result.
  Value bias;
  /// Broadcasts to the result, and is scaled by `beta`.
  Value residual;
  float beta = 1;
  rt::Activation activation = rt::Activation::None;

  Operation *getContraction() const { return ops.front(); }
  Value getResult() const { return ops.back()->getResult(0); }
  SmallVector<Value> getOperands() const;
};

/// Each call, under its result. In an exact plan, a call is one source op.
llvm::DenseMap<Value, LibraryCall>
findLibraryCalls(mlir::Block &block, rt::Target target, bool exact);

} // namespace amp::codegen
