// The shapes and costs of ONNX Runtime's own operators.
#pragma once

#include "amp/Analysis/Shapes.h"

namespace amp {

struct ShapeRule;

/// True if it has given the results.
bool applyContribRule(ShapeRule &rule);

/// As countInnerSize and countFlops.
double countContribInnerSize(mlir::Operation *op, const ShapeAnalysis &shapes);
double countContribFlops(mlir::Operation *op, const ShapeAnalysis &shapes);

} // namespace amp
