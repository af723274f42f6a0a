#include "amp/Analysis/Costs.h"

#include "Roles.h"
#include "Shapes/ContribRules.h"
#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Likeness.h"
#include "amp/Dialect/Names.h"
#include "amp/Dialect/Parameters.h"

#include <cmath>

using namespace mlir;
using namespace amp;

double amp::countInnerSize(Operation *op, const ShapeAnalysis &shapes) {
  auto elements = [&](Value value) {
    return std::max(countElements(value, shapes), 1.0);
  };
  if (op->getNumOperands() < 2)
    return 1;
  if (const PrecisionDialectInterface *describer = getDescriber(op)) {
    double terms = 1;
    for (int64_t size : describer->getSummedSizes(op))
      terms *= size < 0 ? Symbols::kGuess : static_cast<double>(size);
    return terms;
  }
  if (isTorchOp(op))
    return Symbols::kGuess;
  if (isContrib(op))
    return countContribInnerSize(op, shapes);
  bool givesFilter =
      isBackwardConvolution(op) && getOpType(op).contains("Filter");
  Shape rhs = shapes.get(givesFilter ? op->getResult(0) : op->getOperand(1))
                  .shape.value_or(Shape(2));
  if (rhs.empty())
    return 1;
  auto volume = [&](ArrayRef<Dim> dims) {
    double total = 1;
    for (const Dim &dim : dims)
      total *= shapes.getSymbols().estimate(dim);
    return std::max(total, 0.0);
  };
  if (isa<ConvOp>(op) || isForeign(op, {"ConvTranspose", "DeformConv"}))
    return volume(ArrayRef(rhs).drop_front());
  if (isBackwardConvolution(op) ||
      isForeign(op, {"Conv2D", "Conv3D", "DepthwiseConv2dNative"}))
    return volume(ArrayRef(rhs).drop_back(
        rhs.size() > 1 && getOpType(op).starts_with("Depthwise") ? 2 : 1));
  if (isForeign(op, {"Einsum"}))
    // Exact unless both factors have a batch axis.
    return std::sqrt(elements(op->getOperand(0)) * elements(op->getOperand(1)) /
                     elements(op->getResult(0)));
  auto gemm = dyn_cast<GemmOp>(op);
  bool isLast =
      rhs.size() < 2 || isa<ForeignOp>(op) || (gemm && gemm.getTransB());
  return volume(rhs[rhs.size() - (isLast ? 1 : 2)]);
}

/// Of PyTorch's contractions that have no typed form.
static double countTorchFlops(Operation *op, const ShapeAnalysis &shapes) {
  auto elements = [&](Value value) { return countElements(value, shapes); };
  auto size = [&](Value value, int64_t axis) {
    Shape shape = shapes.get(value).shape.value_or(Shape(2));
    return shape.empty()
               ? 1
               : std::max(1.0, shapes.getSymbols().estimate(
                                   shape[llvm::mod(axis, std::ssize(shape))]));
  };
  // A backward op takes the gradient first.
  bool isBackward = isTorchOp(op, "backward");
  ValueRange inputs = op->getOperands().drop_front(isBackward);
  if (inputs.size() < 2)
    return 0;
  if (isTorchOp(op, "attention"))
    return (isBackward ? 10 : 4) * elements(inputs[0]) * size(inputs[1], -2);
  if (isTorchOp(op, "conv")) {
    Value dense = Parameters(op).getInt("transposed") ? inputs[0]
                  : isBackward                        ? op->getOperand(0)
                                                      : op->getResult(0);
    auto products = llvm::count_if(op->getResults(), [&](Value result) {
      return shapes.get(result).shape.value_or(Shape()).size() > 1;
    });
    return 2.0 * products * elements(dense) * elements(inputs[1]) /
           size(inputs[1], 0);
  }
  // Each row of the input meets every matrix, as in a recurrent layer.
  double weights = 0;
  for (Value input : inputs.drop_front())
    if (shapes.get(input).shape.value_or(Shape()).size() == 2)
      weights += elements(input);
  return 2 * elements(inputs[0]) / size(inputs[0], -1) * weights;
}

static double countOwnFlops(Operation *op, const ShapeAnalysis &shapes) {
  if (isContrib(op))
    return countContribFlops(op, shapes);
  if (!isContraction(op) || op->getNumOperands() < 2)
    return 0;
  if (isTorchOp(op))
    return countTorchFlops(op, shapes);
  auto elements = [&](unsigned operand) {
    return operand < op->getNumOperands()
               ? countElements(op->getOperand(operand), shapes)
               : 0;
  };
  double inner = countInnerSize(op, shapes);
  if (isForeign(op, {"ConvTranspose"}))
    return 2 * elements(0) * inner;
  if (isBackwardConvolution(op))
    return 2 * elements(2) * inner;
  // Each step of each sequence meets every weight.
  if (isForeign(op, {"GRU", "LSTM", "RNN"}))
    return 2 * elements(0) / std::max(inner, 1.0) * (elements(1) + elements(2));
  if (isForeign(op, {"Attention"})) {
    Shape keys = shapes.get(op->getOperand(1)).shape.value_or(Shape(2));
    return 4 * elements(0) *
           (keys.size() < 2 ? 1 : shapes.getSymbols().estimate(keys.end()[-2]));
  }
  if (!shapes.get(op->getResult(0)).shape)
    return 2 * Symbols::kGuess * countElements(op->getOperand(1), shapes);
  return 2 * countElements(op->getResult(0), shapes) * inner;
}

/// A node of several layers is led by its last.
double amp::countFlops(Operation *op, const ShapeAnalysis &shapes) {
  double total = countOwnFlops(op, shapes);
  Attribute number = total > 0 ? op->getAttr(kWholeAttr) : nullptr;
  for (Operation *part = op->getPrevNode();
       number && part &&
       (getCompound(part) == number || isa<CastOp, ShapeOp>(part));
       part = part->getPrevNode())
    total += countOwnFlops(part, shapes);
  return total;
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

double amp::countTrips(Block *block) {
  double trips = 1;
  for (Operation *op = block->getParentOp(); op; op = op->getParentOp()) {
    auto loop = dyn_cast<LoopOp>(op);
    ElementsAttr limit = loop ? getConstant(loop.getLimit()) : nullptr;
    if (limit && limit.getNumElements() == 1)
      trips *= std::clamp(getReals(limit).front(), 1.0, Symbols::kGuess);
    else if (isLike<LoopOp, ScanOp>(op))
      trips *= Symbols::kGuess;
  }
  return trips;
}
