#include "Session/Unround.h"

#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Ops.h"

using namespace mlir;
using namespace amp;

static bool isNarrow(Value value) {
  auto tensor = dyn_cast<TensorType>(value.getType());
  return tensor && isa<Float16Type, BFloat16Type>(tensor.getElementType());
}

static bool isArithmetic(Operation *op) {
  return op->hasTrait<Pointwise>() || op->hasTrait<Reduction>() ||
         isa<MatmulOp, GemmOp, ConvOp, BatchNormOp>(op);
}

void amp::keepIntermediatesWide(func::FuncOp function) {
  auto widen = [](Type type) {
    return cast<TensorType>(type).clone(Float32Type::get(type.getContext()));
  };
  SmallVector<Operation *> ops;
  function.walk([&](Operation *op) {
    if (isArithmetic(op))
      ops.push_back(op);
  });
  // The casts that round a widened result for its other readers.
  SetVector<Operation *> roundings;
  for (Operation *op : ops) {
    OpBuilder b(op);
    for (OpOperand &use : op->getOpOperands()) {
      Value value = use.get();
      if (roundings.contains(value.getDefiningOp()))
        use.set(value.getDefiningOp()->getOperand(0));
      else if (isNarrow(value) && !isa<CastOp>(op))
        use.set(CastOp::create(b, op->getLoc(), widen(value.getType()), value));
    }
    if (isa<CastOp>(op))
      continue;
    b.setInsertionPointAfter(op);
    for (Value result : llvm::make_filter_range(op->getResults(), isNarrow)) {
      auto rounding = CastOp::create(b, op->getLoc(), result.getType(), result);
      result.replaceAllUsesExcept(rounding, rounding);
      result.setType(widen(result.getType()));
      roundings.insert(rounding);
    }
  }
  for (Operation *rounding : roundings)
    if (rounding->use_empty())
      rounding->erase();
}
