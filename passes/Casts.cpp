#include "Casts.h"

#include "amp/Analysis/TypeGraph.h"
#include "amp/Dialect/Likeness.h"

using namespace mlir;
using namespace amp;

/// Those that may have a cast to offer, the nearest first.
static SmallVector<Operation *> getNeighbours(Value source,
                                              ArrayRef<Operation *> users) {
  SmallVector<Operation *> ops(users);
  Operation *parent = source.getParentRegion()->getParentOp();
  ops.push_back(source.getDefiningOp() ? source.getDefiningOp() : parent);
  if (llvm::any_of(ops, llvm::IsaPred<PrecisionOpInterface>))
    return ops;
  // As between an input and a call.
  source.getParentRegion()->walk([&](PrecisionOpInterface op) {
    ops.push_back(op);
    return WalkResult::interrupt();
  });
  return ops;
}

Value amp::createCast(OpBuilder &builder, Value source, Type element,
                      ArrayRef<Operation *> users) {
  Location location = source.getLoc();
  Type type = withElementType(source.getType(), element);
  for (Operation *op : getNeighbours(source, users)) {
    const PrecisionDialectInterface *describer = getDescriber(op);
    if (!describer)
      continue;
    // Few dialects convert between f16 and bf16 in one step.
    Value value = source;
    if (isLow(element) && isLow(getElementType(source)))
      value =
          describer->createCast(builder, location, source,
                                withElementType(type, builder.getF32Type()));
    if (value &&
        (value = describer->createCast(builder, location, value, type)))
      return value;
  }
  return CastOp::create(builder, location, type, source);
}

bool amp::isShortestCast(Operation *cast) {
  Value input = cast->getOperand(0), source = skipCasts(input);
  if (input == source)
    return true;
  Operation *first = input.getDefiningOp();
  return !isa<CastOp>(first) && first->getOperand(0) == source &&
         getElementType(input).isF32() && isLow(getElementType(source)) &&
         isLow(getElementType(cast->getResult(0)));
}
