// Divisors and arguments of logarithms that could round to zero.

#include "Hazards/Finder.h"
#include "Roles.h"
#include "amp/Analysis/TypeGraph.h"
#include "amp/Dialect/Likeness.h"
#include "amp/Dialect/Names.h"

#include <cmath>

using namespace mlir;
using namespace amp;

/// This far from zero, even a difference from 1 keeps most of its digits.
static constexpr double kSafeGap = 1.0 / 16;

namespace {
/// What the pole needs of a value that leads to it.
enum class Need : uint8_t {
  /// It is the divisor, but for moves.
  Itself,
  /// It must not vanish.
  Smallness,
  /// It cancels against another, as p does in 1 - p.
  Digits,
};
} // namespace

/// Each has 1 - x inside it.
static bool isSteepAtOne(Operation *op) {
  return isForeign(op, {"Acos", "Acosh", "Asin", "Atanh"});
}

/// The root of a difference magnifies its rounding, and is NaN if that turns it
/// negative.
static bool isRootOfDifference(Operation *op) {
  if (!isLike<SqrtOp>(op))
    return false;
  Operation *source = skipCasts(op->getOperand(0)).getDefiningOp();
  for (int step = 0; step < 2 && isLike<AddOp, ClipOp, MaxOp, ReluOp>(source);
       ++step)
    source = skipCasts(source->getOperand(0)).getDefiningOp();
  return isLike<SubOp>(source);
}

static bool isProbability(Value value, const RangeAnalysis &ranges) {
  const Range &range = ranges.get(value);
  return range.origin == Origin::Layer && range.bounds.lo >= 0 &&
         range.bounds.hi <= 1;
}

/// Whether it sums probabilities with weights that no layer gives, such as
/// labels. It is then as small as they are, though no bound shows its sign.
static bool weighsProbabilities(Value value, const RangeAnalysis &ranges) {
  value = skipReshaping(value);
  if (getDefiningLike<ReduceSumOp, ReduceMeanOp>(value))
    value = skipReshaping(value.getDefiningOp()->getOperand(0));
  Operation *op = value.getDefiningOp();
  if (!op || !(isLike<MulOp>(op) || isContraction(op) ||
               isForeign(op, {"ScatterElements", "ScatterND"})))
    return false;
  auto layers =
      llvm::filter_to_vector(getFloatSources(value), [&](Value source) {
        return ranges.get(source).origin == Origin::Layer;
      });
  return layers.size() == 1 && isProbability(layers.front(), ranges);
}

OpOperand *HazardFinder::getPole(Operation *op) const {
  if (isLike<DivOp>(op))
    return &op->getOpOperand(1);
  bool hasPole = isLike<LogOp, ReciprocalOp>(op) || isSteepAtOne(op) ||
                 isRootOfDifference(op) ||
                 (isLike<PowOp>(op) && getExponent(op).lo < 0);
  return hasPole ? &op->getOpOperand(0) : nullptr;
}

void HazardFinder::findEpsilon(Operation *op) {
  auto isSafe = [&](Value value) {
    const Range &range = ranges.get(value);
    return range.bounds.gap() >=
           (range.origin == Origin::Constant ? leastNormal : kSafeGap);
  };
  OpOperand *pole = getPole(op);
  if (!pole || !isMixable(getElementType(pole->get())) ||
      (isSafe(pole->get()) && !isSteepAtOne(op)))
    return;
  StringRef role = isLike<DivOp>(op) ? "divisor" : "argument";
  StringRef point = isSteepAtOne(op) ? "1" : "zero";
  keep({HazardKind::Epsilon, op,
        llvm::formatv("its {0} could round to {1} in {2}", role, point, low)},
       op->getResult(0), /*spreads=*/true);

  Pattern pattern{
      HazardKind::Epsilon, op,
      llvm::formatv(
          "it computes the {0} of {1}, which could round to {2} in {3}", role,
          describe(op), point, low)};
  SmallVector<std::pair<Value, Need>> pending = {
      {skipCasts(pole->get()), Need::Itself}};
  while (!pending.empty()) {
    auto [value, need] = pending.pop_back_val();
    Interval bounds = ranges.get(value).bounds;
    // An activation of either sign rounds by a share of itself, which only a
    // subtraction makes worse.
    bool isWeighted = isLike<LogOp>(op) && weighsProbabilities(value, ranges);
    bool isSigned = bounds.lo < 0 && bounds.hi > 0 && !isWeighted;
    if (need == Need::Digits && std::isinf(bounds.peak()))
      need = Need::Smallness;
    if ((need == Need::Smallness && (isSigned || isSafe(value))) ||
        !nearZero.insert({value, static_cast<int>(need)}).second)
      continue;
    Operation *producer = value.getDefiningOp();
    if (producer && isContraction(producer)) {
      // One of terms that are never negative is a sum like any other, as in a
      // mel filter bank or linear attention's denominator.
      if (bounds.lo >= 0 || isWeighted)
        keep(pattern, value);
      for (Value source : getFloatSources(value))
        if (isWeighted && isProbability(source, ranges))
          pending.emplace_back(source, Need::Smallness);
      continue;
    }
    bool moves = !producer || producer->getNumRegions() ||
                 !getPickedOperands(producer).empty();
    if (need == Need::Itself ||
        !(moves || isLike<AbsOp, NegOp, ReluOp>(producer)))
      keep(pattern, value);
    if (producer && (isNormalization(producer) ||
                     isLike<ErfOp, ExpOp, HardSigmoidOp, SigmoidOp, SoftmaxOp,
                            SoftplusOp, TanhOp>(producer)))
      continue;

    SmallVector<Value> sources = getFloatSources(value);
    bool cancels =
        isLike<SubOp>(producer) || (isLike<AddOp, SumOp>(producer) &&
                                    llvm::any_of(sources, [&](Value source) {
                                      return ranges.get(source).bounds.lo < 0;
                                    }));
    if (cancels || (need == Need::Itself && !moves && isSteepAtOne(op)))
      need = Need::Digits;
    else if (need == Need::Itself && !moves)
      need = Need::Smallness;
    for (Value source : sources)
      pending.emplace_back(source, need);
  }
}
