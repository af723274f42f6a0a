#include "Execute/Planning.h"

#include "amp/Formats/OnnxBodies.h"
#include "amp/Passes/Expand.h"
#include "amp/Passes/Passes.h"

mlir::LogicalResult amp::prepareForPlan(mlir::func::FuncOp function) {
  inlineOnnxBodies(function, [](ForeignOp op) { return !hasExpansion(op); });
  return specializeShapes(function);
}
