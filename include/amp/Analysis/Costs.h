// The work and the memory traffic of ops. A dynamic size counts as 64.
#pragma once

#include "amp/Analysis/Shapes.h"

namespace amp {

/// Two for each multiplication of a matrix product, a convolution, a recurrent
/// cell or attention, and none for any other op.
double countFlops(mlir::Operation *op, const ShapeAnalysis &shapes);

/// The products that each result of a contraction adds up.
double countInnerSize(mlir::Operation *op, const ShapeAnalysis &shapes);

double countElements(mlir::Value value, const ShapeAnalysis &shapes);
/// In the type that the value has now.
double countBytes(mlir::Value value, const ShapeAnalysis &shapes);

/// How often the ops of a block run for each run of their function.
double countTrips(mlir::Block *block);

} // namespace amp
