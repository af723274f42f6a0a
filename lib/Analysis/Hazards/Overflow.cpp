// Hazards to the low type's range: huge and tiny values, and squares.

#include "Hazards/Finder.h"
#include "Roles.h"
#include "amp/Analysis/TypeGraph.h"
#include "amp/Dialect/Likeness.h"
#include "amp/Dialect/Names.h"

#include <cmath>

using namespace mlir;
using namespace amp;

/// The square of anything larger overflows f16.
static constexpr double kLargestRoot = 255.9;
/// A last axis this short holds coordinates, such as a box's.
static constexpr int64_t kMostCoordinates = 8;

void HazardFinder::findMagnitude(Operation *op) {
  if (isLike<CastOp, ShapeOp, SizeOp>(op))
    return;
  // With headroom, a mask that was clamped to the largest value counts. A
  // contraction costs too much to keep wide on less than an overflow.
  double limit = isContraction(op) ? largest : largest / 2;
  auto describeFault = [&](Value value, bool mayVanish, Value source) {
    double peak = ranges.get(value).likely.peak();
    bool isTiny = !mayVanish && !scaled.contains(value) && peak > 0 &&
                  peak < leastNormal / 2;
    if (!isMixable(getElementType(value)) || (peak <= limit && !isTiny))
      return std::string();
    return llvm::formatv(
               "its {0} is expected to reach {1}{2:e1}, which {3} {4}",
               source ? "operand from " + describeSource(source) : "result",
               isTiny ? "only " : "", peak,
               isTiny           ? "vanishes in"
               : peak > largest ? "overflows"
                                : "leaves no headroom in",
               low)
        .str();
  };
  for (Value result : op->getResults())
    if (std::string fault = describeFault(result, false, {}); !fault.empty())
      keep({HazardKind::Magnitude, op, fault}, result);

  // A tiny term is lost beside a larger one in any type.
  bool onlyAdds = isAddition(op) || !getPickedOperands(op).empty();
  for (OpOperand &use : op->getOpOperands()) {
    Value source = skipCasts(use.get());
    // The fit of a constant is known exactly, and painting checks it.
    bool isStored = getConstantOrDefault(source) != nullptr;
    if (isStored && (isContraction(op) || isNormalization(op)))
      continue;
    bool isBias = isContraction(op) && use.getOperandNumber() >= 2;
    std::string fault =
        describeFault(use.get(), onlyAdds || isStored || isBias, source);
    Operation *producer = source.getDefiningOp();
    if (!fault.empty())
      keep(
          {HazardKind::Magnitude, producer && !isStored ? producer : op, fault},
          use);
  }
}

bool HazardFinder::areLikeSized(Value a, Value b) const {
  a = skipLinear(a, ranges);
  b = skipLinear(b, ranges);
  // A box's width and height: two differences, or two of its coordinates.
  if (a == b || (getDefiningLike<SubOp>(a) && getDefiningLike<SubOp>(b)))
    return true;
  auto getWhole = [&](Value part) {
    while (isLike<GatherOp, SliceOp, SplitOp>(part.getDefiningOp()))
      part = skipReshaping(part.getDefiningOp()->getOperand(0));
    return part;
  };
  Value whole = getWhole(a);
  const std::optional<Shape> &shape = shapes.get(whole).shape;
  return whole == getWhole(b) &&
         (getDefiningLike<SubOp>(skipLinear(whole, ranges)) ||
          (shape && !shape->empty() &&
           shape->back().getConstant().value_or(INT64_MAX) <=
               kMostCoordinates));
}

static bool feedsSum(Value value) {
  return leadsTo(
      value,
      [](Operation *op) {
        return isSummation(op) ||
               isLike<AveragePoolOp, GlobalAveragePoolOp>(op);
      },
      [&](Operation *op) { return skipReshaping(op->getResult(0)) == value; });
}

void HazardFinder::findSquare(Operation *op) {
  auto mayBeLarge = [&](Value value) {
    const Range &range = ranges.get(value);
    return range.origin > Origin::IntegerInput &&
           range.bounds.peak() > kLargestRoot;
  };
  if (!isLike<MulOp, PowOp>(op) || !mayBeLarge(op->getOperand(0)) ||
      ranges.get(op->getResult(0)).bounds.peak() < kLargestRoot * kLargestRoot)
    return;
  Value result = op->getResult(0), lhs = op->getOperand(0),
        rhs = getInputs(op).back();
  if (isLike<PowOp>(op) ? getExponent(op).hi < 2 : !mayBeLarge(rhs))
    return;
  // bf16 has the range, but a variance needs the digits of its terms.
  if (feedsSum(result))
    keep({HazardKind::Square, op,
          llvm::formatv("its products are summed, and {0} {1}", low,
                        low.isF16() ? "overflows from 256 times 256"
                                    : "has too few digits for them")},
         result, /*spreads=*/true);
  else if (low.isF16() && (isLike<PowOp>(op) || areLikeSized(lhs, rhs)))
    keep({HazardKind::Square, op,
          "it multiplies like-sized values, and f16 overflows from 256 times "
          "256"},
         result, /*spreads=*/true);
}

/// A constant fits if it does as a whole, so a few tiny channels of a weight
/// would be lost, and with them all that their scale brings back.
void HazardFinder::findRescaling(Operation *op) {
  static constexpr int kMostSteps = 4;
  if (!isa<BatchNormOp>(op) && !isLike<DivOp, MulOp>(op))
    return;
  unsigned data = isLike<MulOp>(op) &&
                  ranges.get(op->getOperand(0)).origin == Origin::Constant;
  auto norm = dyn_cast<BatchNormOp>(op);
  const Range &by =
      ranges.get(norm ? norm.getVariance() : op->getOperand(1 - data));
  Interval factors = isLike<MulOp>(op) ? by.bounds : reciprocal(by.bounds);
  if (norm) {
    double epsilon = norm.getEpsilon().convertToDouble();
    factors = pow(abs(by.bounds) + Interval{epsilon, epsilon}, {-0.5, -0.5});
  }
  if (!low.isF16() || by.origin != Origin::Constant ||
      !rescalesChannels(factors))
    return;
  Pattern pattern{HazardKind::Magnitude, op,
                  "some of its channels are too small for f16 until " +
                      describe(op) + " rescales them"};
  keep(pattern, op->getResult(0));
  Value value = skipCasts(op->getOperand(data));
  for (int step = 0; step < kMostSteps && value.getDefiningOp(); ++step) {
    keep(pattern, value);
    auto varying =
        llvm::filter_to_vector(getFloatSources(value), [&](Value source) {
          return ranges.get(source).origin != Origin::Constant;
        });
    if (isContraction(value.getDefiningOp()) || varying.size() != 1)
      break;
    value = varying.front();
  }
}
