// Hazards to the low type's digits: floats that are used as integers, and
// angles. Both need a small absolute error, however large they are.

#include "Hazards/Finder.h"
#include "Roles.h"
#include "amp/Analysis/Costs.h"
#include "amp/Analysis/TypeGraph.h"
#include "amp/Dialect/Names.h"
#include "amp/Dialect/Ops.h"

using namespace mlir;
using namespace amp;

/// A contraction over so few terms is an outer product, or transforms
/// coordinates. It is no layer, and has no FLOPs to speak of.
static constexpr double kFewTerms = 4;

static bool isFromIntegers(const Range &range) {
  return range.origin == Origin::IntegerInput || range.origin == Origin::Count;
}

/// Whether a layer gives it and another reads it, so that the network treats it
/// as any other activation.
static bool isTrunk(Value value, const RangeAnalysis &ranges,
                    const ShapeAnalysis &shapes) {
  return ranges.get(value).origin == Origin::Layer &&
         llvm::any_of(getUsesThroughCasts(value), [&](OpOperand *use) {
           Operation *user = use->getOwner();
           return isNormalization(user) ||
                  (isContraction(user) &&
                   countInnerSize(user, shapes) > kFewTerms);
         });
}

void HazardFinder::keepChain(const Pattern &pattern, OpOperand &use) {
  keep(pattern, use);
  Value first = skipCasts(use.get());
  SmallVector<Value> pending;
  if (isMixable(getElementType(first)))
    pending.push_back(first);
  while (!pending.empty()) {
    Value value = pending.pop_back_val();
    Operation *producer = value.getDefiningOp();
    if (!onChain.insert(value).second ||
        (producer && isNormalization(producer)))
      continue;
    if (producer && isContraction(producer)) {
      bool readsIntegers =
          llvm::any_of(producer->getOperands().take_front(2), [&](Value input) {
            return isFromIntegers(ranges.get(input));
          });
      if (!readsIntegers && countInnerSize(producer, shapes) > kFewTerms)
        continue;
    }
    keep(pattern, value);
    llvm::copy_if(
        getFloatSources(value), std::back_inserter(pending), [&](Value source) {
          return !onChain.contains(source) && !isTrunk(source, ranges, shapes);
        });
  }
}

void HazardFinder::findAngle(Operation *op) {
  if (!isa<SinOp, CosOp>(op) && !isForeign(op, {"Tan"}))
    return;
  keep({HazardKind::Angle, op,
        llvm::formatv("its operand is an angle, which needs more digits than "
                      "{0} has",
                      low)},
       op->getResult(0));
  keepChain({HazardKind::Angle, op,
             llvm::formatv("it computes the angle of {0}, which needs more "
                           "digits than {1} has",
                           describe(op), low)},
            op->getOpOperand(0));
}

void HazardFinder::findIndex(Operation *op) {
  MutableArrayRef<OpOperand> uses = op->getOpOperands();
  StringRef what;
  if (isa<CastOp>(op) && getElementType(op->getResult(0)).isInteger() &&
      !getElementType(op->getResult(0)).isInteger(1)) {
    what = "an integer";
  } else if (isa<FloorOp, CeilOp, RoundOp, ModOp, RangeOp>(op)) {
    what = "a number to count or round";
  } else if (isa<ResizeOp>(op) ||
             isForeign(op, {"GridSample", "MaxRoiPool", "Resize", "RoiAlign",
                            "Upsample"})) {
    what = "coordinates";
    uses = uses.drop_front();
  } else if (isForeign(op, {"AffineGrid"})) {
    what = "coordinates";
  }
  for (OpOperand &use : uses)
    if (!what.empty() && isMixable(getElementType(use.get())))
      keepChain(
          {HazardKind::Integer, op,
           llvm::formatv("it computes {0} for {1}, and {2} holds integers "
                         "exactly only up to {3:F0}",
                         what, describe(op), low, largestExact)},
          use);
}

bool HazardFinder::isLargeCount(const Range &range) const {
  return range.bounds.peak() > largestExact &&
         (isFromIntegers(range) ||
          (range.whole && range.origin != Origin::Constant));
}

void HazardFinder::findCount(Operation *op) {
  if (isa<CastOp, ShapeOp, SizeOp>(op))
    return;
  for (OpOperand &use : op->getOpOperands()) {
    const Range &range = ranges.get(use.get());
    if (!isMixable(getElementType(use.get())) || !isLargeCount(range))
      continue;
    // An activation times an integer input is masking.
    if (isa<MulOp>(op) && range.origin == Origin::IntegerInput &&
        ranges.get(op->getResult(0)).origin >= Origin::FloatInput)
      continue;
    // A layer takes scaled or rounded values as it takes any others.
    if (isContraction(op) && !(range.whole && isFromIntegers(range)))
      continue;
    keep({HazardKind::Integer, op,
          llvm::formatv("its operand from {0} comes from integers, which {1} "
                        "holds exactly only up to {2:F0}",
                        describeSource(skipCasts(use.get())), low,
                        largestExact)},
         use);
    // It stays in the sum, as ALiBi's positions do up to the softmax, and would
    // round the layer's part away.
    hazards.back().spreads =
        isAddition(op) && ranges.get(op->getResult(0)).origin == Origin::Layer;
  }
}
