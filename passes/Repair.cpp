#include "Rewriting.h"
#include "amp/Dialect/Names.h"

using namespace mlir;
using namespace amp;

/// The narrowest of `allowed` that loses nothing of `type`, or f32 where only
/// that will do. Otherwise `type`, for the final check to refuse.
static Type legalize(Type type, FloatSet allowed) {
  for (Type candidate : getMembers(allowed, type.getContext()))
    if (getWidest(type, candidate) == candidate || allowed == kF32)
      return candidate;
  return type;
}

static bool isSound(const Slot &slot) {
  return ((toFloatSet(slot.type) & slot.allowed) ||
          legalize(slot.type, slot.allowed) == slot.type) &&
         llvm::all_of(slot.getValues(), [&](Value value) {
           return getElementType(value) == slot.type;
         });
}

/// The type in which a value reaches its users. One that only becomes f64 here
/// goes on as f32, so that the rest of the model can still go low.
static Type getDelivered(Value value, const TypeGraph &graph,
                         ArrayRef<Type> types) {
  std::optional<SlotId> slot = graph.find(value);
  if (slot && types[*slot].isF64() && !getElementType(value).isF64() &&
      isa<TensorType>(value.getType()))
    return Float32Type::get(value.getContext());
  return slot ? types[*slot] : getElementType(value);
}

/// Widening one slot widens those that it feeds, round loops too.
static std::vector<Type> widen(const TypeGraph &graph) {
  ArrayRef<Slot> slots = graph.getSlots();
  std::vector<Type> types;
  for (const Slot &slot : slots)
    types.push_back(legalize(slot.type, slot.allowed));
  auto pending = llvm::to_vector(llvm::seq<SlotId>(0, slots.size()));
  for (size_t i = 0; i < pending.size(); ++i)
    for (Value definition : slots[pending[i]].definitions)
      for (OpOperand &use : definition.getUses()) {
        std::optional<SlotId> next = graph.find(use);
        if (!next)
          continue;
        Type wider = legalize(
            getWidest(types[*next], getDelivered(definition, graph, types)),
            slots[*next].allowed);
        if (std::exchange(types[*next], wider) != wider)
          pending.push_back(*next);
      }
  return types;
}

/// Names each op whose operands were at fault, not those that merely follow.
static void reportRepairs(const TypeGraph &graph, ArrayRef<Type> types) {
  for (auto [slot, type] : llvm::zip(graph.getSlots(), types)) {
    llvm::SmallSetVector<Type, 2> given;
    for (OpOperand *use : slot.uses)
      given.insert(getDelivered(use->get(), graph, types));
    Operation *op = slot.ops.front();
    if (given.size() > 1)
      emitRemark(op->getLoc())
          << "repaired " << describe(op) << ": its operands were " << given[0]
          << " and " << given[1] << ", and now agree";
    else if (!given.empty() && !(toFloatSet(given[0]) & slot.allowed) &&
             given[0] != type)
      emitRemark(op->getLoc())
          << "repaired " << describe(op) << ": an operand was " << given[0]
          << ", and must be " << type;
  }
}

namespace {
struct RepairPass : FunctionPass<RepairPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(RepairPass)
  static constexpr StringLiteral kArgument = "amp-repair";
  static constexpr StringLiteral kDescription =
      "Widen operands that must share a type and do not";

  LogicalResult run(func::FuncOp function) {
    function.walk([](CastOp op) {
      if (op->hasAttr(kImpliedAttr) && op->removeAttr(kImpliedAttr))
        emitRemark(op->getLoc())
            << "repaired the output '" << getNodeName(op)
            << "': it is declared as " << getElementType(op->getResult(0))
            << ", but " << describeSource(op->getOperand(0)) << " gave "
            << getElementType(op->getOperand(0));
    });
    KeptAnalyses &kept = keep(function);
    const TypeGraph &graph = kept.getGraph();
    if (llvm::all_of(graph.getSlots(), isSound))
      return success();
    std::vector<Type> types = widen(graph);
    reportRepairs(graph, types);
    applyTypes(function, graph, types, ExistingCasts::Keep);
    kept.clear();
    return success();
  }
};
} // namespace

std::unique_ptr<Pass> amp::createRepairPass() {
  return std::make_unique<RepairPass>();
}
