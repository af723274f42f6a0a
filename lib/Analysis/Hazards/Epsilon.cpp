// Divisors and arguments of logarithms that could round to zero.

#include "Hazards/Finder.h"
#include "Roles.h"
#include "amp/Analysis/TypeGraph.h"
#include "amp/Dialect/Names.h"
#include "amp/Dialect/Ops.h"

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

/// The operand at whose zero the op has a pole, or null.
static OpOperand *getPole(Operation *op, const RangeAnalysis &ranges) {
  if (isa<DivOp>(op))
    return &op->getOpOperand(1);
  bool hasPole =
      isa<LogOp, ReciprocalOp>(op) ||
      (isa<PowOp>(op) && ranges.get(op->getOperand(1)).bounds.lo < 0);
  return hasPole ? &op->getOpOperand(0) : nullptr;
}

void HazardFinder::findEpsilon(Operation *op) {
  auto isSafe = [&](Value value) {
    const Range &range = ranges.get(value);
    return range.bounds.gap() >=
           (range.origin == Origin::Constant ? leastNormal : kSafeGap);
  };
  OpOperand *pole = getPole(op, ranges);
  if (!pole || !isMixable(getElementType(pole->get())) || isSafe(pole->get()))
    return;
  StringRef role = isa<DivOp>(op) ? "divisor" : "argument";
  keep({HazardKind::Epsilon, op,
        llvm::formatv("its {0} could round to zero in {1}", role, low)},
       op->getResult(0), /*spreads=*/true);

  Pattern pattern{
      HazardKind::Epsilon, op,
      llvm::formatv("it computes the {0} of {1}, which could round to zero in "
                    "{2}",
                    role, describe(op), low)};
  SmallVector<std::pair<Value, Need>> pending = {
      {skipCasts(pole->get()), Need::Itself}};
  while (!pending.empty()) {
    auto [value, need] = pending.pop_back_val();
    Interval bounds = ranges.get(value).bounds;
    // An activation of either sign rounds by a share of itself, which only a
    // subtraction makes worse.
    bool isSigned = bounds.lo < 0 && bounds.hi > 0;
    if (need == Need::Digits && std::isinf(bounds.peak()))
      need = Need::Smallness;
    if ((need == Need::Smallness && (isSigned || isSafe(value))) ||
        !nearZero.insert({value, static_cast<int>(need)}).second)
      continue;
    Operation *producer = value.getDefiningOp();
    if (producer && isContraction(producer)) {
      // One of terms that are never negative is a sum like any other, as in a
      // mel filter bank or linear attention's denominator.
      if (bounds.lo >= 0)
        keep(pattern, value);
      continue;
    }
    bool moves = !producer || producer->getNumRegions() ||
                 !getPickedOperands(producer).empty();
    if (need == Need::Itself || !(moves || isa<AbsOp, NegOp, ReluOp>(producer)))
      keep(pattern, value);
    if (producer && (isNormalization(producer) ||
                     isa<ErfOp, ExpOp, HardSigmoidOp, SigmoidOp, SoftmaxOp,
                         SoftplusOp, TanhOp>(producer)))
      continue;

    SmallVector<Value> sources = getFloatSources(value);
    bool cancels = isa_and_present<SubOp>(producer) ||
                   (isa_and_present<AddOp, SumOp>(producer) &&
                    llvm::any_of(sources, [&](Value source) {
                      return ranges.get(source).bounds.lo < 0;
                    }));
    if (cancels)
      need = Need::Digits;
    else if (need == Need::Itself && !moves)
      need = Need::Smallness;
    for (Value source : sources)
      pending.emplace_back(source, need);
  }
}
