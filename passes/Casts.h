// Makes casts, each in the dialect of the ops around it.
#pragma once

#include "mlir/IR/Builders.h"

namespace amp {

/// Converts the tensor `source` to another element type, for `users`. The first
/// of their dialects that has a cast supplies it, or else the source's, or else
/// amp.
mlir::Value createCast(mlir::OpBuilder &builder, mlir::Value source,
                       mlir::Type element,
                       llvm::ArrayRef<mlir::Operation *> users);

/// Whether another dialect's cast ends no longer a chain than createCast makes.
bool isShortestCast(mlir::Operation *cast);

} // namespace amp
