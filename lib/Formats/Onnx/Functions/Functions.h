// A model's local functions.
#pragma once

#include "Model.h"

namespace amp::onnx_format {

/// Replaces each call of a local function by its body, since each call may need
/// other types.
mlir::LogicalResult inlineFunctions(Model &model);
/// Counts a new node as part of the call, if any, that `node` came from.
void addToCallOf(Model &model, const onnx::NodeProto &node,
                 onnx::NodeProto &added);
/// Once the message is patched: turns each inlined body back into a call, of a
/// copy of the function where the body has changed.
void restoreFunctions(Model &model);

} // namespace amp::onnx_format
