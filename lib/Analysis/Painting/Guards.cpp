// Keeps hazardous patterns wide, and ends the spread of deny where it is safe.

#include "Painting/Canvas.h"
#include "Roles.h"
#include "amp/Analysis/Hazards.h"
#include "amp/Dialect/Names.h"

using namespace mlir;
using namespace amp;

/// f16's largest value. bf16 would hold nearly any bound, but one above this
/// is no sign that a pattern has ended.
static constexpr double kProvedToFit = 65504;

static void warnOfOverridden(const Canvas &canvas,
                             ArrayRef<std::pair<SlotId, const Hazard *>> all) {
  if (all.empty())
    return;
  Operation *op = canvas.getOp(all.front().first);
  InFlightDiagnostic warning = emitWarning(op->getLoc())
                               << describe(op) << " goes low by "
                               << canvas.policy.lookup(op).describe()
                               << ", although " << all.front().second->reason;
  if (all.size() > 1)
    warning.attachNote() << "guards are overridden for " << all.size()
                         << " ops in all";
  warning.attachNote() << "help: --verify SAMPLES shows whether that is safe";
}

void amp::applyGuards(Canvas &canvas, func::FuncOp function) {
  std::vector<Hazard> hazards =
      findHazards(function, canvas.ranges, canvas.shapes, canvas.low);
  SmallVector<std::pair<SlotId, const Hazard *>> overridden;
  DenseSet<SlotId> warned;
  for (const Hazard &hazard : hazards) {
    std::optional<SlotId> id = hazard.use
                                   ? canvas.graph.find(*hazard.use)
                                   : canvas.graph.find(hazard.definition);
    if (!id || !isMixable(canvas.slots[*id].type))
      continue;
    PaintNode &node = canvas.nodes[*id];
    Ground ground = node.choice.ground;
    if (!node.settled && ground == Ground::UserList &&
        canvas.isOn(*id, List::Allow)) {
      if (warned.insert(*id).second)
        overridden.emplace_back(*id, &hazard);
      continue;
    }
    if (!node.settled || ground == Ground::Unlisted ||
        (ground == Ground::NoLowForm && isLow(node.choice.type))) {
      canvas.settle(*id, canvas.getWide(*id), Ground::Guard, hazard.reason,
                    hazard.anchor);
      node.choice.hazard = toString(hazard.kind);
    }
    if (hazard.spreads && !node.deniedBy && !isLow(node.choice.type))
      node.deniedBy = canvas.getOp(*id);
  }
  warnOfOverridden(canvas, overridden);

  // What follows a reduction is the rest of its pattern, such as x - mean(x).
  spreadDeny(canvas, [&](SlotId id) {
    return !isReduction(canvas.getOp(id)) &&
           llvm::all_of(canvas.slots[id].definitions, [&](Value value) {
             return isInner(value) ||
                    canvas.ranges.get(value).bounds.peak() <= kProvedToFit;
           });
  });
}
