// The precision interfaces for MLIR's own dialects.
#pragma once

#include "mlir/IR/DialectRegistry.h"
#include "mlir/IR/Operation.h"

namespace amp {

/// Describes the ops of tosa, linalg, tensor, arith and scf as each dialect is
/// loaded. The passes do this themselves. A model that is attached earlier
/// prevails.
void registerUpstreamModels(mlir::DialectRegistry &registry);

/// Those dialects, and the others that their models are written with, for a
/// tool that has to parse them.
void registerUpstreamDialects(mlir::DialectRegistry &registry);

/// Whether only the generic syntax can print all that is under `root`. MLIR 21
/// leaves out the arguments of a `tosa.cond_if`'s regions.
bool needsGenericSyntax(mlir::Operation *root);

} // namespace amp
