// The stages of painting, in order.

#include "Painting/Canvas.h"
#include "amp/Dialect/Names.h"

using namespace mlir;
using namespace amp;

static func::FuncOp getFunction(const TypeGraph &graph) {
  return graph.getSlots().front().ops.front()->getParentOfType<func::FuncOp>();
}

static bool isFromTorch(func::FuncOp function) {
  auto format = function->getParentOp()->getAttrOfType<StringAttr>(kFormatAttr);
  return format && format == kTorchFormat;
}

static void paintByLists(Canvas &canvas) {
  keepUnfitConstantsWide(canvas, /*spreads=*/true);
  spreadDeny(canvas, [](SlotId) { return false; });
  protectTraining(canvas);
  lowerFedInferOps(canvas, lowerAllowOps(canvas));
  widenSecondarySlots(canvas);
  followProducers(canvas);
  followConsumers(canvas);
}

static void paintWithGuards(Canvas &canvas, func::FuncOp function) {
  // The guard on magnitudes follows what becomes of such a constant.
  keepUnfitConstantsWide(canvas, /*spreads=*/false);
  applyGuards(canvas, function);
  protectTraining(canvas);
  SmallVector<SlotId> allowed = lowerAllowOps(canvas);
  widenSecondarySlots(canvas);
  placeCasts(canvas, function, allowed);
}

FailureOr<std::vector<Choice>> amp::paint(const TypeGraph &graph,
                                          const Policy &policy,
                                          const PaintOptions &options) {
  if (graph.getSlots().empty())
    return std::vector<Choice>();
  func::FuncOp function = getFunction(graph);
  std::optional<ShapeAnalysis> own;
  const ShapeAnalysis &shapes =
      options.shapes ? *options.shapes : own.emplace(function);
  RangeAnalysis ranges(function, shapes, policy.getLowType());
  Canvas canvas(graph, policy, shapes, ranges);
  if (failed(applyLists(canvas)))
    return failure();
  QuantizedGroups quantized(canvas, function);
  quantized.keepTypes();
  keepRegionsWide(canvas);
  if (options.listsOnly) {
    paintByLists(canvas);
  } else {
    paintWithGuards(canvas, function);
    if (options.estimate)
      putBackIslands(canvas, function, *options.estimate);
    widenSecondarySlots(canvas);
  }
  if (!isFromTorch(function))
    keepLayerNormsLoadable(canvas);
  // The stages above widen even settled ops, where those came low.
  quantized.keepTypes();
  quantized.lowerWeights();
  matchAttentionCaches(canvas);
  if (options.estimate)
    estimateTimes(canvas, function, *options.estimate);

  std::vector<Choice> choices;
  choices.reserve(canvas.nodes.size());
  for (auto [slot, node] : llvm::zip(canvas.slots, canvas.nodes)) {
    for (auto [index, value] : llvm::enumerate(slot.definitions)) {
      Interval bounds = ranges.get(value).bounds;
      node.choice.bounds = index ? hull(node.choice.bounds, bounds) : bounds;
    }
    choices.push_back(std::move(node.choice));
  }
  return choices;
}

FailureOr<std::vector<Choice>> amp::paint(const TypeGraph &graph,
                                          const Policy &policy) {
  return paint(graph, policy, {});
}
