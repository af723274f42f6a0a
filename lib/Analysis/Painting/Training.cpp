// What a graph with a backward pass keeps wide, beyond the guards. Its weights
// change, so no values are known, and every rounding reaches all gradients
// before it.

#include "Painting/Canvas.h"
#include "Roles.h"
#include "amp/Dialect/Names.h"
#include "amp/Dialect/Ops.h"

using namespace mlir;
using namespace amp;

namespace {
class TrainingPainter {
public:
  explicit TrainingPainter(Canvas &canvas)
      : canvas(canvas), isUnrounded(canvas.slots.size()) {}

  void visitForward(SlotId id);
  void visitBackward(SlotId id, StringRef forward);
  void widenSumsForWideUsers();

private:
  /// An operand of the slot that no low op has rounded, or null.
  Value findUnrounded(SlotId id) const;
  void keep(SlotId id, const Twine &reason, Operation *cause);

  Canvas &canvas;
  std::vector<bool> isUnrounded;
  llvm::StringMap<SlotId> forwardSlots;
  /// The slots that add gradients up, or move such a sum.
  SmallVector<SlotId> sums;
};
} // namespace

void TrainingPainter::keep(SlotId id, const Twine &reason, Operation *cause) {
  if (canvas.mayWiden(id))
    canvas.settle(id, canvas.getWide(id), Ground::FedFromWide, reason, cause);
}

Value TrainingPainter::findUnrounded(SlotId id) const {
  Operation *op = canvas.getOp(id);
  for (OpOperand *use : canvas.slots[id].uses) {
    Value value = skipCasts(use->get());
    if ((isNormalization(use->getOwner()) && use->getOperandNumber()) ||
        canvas.ranges.get(value).origin < Origin::FloatInput)
      continue;
    // A bias rounds no more than the sum does, but a scale may be tiny.
    if (Value weight = skipReshaping(value);
        getRole(weight) == "parameter" && !isa<DivOp, MulOp>(op) &&
        canvas.shapes.get(weight).shape.value_or(Shape()).size() <= 1)
      continue;
    std::optional<SlotId> producer = canvas.graph.find(value);
    if (producer ? isUnrounded[*producer] : !isLow(getElementType(value)))
      return value;
  }
  return {};
}

/// Only a layer starts rounding. So a residual stream that begins in f32 stays
/// there, instead of gathering an error at every block.
void TrainingPainter::visitForward(SlotId id) {
  Operation *op = canvas.getOp(id);
  if (!isPart(op))
    forwardSlots.try_emplace(getNodeName(op), id);
  Value source = canvas.isFree(id) && !canvas.isOn(id, List::Allow)
                     ? findUnrounded(id)
                     : Value();
  if (source && canvas.isOn(id, List::Infer))
    keep(id,
         "in training it does not round what " + describeSource(source) +
             " gives in f32",
         source.getDefiningOp());
  isUnrounded[id] = source || canvas.isSettledWide(id);
}

void TrainingPainter::visitBackward(SlotId id, StringRef forward) {
  auto found = forwardSlots.find(forward);
  if (found != forwardSlots.end()) {
    Operation *cause = canvas.getOp(found->second);
    if (canvas.isSettledWide(found->second))
      keep(id, "it differentiates " + describe(cause) + ", which stays wide",
           cause);
    isUnrounded[id] = isUnrounded[found->second];
    if (isUnrounded[id] && canvas.isOn(id, List::Clear))
      sums.push_back(id);
  } else if (isAddition(canvas.getOp(id))) {
    if (Value source = findUnrounded(id))
      keep(id, "it adds to the f32 gradient from " + describeSource(source),
           source.getDefiningOp());
    sums.push_back(id);
  }
  isUnrounded[id] = isUnrounded[id] || canvas.isSettledWide(id);
}

/// The gradient of an f32 value is summed in f32, however many terms it has.
void TrainingPainter::widenSumsForWideUsers() {
  DenseSet<SlotId> leadsToWide;
  for (SlotId id : llvm::reverse(sums)) {
    const PaintNode &node = canvas.nodes[id];
    if (!(node.fixedConsumers & kF32) &&
        llvm::none_of(node.consumers, [&](SlotId next) {
          return leadsToWide.contains(next) ||
                 (isUnrounded[next] && canvas.isSettledWide(next));
        }))
      continue;
    leadsToWide.insert(id);
    if (isAddition(canvas.getOp(id)))
      keep(id, "it sums the gradient of an f32 value", nullptr);
  }
}

void amp::protectTraining(Canvas &canvas) {
  auto getForward = [&](SlotId id) {
    return canvas.getOp(id)->getAttrOfType<StringAttr>(kBackwardAttr);
  };
  if (llvm::none_of(canvas.ids(), getForward))
    return;
  TrainingPainter painter(canvas);
  for (SlotId id : canvas.ids()) {
    if (!canvas.slots[id].painted)
      continue;
    if (StringAttr forward = getForward(id))
      painter.visitBackward(id, forward);
    else
      painter.visitForward(id);
  }
  painter.widenSumsForWideUsers();
}
