// Changes the types at a function's border.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace amp {

/// Gives these arguments and results, which are float tensors, the element type
/// `low`. Casts keep the body as it was, and painting then places them afresh.
/// Fails, having changed nothing, if an argument's default does not fit.
mlir::LogicalResult lowerIo(mlir::func::FuncOp function,
                            llvm::ArrayRef<unsigned> arguments,
                            llvm::ArrayRef<unsigned> results, mlir::Type low);

} // namespace amp
