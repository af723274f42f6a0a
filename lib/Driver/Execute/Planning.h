// What the driver does to a function before it asks for a plan.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace amp {

/// specializeShapes, after ONNX's composites have become their function bodies.
mlir::LogicalResult prepareForPlan(mlir::func::FuncOp function);

} // namespace amp
