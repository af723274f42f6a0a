// What happens to a function before it is divided into steps.
#pragma once

#include "amp/Codegen/Codegen.h"

namespace amp::codegen {

/// Reports each op that cannot be run, but not those that only depend on one.
mlir::LogicalResult checkRunnable(mlir::func::FuncOp function);

/// Rewrites the ops that the target cannot run, or runs badly, as they stand.
void prepare(mlir::func::FuncOp function, const CodegenOptions &options);

/// Replaces `shape` and `size` by constants.
void foldMeasures(mlir::func::FuncOp function);

} // namespace amp::codegen
