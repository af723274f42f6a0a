#include "Painting/LayerNormPattern.h"

#include "amp/Analysis/TypeGraph.h"
#include "amp/Dialect/Ops.h"

using namespace mlir;
using namespace amp;

template <typename Op>
static Operation *getOnlyUser(Operation *op) {
  if (!op)
    return nullptr;
  SmallVector<OpOperand *> uses = getUsesThroughCasts(op->getResult(0));
  return uses.size() == 1 && isa<Op>(uses[0]->getOwner()) ? uses[0]->getOwner()
                                                          : nullptr;
}

std::optional<LayerNormPattern> amp::matchLayerNorm(Operation *mean) {
  if (!isa<ReduceMeanOp>(mean))
    return std::nullopt;
  LayerNormPattern norm{skipCasts(mean->getOperand(0)), {mean}};
  Operation *divide = nullptr;
  // Some exporters subtract twice: once for the variance, once for the result.
  for (OpOperand *use : getUsesThroughCasts(mean->getResult(0))) {
    auto subtract = dyn_cast<SubOp>(use->getOwner());
    if (!subtract || skipCasts(subtract.getLhs()) != norm.input)
      return std::nullopt;
    norm.readers.push_back(subtract);
    for (OpOperand *next : getUsesThroughCasts(subtract))
      if (auto quotient = dyn_cast<DivOp>(next->getOwner());
          quotient && skipCasts(quotient.getRhs()).getDefiningOp<SqrtOp>())
        divide = quotient;
  }
  Operation *scale = getOnlyUser<MulOp>(divide);
  Operation *shift = getOnlyUser<AddOp>(scale);
  auto isFloat = [](Value value) { return isMixable(getElementType(value)); };
  if (!shift || !llvm::all_of(scale->getOperands(), isFloat) ||
      !llvm::all_of(shift->getOperands(), isFloat))
    return std::nullopt;
  norm.affine = {scale, shift};
  return norm;
}
