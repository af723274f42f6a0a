#include "Painting/Traffic.h"

#include "Roles.h"
#include "amp/Analysis/Costs.h"
#include "amp/Dialect/Likeness.h"
#include "amp/Dialect/Names.h"

using namespace mlir;
using namespace amp;

static double countPerRun(Value value, Block *block, const Canvas &canvas) {
  return countElements(value, canvas.shapes) * countTrips(block);
}

std::vector<Flow> amp::collectFlows(const Canvas &canvas,
                                    func::FuncOp function) {
  std::vector<Flow> flows;
  flows.reserve(canvas.shapes.countValues());
  auto add = [&](Value value) {
    if (!isa<TensorType>(value.getType()) || !isMixable(getElementType(value)))
      return;
    Flow flow{{canvas.graph.find(value), getElementType(value)},
              {},
              countPerRun(value, value.getParentBlock(), canvas)};
    // A cast to an integer or to f64 reads whichever float type there is.
    for (OpOperand *use : getUsesThroughCasts(value))
      if (!isa<CastOp>(use->getOwner()))
        flow.consumers.push_back(
            {canvas.graph.find(*use), getElementType(use->get())});
    flows.push_back(std::move(flow));
  };
  function.walk([&](Block *block) {
    llvm::for_each(block->getArguments(), add);
    for (Operation &op : *block)
      if (!isCast(&op) && !isConstant(&op))
        llvm::for_each(op.getResults(), add);
  });
  return flows;
}

double amp::countTraffic(const Canvas &canvas, SlotId id) {
  const Slot &slot = canvas.slots[id];
  double total = 0;
  for (Value value : slot.definitions)
    if (!isInner(value))
      total += countPerRun(value, value.getParentBlock(), canvas);
  for (OpOperand *use : slot.uses) {
    Operation *op = use->getOwner();
    bool readsWhatItGives = isLike<GatherOp, GatherElementsOp, SliceOp>(op) ||
                            isForeign(op, {"GatherND"});
    bool isRead = use->getOperandNumber() < getInputs(op).size();
    if (!isLike<ShapeOp, SizeOp>(op) && !isInner(use->get()) && isRead)
      total += countPerRun(readsWhatItGives ? op->getResult(0)
                                            : skipCasts(use->get()),
                           op->getBlock(), canvas);
  }
  return total;
}
