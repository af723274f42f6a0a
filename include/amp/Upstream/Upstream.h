// The precision interfaces for MLIR's own dialects.
#pragma once

#include "mlir/IR/DialectRegistry.h"

namespace amp {

/// Describes the ops of tosa, linalg, tensor, arith and scf as each dialect is
/// loaded. The passes do this themselves. A model that is attached earlier
/// prevails.
void registerUpstreamModels(mlir::DialectRegistry &registry);

/// Those dialects, and the others that their models are written with, for a
/// tool that has to parse them.
void registerUpstreamDialects(mlir::DialectRegistry &registry);

} // namespace amp
