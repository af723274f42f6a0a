// Types that follow from the neighbours' alone, with no regard to cost.

#include "Painting/Canvas.h"
#include "amp/Dialect/Names.h"

using namespace mlir;
using namespace amp;

void amp::lowerFedInferOps(Canvas &canvas, ArrayRef<SlotId> allowed) {
  auto fedFrom = canvas.reach(allowed, &PaintNode::consumers,
                              [&](SlotId id) { return canvas.isFree(id); });
  for (SlotId id : canvas.ids()) {
    if (!canvas.isOn(id, List::Infer) || !canvas.isFree(id))
      continue;
    std::string listed = canvas.nodes[id].choice.reason;
    if (Operation *cause = fedFrom[id] ? canvas.getOp(*fedFrom[id]) : nullptr)
      canvas.settle(id, canvas.low, Ground::FedFromAllow,
                    listed + ", and fed from " + describe(cause), cause);
    else
      canvas.settle(id, canvas.slots[id].type, Ground::NotFed,
                    listed + ", but no allow op feeds it");
  }
}

/// A clear op whose operands all have one type takes it, and so rounds nothing.
/// Loops make this a fixed point, which starts from knowing nothing.
void amp::followProducers(Canvas &canvas) {
  auto &nodes = canvas.nodes;
  std::vector<FloatSet> seen(canvas.slots.size());
  auto pending =
      canvas.select([&](SlotId id) { return canvas.isFreeClear(id); });
  for (SlotId id : pending)
    nodes[id].choice.type = {};
  for (size_t i = 0; i < pending.size(); ++i) {
    SlotId id = pending[i];
    PaintNode &node = nodes[id];
    FloatSet types = seen[id] | node.fixedProducers;
    for (SlotId producer : node.producers)
      types |= toFloatSet(nodes[producer].choice.type);
    if (node.producers.empty() && !types)
      types = toFloatSet(canvas.slots[id].type);
    if (std::exchange(seen[id], types) == types)
      continue;
    node.choice.type = types == toFloatSet(canvas.low) ? canvas.low
                       : types == toFloatSet(canvas.slots[id].type)
                           ? canvas.slots[id].type
                           : canvas.getWide(id);
    llvm::copy_if(node.consumers, std::back_inserter(pending),
                  [&](SlotId next) { return canvas.isFreeClear(next); });
  }
  for (SlotId id : canvas.ids())
    if (!nodes[id].choice.type)
      nodes[id].choice.type = canvas.slots[id].type;
}

/// A clear op also goes low if all that it feeds would round its result anyway.
void amp::followConsumers(Canvas &canvas) {
  auto &nodes = canvas.nodes;
  std::vector<bool> goesLow(canvas.slots.size());
  // First every clear op that leads to something low, then without those that
  // also lead to something wide.
  auto mayGoLow = [&](SlotId id) {
    return canvas.isFreeClear(id) &&
           !(nodes[id].fixedConsumers & ~toFloatSet(canvas.low));
  };
  auto pending = canvas.select([&](SlotId id) {
    return nodes[id].choice.type == canvas.low ||
           (mayGoLow(id) && nodes[id].fixedConsumers);
  });
  while (!pending.empty())
    if (SlotId id = pending.pop_back_val(); !goesLow[id]) {
      goesLow[id] = true;
      llvm::copy_if(nodes[id].producers, std::back_inserter(pending), mayGoLow);
    }
  auto staying = canvas.select([&](SlotId id) { return !goesLow[id]; });
  while (!staying.empty())
    for (SlotId producer : nodes[staying.pop_back_val()].producers)
      if (goesLow[producer] && nodes[producer].choice.type != canvas.low) {
        goesLow[producer] = false;
        staying.push_back(producer);
      }
  for (SlotId id : canvas.ids())
    if (canvas.isFreeClear(id))
      canvas.settle(
          id, goesLow[id] ? canvas.low : nodes[id].choice.type, Ground::Casts,
          nodes[id].choice.reason +
              (goesLow[id]
                   ? ", and all its operands or all its users are low"
                   : ", but it would round a value that is needed wide"));
}
