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

/// One cast serves the readers in f32 and those in the other low type, since
/// few dialects convert between f16 and bf16 in one step.
static Value widenOnce(OpBuilder &builder, Value source,
                       const PrecisionDialectInterface &describer) {
  Type wide = withElementType(source.getType(), builder.getF32Type());
  for (Operation *user : source.getUsers())
    if (getDescriber(user) && isCast(user) &&
        user->getResult(0).getType() == wide &&
        user->getBlock() == builder.getBlock() &&
        user->isBeforeInBlock(&*builder.getInsertionPoint()))
      return user->getResult(0);
  return describer.createCast(builder, source.getLoc(), source, wide);
}

Value amp::createCast(OpBuilder &builder, Value source, Type element,
                      ArrayRef<Operation *> users) {
  Type type = withElementType(source.getType(), element);
  for (Operation *op : getNeighbours(source, users)) {
    const PrecisionDialectInterface *describer = getDescriber(op);
    if (!describer)
      continue;
    Value value = isLow(getElementType(source))
                      ? widenOnce(builder, source, *describer)
                      : source;
    if (value && value.getType() != type)
      value = describer->createCast(builder, source.getLoc(), value, type);
    if (value)
      return value;
  }
  return CastOp::create(builder, source.getLoc(), type, source);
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
