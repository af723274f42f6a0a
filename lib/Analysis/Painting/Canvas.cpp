#include "Painting/Canvas.h"

#include "Roles.h"
#include "amp/Dialect/Likeness.h"
#include "amp/Dialect/Names.h"

using namespace mlir;
using namespace amp;

Canvas::Canvas(const TypeGraph &graph, const Policy &policy,
               const ShapeAnalysis &shapes, const RangeAnalysis &ranges)
    : graph(graph), slots(graph.getSlots()), policy(policy), shapes(shapes),
      ranges(ranges), low(policy.getLowType()),
      f32(Float32Type::get(low.getContext())), nodes(slots.size()) {
  for (SlotId id : ids())
    connect(id);
}

void Canvas::connect(SlotId id) {
  PaintNode &node = nodes[id];
  for (OpOperand *use : slots[id].uses) {
    Value source = skipCasts(use->get());
    Type element = getElementType(source);
    if (ElementsAttr elements = getConstantOrDefault(source);
        elements && toFloatSet(element))
      node.constants.push_back(
          {source, element.isF64() ? convertElements(elements, f32) : elements,
           use->getOperandNumber() >= 2 ||
               (isPart(use->getOwner()) && isAddition(use->getOwner()))});
    std::optional<SlotId> producer = graph.find(source);
    if (!isMixable(element)) {
      node.fixedProducers |= kF32;
    } else if (!producer) {
      node.fixedProducers |= getAnyConstant(source) ? 0 : toFloatSet(element);
    } else if (*producer != id) {
      node.producers.push_back(*producer);
      nodes[*producer].consumers.push_back(id);
      // A wide sum of low products counts as the allow op's result too.
      if (Operation *op = getOp(*producer);
          isAccumulator(op, slots[*producer])) {
        SlotId factors = graph.getSlotsOf(op).front();
        node.producers.push_back(factors);
        nodes[factors].consumers.push_back(id);
      }
    }
  }
  if (auto payload =
          cast<PrecisionOpInterface>(slots[id].ops.front()).getPayload())
    node.constants.push_back({slots[id].definitions.front(), payload});

  for (Value definition : slots[id].definitions)
    for (OpOperand *use : getUsesThroughCasts(definition))
      if (!graph.find(*use))
        node.fixedConsumers |= isa<CastOp>(use->getOwner())
                                   ? kF32
                                   : toFloatSet(getElementType(use->get()));
}

void Canvas::settle(SlotId id, Type type, Ground ground, const Twine &reason,
                    Operation *cause) {
  Choice &choice = nodes[id].choice;
  choice = {type, choice.list, reason.str(), ground,
            cause == getOp(id) ? nullptr : cause};
  nodes[id].settled = true;
}

std::string Canvas::findUnfitConstant(SlotId id, Type type,
                                      bool &overflows) const {
  for (auto [value, elements, isAddend] : nodes[id].constants) {
    if (!isLow(type) || elements.getElementType() == type ||
        !isMixable(elements.getElementType()))
      continue;
    Fit fit = type == low ? ranges.getFit(elements) : checkFit(elements, type);
    // Beside a contraction's weights, a bias that vanishes was lost anyway.
    bool isBias = isOn(id, List::Allow) && isAddend;
    overflows = fit.overflows;
    if (fit.overflows || (fit.vanishes && !isBias))
      return llvm::formatv("{0} reaches {1:e2}, which {2} in {3}",
                           describeSource(value), fit.largest,
                           overflows ? "overflows" : "vanishes", type);
  }
  return "";
}

std::vector<std::optional<SlotId>>
Canvas::reach(ArrayRef<SlotId> seeds,
              ArrayRef<SmallVector<SlotId, 2> PaintNode::*> edges,
              function_ref<bool(SlotId)> enters) const {
  std::vector<std::optional<SlotId>> from(slots.size());
  SmallVector<SlotId> pending(seeds);
  for (SlotId seed : seeds)
    from[seed] = seed;
  for (size_t i = 0; i < pending.size(); ++i)
    for (auto neighbours : edges)
      for (SlotId next : nodes[pending[i]].*neighbours)
        if (!from[next] && enters(next)) {
          from[next] = from[pending[i]];
          pending.push_back(next);
        }
  return from;
}
