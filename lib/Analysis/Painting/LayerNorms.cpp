// ONNX Runtime fuses a written-out layer norm into one op, together with the
// casts before and inside it, and then refuses to load the model unless that
// op's input, scale and shift have one type. It does not fuse across a cast
// between the scale and the shift.

#include "Painting/Canvas.h"
#include "Painting/LayerNormPattern.h"
#include "amp/Dialect/Ops.h"

using namespace mlir;
using namespace amp;

static Type getChosen(const Canvas &canvas, std::optional<SlotId> slot,
                      Value value) {
  return slot ? canvas.nodes[*slot].choice.type : getElementType(value);
}

/// The type of the fused op's input: that before the cast, if a low value is
/// widened for the norm alone.
static Type getFusedInput(const Canvas &canvas, const LayerNormPattern &norm) {
  if (getConstant(norm.input))
    return canvas.f32;
  for (OpOperand *use : getUsesThroughCasts(norm.input))
    if (!llvm::is_contained(norm.readers, use->getOwner()) &&
        !isa<CastOp>(use->getOwner()) &&
        getChosen(canvas, canvas.graph.find(*use), use->get()) == canvas.f32)
      return canvas.f32;
  return getChosen(canvas, canvas.graph.find(norm.input), norm.input);
}

static void keepLoadable(Canvas &canvas, SlotId mean) {
  std::optional<LayerNormPattern> norm = matchLayerNorm(canvas.getOp(mean));
  if (!norm || canvas.nodes[mean].choice.type != canvas.f32)
    return;
  auto affine = llvm::map_to_vector(norm->affine, [&](Operation *op) {
    return canvas.graph.getSlotsOf(op).front();
  });
  auto isPinned = [&](SlotId id) {
    return canvas.nodes[id].choice.ground == Ground::Pin;
  };
  auto settle = [&](SlotId id, Type type, StringRef input) {
    if (canvas.nodes[id].choice.type != type)
      canvas.settle(id, type, Ground::Casts,
                    "part of a written-out layer norm whose input is " + input);
  };

  Type input = getFusedInput(canvas, *norm);
  auto getType = [&](SlotId id) { return canvas.nodes[id].choice.type; };
  auto widenOne = [&] {
    auto *loose = llvm::find_if_not(affine, isPinned);
    if (loose != affine.end() && isLow(getType(affine[0])) &&
        isLow(getType(affine[1])))
      settle(*loose, canvas.getWide(*loose), "wide");
  };
  if (!isLow(input))
    return widenOne();
  if (!(canvas.slots[mean].allowed & toFloatSet(input)))
    return;

  // What the scale and the shift work on is normalised, so it fits.
  bool overflows = false;
  for (SlotId id : affine)
    if (canvas.isOn(id, List::Infer) && !isPinned(id) &&
        canvas.nodes[id].choice.ground != Ground::Guard &&
        canvas.findUnfitConstant(id, input, overflows).empty())
      settle(id, input, "low");
  // The cast of a value from outside a body may stand on either side of it.
  if (norm->input.getParentBlock() != canvas.getOp(mean)->getBlock())
    widenOne();
  if (isLow(getType(affine[0])) || isLow(getType(affine[1])))
    return;
  std::optional<SlotId> producer = canvas.graph.find(norm->input);
  if (!isPinned(mean)) // A low mean keeps the fusion from matching too.
    settle(mean, input, "low");
  else if (producer && !isPinned(*producer))
    canvas.settle(*producer, canvas.getWide(*producer), Ground::Casts,
                  "it feeds a written-out layer norm that is pinned wide",
                  canvas.getOp(mean));
}

void amp::keepLayerNormsLoadable(Canvas &canvas) {
  // Widening a norm's input changes what an earlier norm's is cast for.
  for (SlotId id : llvm::reverse(canvas.ids()))
    keepLoadable(canvas, id);
}
