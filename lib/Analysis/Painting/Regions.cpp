// Where a program asks for f32: with mixed precision turned off, or from a
// `.float()` on.

#include "Painting/Canvas.h"
#include "Roles.h"
#include "amp/Dialect/Names.h"

using namespace mlir;
using namespace amp;

namespace {
struct Membership {
  /// The op that begins the region which the slot's result is in, or null.
  Operation *start = nullptr;
  /// The result is the start's own, but for moves.
  bool isDirect = false;
};
} // namespace

static StringRef getMark(Operation *op) {
  auto mark = op->getAttrOfType<StringAttr>(kRegionAttr);
  return mark ? mark.getValue() : StringRef();
}

static void keep(Canvas &canvas, SlotId id, const Twine &reason,
                 Operation *cause) {
  if (canvas.mayWiden(id))
    canvas.settle(id, canvas.getWide(id), Ground::Region, reason, cause);
}

/// A region ends at a cast, and where another layer's result joins it. Models
/// that are written for autocast also leave it to the next layer to end one, so
/// a contraction belongs only if it reads the start itself or both its factors
/// are inside.
static Membership follow(Canvas &canvas, SlotId id,
                         ArrayRef<Membership> members) {
  Membership found;
  unsigned inside = 0;
  bool meetsLayer = false;
  for (SlotId producer : canvas.nodes[id].producers) {
    const Membership &member = members[producer];
    inside += member.start != nullptr;
    if (member.start && !found.isDirect)
      found = member;
    meetsLayer |=
        !member.start &&
        llvm::any_of(canvas.slots[producer].definitions, [&](Value value) {
          return canvas.ranges.get(value).origin == Origin::Layer;
        });
  }
  Operation *op = canvas.getOp(id);
  bool contracts = isContraction(op);
  bool continues = contracts ? inside >= 2 : !meetsLayer;
  if (!found.start || !(continues || found.isDirect))
    return {};
  keep(canvas, id, "the program asks for f32 at " + describe(found.start),
       found.start);
  found.isDirect &= canvas.isOn(id, List::Clear);
  return continues ? found : Membership();
}

void amp::keepRegionsWide(Canvas &canvas) {
  std::vector<Membership> members(canvas.slots.size());
  for (SlotId id : canvas.ids()) {
    Operation *op = canvas.getOp(id);
    StringRef mark = getMark(op);
    if (!canvas.slots[id].painted || op->hasAttr(kBackwardAttr))
      continue;
    if (mark == "inside") {
      // What the program narrows there itself stays as it is.
      if (canvas.mayWiden(id))
        canvas.settle(id, canvas.slots[id].type, Ground::Region,
                      "the program turns autocast off around it");
    } else if (mark == "begin") {
      keep(canvas, id, "the program asks for f32 here", op);
      members[id] = {op, true};
    } else if (mark.empty()) {
      members[id] = follow(canvas, id, members);
    }
  }
}
