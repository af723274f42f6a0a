#include "amp/Analysis/Painting.h"

#include "LayerNormPattern.h"
#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Names.h"
#include "amp/Dialect/Ops.h"

using namespace mlir;
using namespace amp;

namespace {
/// A slot, and its neighbours as they are with the casts taken away.
struct Node {
  Choice choice;
  /// Nothing later may change the choice.
  bool settled = false;
  /// The op whose deny list entry or unfit constant reaches this slot.
  Operation *deniedBy = nullptr;
  SmallVector<SlotId, 2> producers, consumers;
  /// The types of the neighbours that are in no slot, constants aside.
  FloatSet fixedProducers = 0, fixedConsumers = 0;
  struct Constant {
    Value value;
    ElementsAttr elements;
    /// It is not one of a contraction's two factors.
    bool isAddend = false;
  };
  SmallVector<Constant, 1> constants;
};

class Painter {
public:
  Painter(const TypeGraph &graph, const Policy &policy)
      : graph(graph), slots(graph.getSlots()), policy(policy),
        low(policy.getLowType()), f32(Float32Type::get(low.getContext())),
        nodes(slots.size()) {}

  FailureOr<std::vector<Choice>> run();

private:
  void connect(SlotId id);
  LogicalResult applyLists(SlotId id);
  std::string findUnfitConstant(SlotId id, Type type, bool &overflows) const;
  void keepUnfitConstantsWide();
  void spreadDeny();
  void spreadAllow();
  void followProducers();
  void followConsumers();
  void widenSecondary(SlotId id);
  void finishLayerNorm(SlotId id);

  void settle(SlotId id, Type type, const Twine &reason) {
    nodes[id].choice.type = type;
    nodes[id].choice.reason = reason.str();
    nodes[id].settled = true;
  }
  /// f32, unless the slot is wider or has no such form.
  Type getWide(SlotId id) const {
    return isLow(slots[id].type) && (slots[id].allowed & kF32) ? f32
                                                               : slots[id].type;
  }
  bool isOn(SlotId id, List list) const {
    return nodes[id].choice.list == list;
  }
  bool isFreeClear(SlotId id) const {
    return isOn(id, List::Clear) && !nodes[id].settled;
  }
  auto ids() const { return llvm::seq<SlotId>(0, slots.size()); }

  const TypeGraph &graph;
  ArrayRef<Slot> slots;
  const Policy &policy;
  Type low, f32;
  std::vector<Node> nodes;
};
} // namespace

/// The elements that a value has, or has by default.
static ElementsAttr getElements(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument)
    return getConstant(value);
  auto function = dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp());
  auto elements = function ? function.getArgAttrOfType<ElementsAttr>(
                                 argument.getArgNumber(), kDefaultAttr)
                           : nullptr;
  return elements;
}

void Painter::connect(SlotId id) {
  Node &node = nodes[id];
  for (OpOperand *use : slots[id].uses) {
    Value source = skipCasts(use->get());
    Type element = getElementType(source);
    if (ElementsAttr elements = getElements(source);
        elements && toFloatSet(element))
      node.constants.push_back(
          {source, element.isF64() ? convertElements(elements, f32) : elements,
           use->getOperandNumber() >= 2});
    std::optional<SlotId> producer = graph.find(source);
    if (!isMixable(element)) {
      node.fixedProducers |= kF32;
    } else if (!producer) {
      node.fixedProducers |= getConstant(source) ? 0 : toFloatSet(element);
    } else if (*producer != id) {
      node.producers.push_back(*producer);
      nodes[*producer].consumers.push_back(id);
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

LogicalResult Painter::applyLists(SlotId id) {
  const Slot &slot = slots[id];
  Operation *op = slot.ops.front();
  Policy::Entry entry = policy.lookup(op);
  for (Operation *other : llvm::drop_begin(slot.ops))
    if (Policy::Entry next = policy.lookup(other); next.list > entry.list)
      entry = next;
  nodes[id].choice = {slot.type, slot.painted ? entry.list : List::None};
  std::string listed =
      llvm::formatv(entry.pattern.empty() ? "on the {0} list{1}"
                                          : "on the {0} list by --{0} '{1}'",
                    toString(entry.list), entry.pattern);

  if (auto pin = op->getAttrOfType<TypeAttr>(kPinAttr); pin && slot.painted) {
    bool overflows = false;
    std::string unfit = findUnfitConstant(id, pin.getValue(), overflows);
    if (!(toFloatSet(pin.getValue()) & slot.allowed) || !unfit.empty())
      return emitError(op->getLoc())
             << describe(op) << " is pinned to " << pin.getValue() << ", but "
             << (unfit.empty() ? "has no such form" : unfit);
    settle(id, pin.getValue(), "pinned");
  } else if (slot.type.isF64()) {
    settle(id, slot.type, "f64 stays f64");
  } else if (isOn(id, List::None)) {
    settle(id, slot.type,
           slot.painted ? "on no list, so it keeps its type"
                        : "its operands keep their types");
  } else if (isOn(id, List::Deny)) {
    settle(id, getWide(id), listed);
    nodes[id].deniedBy = op;
  } else if (!(slot.allowed & toFloatSet(low))) {
    settle(id, slot.type,
           llvm::formatv(slot.ops.size() > 1
                             ? "it shares a sequence that cannot be {0}"
                             : "it has no {0} form in this opset",
                         low));
  } else {
    nodes[id].choice.reason = listed;
  }
  return success();
}

std::string Painter::findUnfitConstant(SlotId id, Type type,
                                       bool &overflows) const {
  for (auto [value, elements, isAddend] : nodes[id].constants) {
    if (!isLow(type) || elements.getElementType() == type ||
        !isMixable(elements.getElementType()))
      continue;
    Fit fit = checkFit(elements, type);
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

/// Such an op acts as if denied. A clear op only moves the constant, so its
/// consumers are bound as it is.
void Painter::keepUnfitConstantsWide() {
  SmallVector<SlotId> carriers;
  for (SlotId id : ids()) {
    bool overflows = false;
    std::string unfit =
        nodes[id].settled ? "" : findUnfitConstant(id, low, overflows);
    if (unfit.empty())
      continue;
    settle(id, getWide(id), unfit);
    nodes[id].deniedBy = slots[id].ops.front();
    if (overflows || (nodes[id].producers.empty() && !nodes[id].fixedProducers))
      carriers.push_back(id);
  }
  while (!carriers.empty()) {
    SlotId id = carriers.pop_back_val();
    for (SlotId next : nodes[id].consumers)
      if (isOn(id, List::Clear) && !nodes[next].settled) {
        settle(next, getWide(next), nodes[id].choice.reason);
        nodes[next].deniedBy = nodes[id].deniedBy;
        carriers.push_back(next);
      }
  }
}

void Painter::spreadDeny() {
  auto pending = llvm::filter_to_vector(
      ids(), [&](SlotId id) { return nodes[id].deniedBy; });
  for (size_t i = 0; i < pending.size(); ++i) {
    Operation *cause = nodes[pending[i]].deniedBy;
    for (SlotId next : nodes[pending[i]].consumers) {
      if (nodes[next].deniedBy ||
          !(isOn(next, List::Infer) || isOn(next, List::Clear)))
        continue;
      nodes[next].deniedBy = cause;
      pending.push_back(next);
      if (isOn(next, List::Infer) && !nodes[next].settled)
        settle(next, getWide(next),
               "fed from " + describe(cause) + ", which must stay wide");
    }
  }
}

void Painter::spreadAllow() {
  std::vector<Operation *> fedFrom(slots.size());
  SmallVector<SlotId> pending;
  for (SlotId id : ids())
    if (isOn(id, List::Allow) && !nodes[id].settled) {
      settle(id, low, nodes[id].choice.reason);
      fedFrom[id] = slots[id].ops.front();
      pending.push_back(id);
    }
  for (size_t i = 0; i < pending.size(); ++i) {
    Operation *cause = fedFrom[pending[i]];
    for (SlotId next : nodes[pending[i]].consumers) {
      if (nodes[next].settled || fedFrom[next])
        continue;
      fedFrom[next] = cause;
      pending.push_back(next);
      if (isOn(next, List::Infer))
        settle(next, low,
               nodes[next].choice.reason + ", and fed from " + describe(cause));
    }
  }
  for (SlotId id : ids())
    if (isOn(id, List::Infer) && !nodes[id].settled)
      settle(id, slots[id].type,
             nodes[id].choice.reason + ", but no allow op feeds it");
}

/// A clear op whose operands all have one type takes it, and so rounds nothing.
/// Loops make this a fixed point, which starts from knowing nothing.
void Painter::followProducers() {
  std::vector<FloatSet> seen(slots.size());
  auto pending =
      llvm::filter_to_vector(ids(), [&](SlotId id) { return isFreeClear(id); });
  for (SlotId id : pending)
    nodes[id].choice.type = {};
  for (size_t i = 0; i < pending.size(); ++i) {
    SlotId id = pending[i];
    Node &node = nodes[id];
    FloatSet types = seen[id] | node.fixedProducers;
    for (SlotId producer : node.producers)
      types |= toFloatSet(nodes[producer].choice.type);
    if (node.producers.empty() && !types)
      types = toFloatSet(slots[id].type);
    if (std::exchange(seen[id], types) == types)
      continue;
    node.choice.type = types == toFloatSet(low)              ? low
                       : types == toFloatSet(slots[id].type) ? slots[id].type
                                                             : getWide(id);
    llvm::copy_if(node.consumers, std::back_inserter(pending),
                  [&](SlotId next) { return isFreeClear(next); });
  }
  for (SlotId id : ids())
    if (!nodes[id].choice.type)
      nodes[id].choice.type = slots[id].type;
}

/// A clear op also goes low if all that it feeds would round its result anyway.
void Painter::followConsumers() {
  std::vector<bool> goesLow(slots.size());
  // First every clear op that leads to something low, then without those that
  // also lead to something wide.
  auto mayGoLow = [&](SlotId id) {
    return isFreeClear(id) && !(nodes[id].fixedConsumers & ~toFloatSet(low));
  };
  auto pending = llvm::filter_to_vector(ids(), [&](SlotId id) {
    return nodes[id].choice.type == low ||
           (mayGoLow(id) && nodes[id].fixedConsumers);
  });
  while (!pending.empty())
    if (SlotId id = pending.pop_back_val(); !goesLow[id]) {
      goesLow[id] = true;
      llvm::copy_if(nodes[id].producers, std::back_inserter(pending), mayGoLow);
    }
  auto staying =
      llvm::filter_to_vector(ids(), [&](SlotId id) { return !goesLow[id]; });
  while (!staying.empty())
    for (SlotId producer : nodes[staying.pop_back_val()].producers)
      if (goesLow[producer] && nodes[producer].choice.type != low) {
        goesLow[producer] = false;
        staying.push_back(producer);
      }
  for (SlotId id : ids())
    if (isFreeClear(id))
      settle(id, goesLow[id] ? low : nodes[id].choice.type,
             nodes[id].choice.reason +
                 (goesLow[id]
                      ? ", and all its operands or all its users are low"
                      : ", but it would round a value that is needed wide"));
}

/// An op that is widened takes its other operands along, such as Pow's
/// exponent.
void Painter::widenSecondary(SlotId id) {
  SlotId first = graph.getSlotsOf(slots[id].ops.front()).front();
  if (!slots[id].painted && slots[first].painted && isLow(slots[first].type) &&
      nodes[first].choice.type == f32)
    nodes[id].choice.type = getWide(id);
}

/// Where a low value is widened for a written-out layer norm alone, ONNX
/// Runtime fuses the cast and the norm into one op, and refuses to load the
/// model unless the scale and shift are low too. What they work on is
/// normalised, so it fits.
void Painter::finishLayerNorm(SlotId id) {
  std::optional<LayerNormPattern> norm = matchLayerNorm(slots[id].ops.front());
  if (!norm || nodes[id].choice.type != f32)
    return;
  auto chosen = [&](std::optional<SlotId> slot, Value value) {
    return slot ? nodes[*slot].choice.type : getElementType(value);
  };
  Type input = chosen(graph.find(norm->input), norm->input);
  if (!isLow(input) || !(slots[id].allowed & toFloatSet(input)))
    return;
  for (OpOperand *use : getUsesThroughCasts(norm->input))
    if (!llvm::is_contained(norm->readers, use->getOwner()) &&
        !isa<CastOp>(use->getOwner()) &&
        chosen(graph.find(*use), use->get()) == f32)
      return;

  auto affine = llvm::map_to_vector(norm->affine, [&](Operation *op) {
    return graph.getSlotsOf(op).front();
  });
  bool overflows = false;
  if (llvm::any_of(affine, [&](SlotId slot) {
        return !isOn(slot, List::Infer) ||
               slots[slot].ops.front()->hasAttr(kPinAttr) ||
               !findUnfitConstant(slot, input, overflows).empty();
      }))
    affine = {id}; // A low mean keeps the fusion from matching.
  for (SlotId slot : affine)
    settle(slot, input, "part of a written-out layer norm whose input is low");
}

FailureOr<std::vector<Choice>> Painter::run() {
  for (SlotId id : ids())
    connect(id);
  for (SlotId id : ids())
    if (failed(applyLists(id)))
      return failure();
  keepUnfitConstantsWide();
  spreadDeny();
  spreadAllow();
  for (SlotId id : ids())
    widenSecondary(id);
  followProducers();
  followConsumers();
  for (SlotId id : ids())
    finishLayerNorm(id);
  std::vector<Choice> choices;
  choices.reserve(nodes.size());
  for (Node &node : nodes)
    choices.push_back(std::move(node.choice));
  return choices;
}

FailureOr<std::vector<Choice>> amp::paint(const TypeGraph &graph,
                                          const Policy &policy) {
  return Painter(graph, policy).run();
}
