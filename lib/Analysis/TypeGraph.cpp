#include "amp/Analysis/TypeGraph.h"

#include "amp/Dialect/Likeness.h"
#include "amp/Dialect/Names.h"
#include "llvm/ADT/IntEqClasses.h"

using namespace mlir;
using namespace amp;

bool amp::isMixable(Type element) { return (toFloatSet(element) & ~kF64) != 0; }

Value amp::skipCasts(Value value) {
  while (value.getDefiningOp() && isCast(value.getDefiningOp()) &&
         isMixable(getElementType(value)))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

SmallVector<OpOperand *> amp::getUsesThroughCasts(Value value) {
  SmallVector<OpOperand *> uses;
  for (SmallVector<Value> values = {value}; !values.empty();)
    for (OpOperand &use : values.pop_back_val().getUses()) {
      Operation *user = use.getOwner();
      if (isCast(user) && isMixable(getElementType(user->getResult(0))))
        values.push_back(user->getResult(0));
      else
        uses.push_back(&use);
    }
  return uses;
}

/// The widest of a group's members, or null unless all hold floats. A scalar
/// cannot be cast.
static Type getFloatType(const TypeGroup &group) {
  Type widest;
  for (Value value : group.getValues()) {
    Type element = getElementType(value);
    if (!toFloatSet(element) || element == value.getType())
      return {};
    widest = widest ? getWidest(widest, element) : element;
  }
  return widest;
}

TypeGraph::TypeGraph(func::FuncOp function) {
  size_t ops = 0, uses = 0;
  function.walk([&](Operation *op) {
    ops += !isa<ConstantOp, CastOp>(op);
    uses += op->getNumOperands();
  });
  members.reserve(ops + uses);
  slotsByOp.reserve(ops);
  std::vector<Slot> groups;
  groups.reserve(ops);
  // The ops of one node share their first group. A loop's share each of theirs.
  DenseMap<std::pair<Attribute, size_t>, SmallVector<unsigned>> compounds;
  function.walk<WalkOrder::PreOrder>([&](PrecisionOpInterface op) {
    if (isLike<ConstantOp, CastOp>(op))
      return;
    SmallVector<TypeGroup, 2> own = op.getTypeGroups();
    for (auto [index, group] : llvm::enumerate(own))
      if (Type type = getFloatType(group)) {
        if (Attribute number = getCompound(op); number && group.painted)
          compounds[{number, index}].push_back(groups.size());
        for (OpOperand *use : group.uses)
          members[use] = groups.size();
        for (Value definition : group.definitions)
          members[definition.getAsOpaquePointer()] = groups.size();
        groups.push_back({std::move(group), {op}, type});
      }
  });

  llvm::IntEqClasses classes(groups.size());
  for (ArrayRef<unsigned> shared : llvm::make_second_range(compounds))
    for (unsigned group : shared)
      classes.join(shared.front(), group);
  function.walk([&](Operation *op) {
    for (OpOperand &use : op->getOpOperands()) {
      if (!isa<SequenceType>(use.get().getType()))
        continue;
      std::optional<SlotId> from = find(use.get()), to = find(use);
      if (from && to)
        classes.join(*from, *to);
      else if (std::optional<SlotId> only = from ? from : to)
        groups[*only].allowed &= toFloatSet(getElementType(use.get()));
    }
  });
  classes.compress();

  // Classes are numbered in the order of their first groups, so the slots can
  // take the groups' place.
  slots = std::move(groups);
  for (size_t index = 0, filled = 0; index < slots.size(); ++index) {
    Slot &group = slots[index], &slot = slots[classes[index]];
    slotsByOp[group.ops.front()].push_back(classes[index]);
    if (classes[index] == filled) {
      if (filled++ != index)
        slot = std::move(group);
      continue;
    }
    slot.ops.append(group.ops);
    slot.uses.append(group.uses);
    slot.definitions.append(group.definitions);
    slot.allowed &= group.allowed;
    slot.painted &= group.painted;
    slot.type = getWidest(slot.type, group.type);
  }
  if (slots.size() == classes.getNumClasses())
    return;
  slots.resize(classes.getNumClasses());
  for (Slot &slot : slots)
    if (slot.ops.size() > 1)
      std::ranges::stable_partition(slot.ops, std::not_fn(isPart));
  for (auto &member : members)
    member.second = classes[member.second];
}

std::optional<SlotId> TypeGraph::find(Value definition) const {
  auto found = members.find(definition.getAsOpaquePointer());
  return found == members.end() ? std::nullopt : std::optional(found->second);
}

std::optional<SlotId> TypeGraph::find(OpOperand &use) const {
  auto found = members.find(&use);
  return found == members.end() ? std::nullopt : std::optional(found->second);
}

ArrayRef<SlotId> TypeGraph::getSlotsOf(Operation *op) const {
  auto found = slotsByOp.find(op);
  return found == slotsByOp.end() ? ArrayRef<SlotId>() : found->second;
}
