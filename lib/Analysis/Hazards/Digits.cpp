// Hazards to the low type's digits: floats that are used as integers, and
// angles. Both need a small absolute error, however large they are.

#include "Hazards/Finder.h"
#include "Roles.h"
#include "amp/Analysis/Costs.h"
#include "amp/Analysis/TypeGraph.h"
#include "amp/Dialect/Likeness.h"
#include "amp/Dialect/Names.h"

using namespace mlir;
using namespace amp;

/// A contraction over so few terms is an outer product, or transforms
/// coordinates. It is no layer, and has no FLOPs to speak of.
static constexpr double kFewTerms = 4;
/// Nor is one whose weights are integers, or reach this: they are frequencies.
static constexpr double kFrequency = 16;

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
      bool isExact =
          llvm::any_of(producer->getOperands().take_front(2), [&](Value input) {
            const Range &range = ranges.get(input);
            return isFromIntegers(range) ||
                   (range.origin == Origin::Constant &&
                    (range.whole || range.likely.peak() >= kFrequency));
          });
      if (!isExact && countInnerSize(producer, shapes) > kFewTerms)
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
  if (!isLike<SinOp, CosOp>(op) && !isForeign(op, {"Tan"}))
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
  if (isLike<CastOp>(op) && getElementType(op->getResult(0)).isInteger() &&
      !getElementType(op->getResult(0)).isInteger(1)) {
    what = "an integer";
  } else if (isLike<FloorOp, CeilOp, RoundOp, ModOp, RangeOp>(op)) {
    what = "a number to count or round";
  } else if (isLike<ResizeOp>(op) ||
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

/// A mask runs along a sequence or an image. A length or an image's size is a
/// few numbers for each item of the batch.
static bool mayBeMask(const ShapeFacts &facts) {
  return !facts.shape ||
         llvm::any_of(
             ArrayRef(*facts.shape)
                 .take_back(std::max<size_t>(facts.shape->size(), 2) - 1),
             [](const Dim &size) {
               return size.getConstant().value_or(INT64_MAX) > 4;
             });
}

void HazardFinder::findCount(Operation *op) {
  if (isLike<CastOp, ShapeOp, SizeOp>(op))
    return;
  for (OpOperand &use : op->getOpOperands()) {
    const Range &range = ranges.get(use.get());
    if (!isMixable(getElementType(use.get())) || !isLargeCount(range))
      continue;
    bool scalesActivation =
        isLike<MulOp>(op) && range.origin == Origin::IntegerInput &&
        ranges.get(op->getResult(0)).origin >= Origin::FloatInput;
    if (scalesActivation && mayBeMask(shapes.get(use.get())))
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
        (isAddition(op) || scalesActivation) &&
        ranges.get(op->getResult(0)).origin == Origin::Layer;
  }
}

/// A running program has no samples to calibrate on, and its first batch may
/// happen to mask nothing.
static bool isRunningInput(Value value) {
  value = skipReshaping(value);
  while (isLike<GatherOp, SliceOp>(value.getDefiningOp()))
    value = skipReshaping(value.getDefiningOp()->getOperand(0));
  return getRole(value) == "input";
}

/// A softmax sees only differences, so an offset must not round the scores that
/// it is added to. A mask is one too, on a row that it covers whole.
void HazardFinder::findOffset(Operation *op) {
  if (!isLike<AddOp, SubOp, SumOp>(op) ||
      ranges.get(op->getResult(0)).origin != Origin::Layer)
    return;
  double offset = 0;
  bool addsInput = false;
  for (Value input : getInputs(op))
    if (const Range &range = ranges.get(input); range.origin != Origin::Layer) {
      offset = std::max(offset, range.likely.peak());
      addsInput |= isRunningInput(input);
    }
  bool isLarge = offset >= largestExact / 8;
  if ((isLarge || addsInput) &&
      leadsTo(
          op->getResult(0),
          [](Operation *user) { return isLike<LogSoftmaxOp, SoftmaxOp>(user); },
          [](Operation *user) {
            return isAddition(user) || isLike<MaxOp>(user) ||
                   !getPickedOperands(user).empty();
          }))
    keep({HazardKind::Magnitude, op,
          isLarge ? llvm::formatv(
                        "it adds up to {0:e1} to a softmax's scores, which "
                        "would round them away in {1}",
                        offset, low)
                        .str()
                  : "it adds an input to a softmax's scores, and that may be a "
                    "mask"},
         op->getResult(0), /*spreads=*/true);
}
