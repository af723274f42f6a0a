// Decides which ops are free to take either type, and gives them the types that
// move the fewest bytes.

#include "Painting/Traffic.h"
#include "amp/Analysis/MinCut.h"
#include "amp/Dialect/Names.h"

using namespace mlir;
using namespace amp;

/// Keeps the sum of a million costs in range. No tensor comes near it.
static constexpr double kGreatestCost = 0x1p40;

namespace {
class CastPlacer {
public:
  CastPlacer(Canvas &canvas, ArrayRef<SlotId> allowed)
      : canvas(canvas), nodes(canvas.nodes), allowed(allowed),
        lowSet(toFloatSet(canvas.low)) {}

  void fixUnfedInferOps();
  void findBoundClearOps();
  void cut(func::FuncOp function);

private:
  /// The types of the settled and the fixed producers or consumers.
  FloatSet getBorder(SlotId id, bool ofProducers) const;
  void settleByCut(SlotId id, bool isLow);

  Canvas &canvas;
  std::vector<PaintNode> &nodes;
  ArrayRef<SlotId> allowed;
  FloatSet lowSet;
  std::vector<std::optional<SlotId>> fedFrom;
  /// The clear ops that must round nothing.
  std::vector<bool> isBound;
};
} // namespace

FloatSet CastPlacer::getBorder(SlotId id, bool ofProducers) const {
  const PaintNode &node = nodes[id];
  FloatSet types = ofProducers ? node.fixedProducers : node.fixedConsumers;
  for (SlotId next : ofProducers ? node.producers : node.consumers)
    types |= canvas.isFree(next) ? 0 : toFloatSet(nodes[next].choice.type);
  return types;
}

/// An infer op may round what an allow op has rounded already. After a wide
/// pattern, it may round only what an allow op is about to.
void CastPlacer::fixUnfedInferOps() {
  auto isFree = [&](SlotId id) { return canvas.isFree(id); };
  auto getLowEnds = [&](FloatSet PaintNode::*fixed, bool freeOnly) {
    SmallVector<SlotId> seeds(allowed);
    for (SlotId id : canvas.ids())
      if ((nodes[id].*fixed & lowSet) && (!freeOnly || isFree(id)))
        seeds.push_back(id);
    return seeds;
  };
  auto direct = canvas.reach(getLowEnds(&PaintNode::fixedProducers, true),
                             &PaintNode::consumers, isFree);
  fedFrom = canvas.reach(getLowEnds(&PaintNode::fixedProducers, false),
                         &PaintNode::consumers, [](SlotId) { return true; });
  auto leadsToLow = canvas.reach(getLowEnds(&PaintNode::fixedConsumers, true),
                                 &PaintNode::producers, isFree);
  SmallVector<SlotId> wide =
      canvas.select([&](SlotId id) { return canvas.isSettledWide(id); });
  auto wideFrom = canvas.reach(wide, &PaintNode::consumers, isFree);

  for (SlotId id : canvas.ids()) {
    if (direct[id])
      fedFrom[id] = direct[id];
    if (!canvas.isOn(id, List::Infer) || !isFree(id) || direct[id] ||
        (fedFrom[id] && leadsToLow[id]))
      continue;
    Operation *cause = wideFrom[id] ? canvas.getOp(*wideFrom[id]) : nullptr;
    Type type = cause ? canvas.getWide(id) : canvas.slots[id].type;
    if (cause && fedFrom[id])
      canvas.settle(id, type, Ground::FedFromWide,
                    "fed from " + describe(cause) +
                        ", which stays wide, and leads to no allow op",
                    cause);
    else
      canvas.settle(id, type, Ground::NotFed,
                    nodes[id].choice.reason + ", but no allow op feeds it");
  }
}

/// A path from wide to wide never rounds, and nor does anything that no low op
/// is connected to.
void CastPlacer::findBoundClearOps() {
  auto reachFromWide = [&](bool forward) {
    auto seeds = canvas.select([&](SlotId id) {
      bool onlyMovesConstants =
          forward && nodes[id].producers.empty() && !nodes[id].fixedProducers;
      return canvas.isFreeClear(id) &&
             (onlyMovesConstants || (getBorder(id, forward) & ~lowSet));
    });
    return canvas.reach(seeds,
                        forward ? &PaintNode::consumers : &PaintNode::producers,
                        [&](SlotId id) { return canvas.isFreeClear(id); });
  };
  auto afterWide = reachFromWide(true), beforeWide = reachFromWide(false);
  auto isOpen = [&](SlotId id) {
    return canvas.isFree(id) && !(afterWide[id] && beforeWide[id]);
  };
  auto connected =
      canvas.reach(canvas.select([&](SlotId id) {
        return isOpen(id) &&
               (canvas.isOn(id, List::Infer) ||
                ((getBorder(id, true) | getBorder(id, false)) & lowSet));
      }),
                   {&PaintNode::consumers, &PaintNode::producers}, isOpen);
  for (SlotId id : canvas.ids())
    isBound.push_back(canvas.isFreeClear(id) && !connected[id]);
}

/// MLIR's printer takes longer than all else that is done for an op here.
static StringRef spell(Type element) {
  return element.isF16()    ? "f16"
         : element.isBF16() ? "bf16"
         : element.isF32()  ? "f32"
                            : "f64";
}

void CastPlacer::settleByCut(SlotId id, bool isLow) {
  StringRef listed = nodes[id].choice.reason;
  Type type = isLow ? canvas.low : canvas.getWide(id);
  if (!isLow || !canvas.isOn(id, List::Infer)) {
    canvas.settle(id, type, Ground::Casts,
                  listed + ", and " + spell(type) + " moves " +
                      (isLow ? "fewer" : "no more") +
                      " bytes here, casts included");
    return;
  }
  Operation *cause = canvas.isOn(*fedFrom[id], List::Allow)
                         ? canvas.getOp(*fedFrom[id])
                         : nullptr;
  canvas.settle(id, type, Ground::FedFromAllow,
                listed + ", and fed from " +
                    (cause ? describe(cause) : "a value that arrives low"),
                cause);
}

void CastPlacer::cut(func::FuncOp function) {
  auto price = [](double bytes) {
    return static_cast<int64_t>(std::min(bytes, kGreatestCost));
  };
  CutProblem problem;
  std::vector<unsigned> vertices(nodes.size(), CutProblem::kWide);
  for (SlotId id : canvas.ids())
    if (canvas.isFree(id) && !isBound[id]) {
      vertices[id] = problem.wideCosts.size();
      problem.wideCosts.push_back(
          price(countTraffic(canvas, id) * (kWideBytes - kLowBytes)));
    }
  auto getVertex = [&](const Flow::End &end) {
    if (end.slot && canvas.isFree(*end.slot))
      return vertices[*end.slot];
    return end.getType(canvas) == canvas.low ? CutProblem::kLow
                                             : CutProblem::kWide;
  };
  std::vector<Flow> flows = collectFlows(canvas, function);
  problem.values.reserve(flows.size());
  for (const Flow &flow : flows)
    problem.values.push_back({getVertex(flow.producer),
                              llvm::map_to_vector<2>(flow.consumers, getVertex),
                              price(flow.elements * kCastBytes)});
  std::vector<bool> isLow = solveMinCut(problem);
  for (SlotId id : canvas.ids())
    if (vertices[id] >= CutProblem::kFirstFree)
      settleByCut(id, isLow[vertices[id]]);

  followProducers(canvas);
  for (SlotId id : canvas.ids())
    if (isBound[id])
      canvas.settle(id, nodes[id].choice.type, Ground::Casts,
                    nodes[id].choice.reason +
                        (nodes[id].choice.type == canvas.low
                             ? ", and all its operands are low"
                             : ", but it would round a value that is needed "
                               "wide"));
}

void amp::placeCasts(Canvas &canvas, func::FuncOp function,
                     ArrayRef<SlotId> allowed) {
  CastPlacer placer(canvas, allowed);
  placer.fixUnfedInferOps();
  placer.findBoundClearOps();
  placer.cut(function);
}
