#include "amp/Analysis/Costs.h"

#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Ops.h"

using namespace mlir;
using namespace amp;

/// Two for each multiplication: each result sums over the right operand's
/// inner axes.
double amp::countFlops(Operation *op, const ShapeAnalysis &shapes) {
  if (!isa<MatmulOp, GemmOp, ConvOp>(op))
    return 0;
  auto volume = [&](ArrayRef<Dim> dims) {
    double total = 1;
    for (const Dim &dim : dims)
      total *= shapes.getSymbols().estimate(dim);
    return std::max(total, 0.0);
  };
  Shape rhs = shapes.get(op->getOperand(1)).shape.value_or(Shape(2));
  const std::optional<Shape> &result = shapes.get(op->getResult(0)).shape;
  if (!result || rhs.empty())
    return 2 * Symbols::kGuess * volume(rhs);
  auto gemm = dyn_cast<GemmOp>(op);
  size_t inner = rhs.size() < 2 || (gemm && gemm.getTransB()) ? 1 : 2;
  return 2 * volume(*result) *
         volume(isa<ConvOp>(op) ? ArrayRef(rhs).drop_front()
                                : ArrayRef(rhs[rhs.size() - inner]));
}

double amp::countElements(Value value, const ShapeAnalysis &shapes) {
  double total = 1;
  for (const Dim &dim : shapes.get(value).shape.value_or(Shape(2)))
    total *= shapes.getSymbols().estimate(dim);
  return std::max(total, 0.0);
}

double amp::countBytes(Value value, const ShapeAnalysis &shapes) {
  Type element = getElementType(value);
  return isPlainElement(element)
             ? countElements(value, shapes) *
                   static_cast<double>(getByteWidth(element))
             : 0;
}
