// What pins, lists and the values of constants decide.

#include "Painting/Canvas.h"
#include "Roles.h"
#include "amp/Dialect/Likeness.h"
#include "amp/Dialect/Names.h"

using namespace mlir;
using namespace amp;

static LogicalResult applyPin(Canvas &canvas, SlotId id, Operation *op) {
  Type type = op->getAttrOfType<TypeAttr>(kPinAttr).getValue();
  bool overflows = false;
  std::string unfit = canvas.findUnfitConstant(id, type, overflows);
  if (!(toFloatSet(type) & canvas.slots[id].allowed) || !unfit.empty())
    return emitError(op->getLoc())
           << describe(op) << " is pinned to " << type << ", but "
           << (unfit.empty() ? "has no such form" : unfit);
  auto reason = op->getAttrOfType<StringAttr>(kPinReasonAttr);
  canvas.settle(id, type, Ground::Pin, reason ? reason.getValue() : "pinned",
                op);
  return success();
}

static bool hasOpset(Operation *op) {
  return !getDescriber(op) &&
         !op->getParentOfType<ModuleOp>()->hasAttr(kFormatAttr);
}

/// Newer versions of ONNX Runtime add inputs to its operators, and a float
/// among them may have to share the op's type.
static bool readsUntiedFloat(const Canvas &canvas, Operation *op) {
  return isContrib(op) &&
         llvm::any_of(op->getOpOperands(), [&](OpOperand &use) {
           return isMixable(getElementType(use.get())) &&
                  !canvas.graph.find(use);
         });
}

static LogicalResult applyList(Canvas &canvas, SlotId id) {
  const Slot &slot = canvas.slots[id];
  Operation *op = slot.ops.front();
  Policy::Entry entry = canvas.policy.lookup(op);
  for (Operation *other : llvm::drop_begin(slot.ops))
    if (Policy::Entry next = canvas.policy.lookup(other);
        next.list > entry.list && !isPart(other))
      entry = next;
  bool isUsers = !entry.pattern.empty();
  std::string by = isUsers ? " by " + entry.describe() : "";
  Ground ground = isUsers ? Ground::UserList : Ground::List;
  std::string listed = "on the " + toString(entry.list).str() + " list" + by;
  canvas.nodes[id].choice = {slot.type, slot.painted ? entry.list : List::None,
                             listed, ground};

  // Where a sequence ties ops together, the widest pin prevails.
  Operation *pinned = nullptr;
  for (Operation *member : slot.ops)
    if (auto pin = member->getAttrOfType<TypeAttr>(kPinAttr);
        pin && (!pinned || !isLow(pin.getValue())))
      pinned = member;
  if (pinned && slot.painted)
    return applyPin(canvas, id, pinned);

  if (slot.type.isF64()) {
    canvas.settle(id, slot.type, Ground::Unlisted, "f64 stays f64");
  } else if (isAccumulator(op, slot)) {
    canvas.settle(id, canvas.getWide(id), Ground::Unlisted, "sums are wide");
  } else if (canvas.isOn(id, List::None)) {
    canvas.settle(id, slot.type, Ground::Unlisted,
                  slot.painted ? "on no list" + by + ", so it keeps its type"
                               : "its operands keep their types");
  } else if (readsUntiedFloat(canvas, op)) {
    canvas.settle(id, slot.type, Ground::Unlisted,
                  "nothing says which types one of its inputs may take, so it "
                  "keeps its types");
  } else if (canvas.isOn(id, List::Deny)) {
    canvas.settle(id, canvas.getWide(id), ground, listed);
    canvas.nodes[id].deniedBy = op;
  } else if (!(slot.allowed & toFloatSet(canvas.low))) {
    canvas.settle(
        id, slot.type, Ground::NoLowForm,
        llvm::formatv(llvm::count_if(slot.ops, std::not_fn(isPart)) > 1
                          ? "it shares a sequence that cannot be {0}"
                      : hasOpset(op) ? "it has no {0} form in this opset"
                                     : "it has no {0} form here",
                      canvas.low));
  }
  return success();
}

LogicalResult amp::applyLists(Canvas &canvas) {
  for (SlotId id : canvas.ids())
    if (failed(applyList(canvas, id)))
      return failure();
  return success();
}

/// A clear op only moves the constant, so its consumers are bound as it is.
/// Unless the constant `spreads`, that ends where it loses to other values.
void amp::keepUnfitConstantsWide(Canvas &canvas, bool spreads) {
  auto keep = [&](SlotId id, const std::string &reason, Operation *cause) {
    canvas.settle(id, canvas.getWide(id), Ground::UnfitConstant, reason, cause);
    canvas.nodes[id].deniedBy = spreads ? cause : nullptr;
  };
  SmallVector<std::pair<SlotId, Operation *>> carriers;
  for (SlotId id : canvas.ids()) {
    const PaintNode &node = canvas.nodes[id];
    bool overflows = false;
    std::string unfit =
        node.settled ? "" : canvas.findUnfitConstant(id, canvas.low, overflows);
    if (unfit.empty())
      continue;
    keep(id, unfit, canvas.getOp(id));
    bool isAlone = node.producers.empty() && !node.fixedProducers;
    Operation *op = canvas.getOp(id);
    // Another dialect's maximum only starts from its constant.
    if (isAlone || (overflows && !(getDescriber(op) && picksExtremes(op))))
      carriers.emplace_back(id, op);
  }
  while (!carriers.empty()) {
    auto [id, cause] = carriers.pop_back_val();
    for (SlotId next : canvas.nodes[id].consumers)
      if (canvas.isOn(id, List::Clear) && canvas.isFree(next)) {
        keep(next, canvas.nodes[id].choice.reason, cause);
        if (spreads || !(picksExtremes(canvas.getOp(next)) ||
                         isLike<ReluOp>(canvas.getOp(next))))
          carriers.emplace_back(next, cause);
      }
  }
}

void amp::spreadDeny(Canvas &canvas, function_ref<bool(SlotId)> ends) {
  auto &nodes = canvas.nodes;
  auto pending = canvas.select([&](SlotId id) { return nodes[id].deniedBy; });
  for (size_t i = 0; i < pending.size(); ++i) {
    if (ends(pending[i]))
      continue;
    Operation *cause = nodes[pending[i]].deniedBy;
    for (SlotId next : nodes[pending[i]].consumers) {
      bool infers = canvas.isOn(next, List::Infer);
      if (nodes[next].deniedBy || !(infers || canvas.isOn(next, List::Clear)))
        continue;
      nodes[next].deniedBy = cause;
      pending.push_back(next);
      if (infers && canvas.isFree(next))
        canvas.settle(next, canvas.getWide(next), Ground::FedFromWide,
                      "fed from " + describe(cause) + ", which must stay wide",
                      cause);
    }
  }
}

SmallVector<SlotId> amp::lowerAllowOps(Canvas &canvas) {
  auto allowed = canvas.select([&](SlotId id) {
    return canvas.isOn(id, List::Allow) && canvas.isFree(id);
  });
  for (SlotId id : allowed) {
    canvas.nodes[id].choice.type = canvas.low;
    canvas.nodes[id].settled = true;
  }
  return allowed;
}

/// An op that is widened takes its other operands along, such as Pow's
/// exponent.
void amp::widenSecondarySlots(Canvas &canvas) {
  for (SlotId id : canvas.ids()) {
    SlotId first = canvas.graph.getSlotsOf(canvas.getOp(id)).front();
    if (!canvas.slots[id].painted && canvas.slots[first].painted &&
        isLow(canvas.slots[first].type) &&
        canvas.nodes[first].choice.type == canvas.f32)
      canvas.nodes[id].choice.type = canvas.getWide(id);
  }
}

/// GroupQueryAttention's cache has a slot of its own because it may be
/// quantized. Where it is not, kernels need it in the op's type.
void amp::matchAttentionCaches(Canvas &canvas) {
  for (SlotId id : canvas.ids()) {
    Operation *op = canvas.getOp(id);
    if (canvas.slots[id].painted || canvas.slots[id].definitions.empty() ||
        !isContrib(op) || getOpType(op) != "com.microsoft::GroupQueryAttention")
      continue;
    SlotId first = canvas.graph.getSlotsOf(op).front();
    if (canvas.slots[first].painted)
      canvas.nodes[id].choice.type = canvas.nodes[first].choice.type;
  }
}
