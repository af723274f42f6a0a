// Layers whose results are rounded to the size of a tensor.

#include "Hazards/Finder.h"
#include "Roles.h"
#include "amp/Analysis/Costs.h"
#include "amp/Analysis/TypeGraph.h"
#include "amp/Dialect/Names.h"
#include "amp/Dialect/Ops.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace amp;

static Value getSizeOperand(Operation *op) {
  if (isa<RangeOp, ExpandOp, TileOp>(op))
    return op->getOperand(1);
  return isa<ConstantOfShapeOp>(op) ? op->getOperand(0) : Value();
}

/// Whether the op's result moves with the numbers in its operands, and is no
/// measure of them or choice among them.
static bool passesNumbersOn(Operation *op, Value result) {
  Type element = getElementType(result);
  if (element.isFloat())
    return true;
  return !element.isInteger(1) && op->getNumRegions() == 0 &&
         !isa<ShapeOp, SizeOp, ArgMaxOp, ArgMinOp, ForeignOp>(op);
}

/// A speech model predicts how many frames each sound lasts. One rounding that
/// tips a count changes the output's shape, and shifts all that follows. Where
/// most of the work leads to a size, as in a detector, keeping it wide would
/// undo the conversion, and so it is left.
void HazardFinder::findLengths(ArrayRef<Operation *> ops) {
  static constexpr double kLargestShare = 0.25;
  // Each value, and an op whose size it leads to.
  llvm::MapVector<Value, Operation *> causes;
  for (Operation *op : ops)
    if (Value size = getSizeOperand(op))
      causes.try_emplace(skipCasts(size), op);
  DenseSet<Operation *> layers;
  for (size_t i = 0; i < causes.size(); ++i) {
    auto [value, sized] = causes.begin()[static_cast<ptrdiff_t>(i)];
    Operation *op = value.getDefiningOp();
    if (!op || !passesNumbersOn(op, value))
      continue;
    if (isContraction(op))
      layers.insert(op);
    for (Value operand : op->getOperands())
      if (isa<TensorType>(operand.getType()))
        causes.try_emplace(skipCasts(operand), sized);
  }
  if (layers.empty())
    return;
  double wide = 0, all = 0;
  for (Operation *op : ops) {
    double flops = countFlops(op, shapes);
    all += flops;
    wide += layers.contains(op) ? flops : 0;
  }
  if (wide > kLargestShare * all)
    return;
  for (auto [value, sized] : causes)
    if (Operation *op = value.getDefiningOp();
        op && !isa<ConstantOp>(op) && isMixable(getElementType(value)))
      keep({HazardKind::Integer, sized,
            llvm::formatv("it leads to the size of {0}, which a rounding in "
                          "{1} could change",
                          describe(sized), low)},
           value);
}
