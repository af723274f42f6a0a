// The function bodies by which ONNX defines its composite operators.
#pragma once

#include "amp/Dialect/Ops.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace amp {

/// A module with one function that does what the op does, on any sizes. It
/// takes and returns those of the op's values that are present, with low types
/// as f32. `operands` are the op's types, ranked where that is known. Null if
/// ONNX has no body for these.
mlir::OwningOpRef<mlir::ModuleOp> importOnnxBody(ForeignOp op,
                                                 mlir::TypeRange operands);

/// Replaces each foreign op that `wanted` accepts, and that has a body, by that
/// body between casts.
void inlineOnnxBodies(mlir::func::FuncOp function,
                      llvm::function_ref<bool(ForeignOp)> wanted);

} // namespace amp
