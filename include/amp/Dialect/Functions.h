// Which functions the passes work on.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace amp {

/// The functions with bodies in a module and in the modules within it.
inline llvm::SmallVector<mlir::func::FuncOp>
getFunctions(mlir::ModuleOp module) {
  llvm::SmallVector<mlir::func::FuncOp> functions;
  module.walk<mlir::WalkOrder::PreOrder>([&](mlir::Operation *op) {
    auto function = mlir::dyn_cast<mlir::func::FuncOp>(op);
    if (function && !function.isExternal())
      functions.push_back(function);
    return mlir::isa<mlir::ModuleOp>(op) ? mlir::WalkResult::advance()
                                         : mlir::WalkResult::skip();
  });
  return functions;
}

} // namespace amp
