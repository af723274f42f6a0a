// Reads a model that is MLIR already.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace amp {

/// Text or bytecode, from stdin if `path` is "-". Null after reporting why not.
mlir::OwningOpRef<mlir::ModuleOp> readMlir(mlir::MLIRContext &context,
                                           llvm::StringRef path);

} // namespace amp
