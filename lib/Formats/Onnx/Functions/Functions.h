// A model's local functions.
#pragma once

#include "Model.h"

namespace amp::onnx_format {

/// Replaces each call of a local function by its body, since each call may need
/// other types.
mlir::LogicalResult inlineFunctions(Model &model);
/// Called once the message is patched.
void restoreFunctions(Model &model);

} // namespace amp::onnx_format
