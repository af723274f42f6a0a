// Which nodes become typed ops.
#pragma once

#include "Schemas.h"
#include "mlir/IR/Builders.h"

namespace amp::onnx_format {

/// Turns `state`, which has the node's operands and result types, into the
/// typed op for it. What older opsets give as attributes become constants,
/// made with `builder`, and join `constraints`. Returns false and changes
/// nothing if no typed op means exactly what the node does.
bool buildTypedOp(const onnx::NodeProto &node, int version,
                  mlir::OpBuilder &builder, mlir::OperationState &state,
                  Constraints &constraints);

} // namespace amp::onnx_format
