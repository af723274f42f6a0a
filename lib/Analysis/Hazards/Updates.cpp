// The arithmetic of a training step that ends in a variable.

#include "Hazards/Finder.h"
#include "Roles.h"
#include "amp/Analysis/TypeGraph.h"
#include "amp/Dialect/Names.h"
#include "amp/Dialect/Ops.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace amp;

static bool isLayer(Operation *op) {
  return isContraction(op) || isNormalization(op) ||
         isForeign(op, {"FusedBatchNormGradV2", "FusedBatchNormGradV3"});
}

/// An update is far smaller than its variable, and a gradient that has been
/// unscaled is below what f16 holds. What a layer also reads is an activation
/// or a scaled gradient, and a sum is wide already.
void HazardFinder::findUpdates(ArrayRef<Operation *> ops) {
  auto writers = llvm::filter_to_vector(ops, [](Operation *op) {
    auto foreign = dyn_cast<ForeignOp>(op);
    return foreign && foreign.getFormat() == kTensorFlowFormat &&
           isVariableWriter(foreign.getKind());
  });
  if (writers.empty())
    return;
  llvm::SetVector<Value> activations;
  for (Operation *op : ops)
    if (isContraction(op))
      activations.insert_range(getFloatSources(op->getResult(0)));
  for (size_t i = 0; i < activations.size(); ++i)
    activations.insert_range(getFloatSources(activations[i]));

  llvm::SetVector<Value> updates;
  for (Operation *writer : writers) {
    Pattern pattern{HazardKind::Update, writer,
                    llvm::formatv("it computes what {0} stores, which needs "
                                  "more range and digits than {1} has",
                                  describe(writer), low)};
    size_t next = updates.size();
    for (Value operand : writer->getOperands())
      if (isMixable(getElementType(operand)))
        updates.insert(skipCasts(operand));
    for (; next < updates.size(); ++next) {
      Value value = updates[next];
      Operation *producer = value.getDefiningOp();
      if (activations.contains(value) ||
          (producer && isLayer(getWhole(producer))))
        continue;
      keep(pattern, value);
      if (!producer || !isSummation(producer))
        updates.insert_range(getFloatSources(value));
    }
  }
}

/// A scalar variable that a step multiplies by is a loss scale, or a rate. It
/// can be huge, and so can a gradient that arrives scaled, so what follows from
/// them need not be as tiny as it seems.
void HazardFinder::findScaledValues(ArrayRef<Operation *> ops) {
  for (Operation *op : ops) {
    bool isScale = isForeign(op, {"ReadVariableOp"}) &&
                   shapes.get(op->getResult(0)).shape &&
                   shapes.get(op->getResult(0)).shape->empty();
    for (Value result : op->getResults())
      if (isScale || llvm::any_of(getFloatSources(result), [&](Value source) {
            return scaled.contains(source) || getRole(source) == "gradient";
          }))
        scaled.insert(result);
  }
}
