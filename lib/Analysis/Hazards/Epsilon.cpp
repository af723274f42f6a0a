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
  // A value is direct if nothing but moves lie between it and the pole.
  SmallVector<std::pair<Value, bool>> pending = {
      {skipCasts(pole->get()), true}};
  while (!pending.empty()) {
    auto [value, isDirect] = pending.pop_back_val();
    const Range &range = ranges.get(value);
    // An activation of either sign rounds by a share of itself, which no later
    // step makes worse.
    bool isActivation = range.origin >= Origin::FloatInput &&
                        std::isinf(range.bounds.lo) &&
                        std::isinf(range.bounds.hi);
    if ((!isDirect && isActivation) ||
        !nearZero.insert({value, isDirect}).second)
      continue;
    Operation *producer = value.getDefiningOp();
    if (producer && isContraction(producer)) {
      // One of terms that are never negative is a sum like any other, as in a
      // mel filter bank or linear attention's denominator.
      if (range.bounds.lo >= 0)
        keep(pattern, value);
      continue;
    }
    bool moves = !producer || producer->getNumRegions() ||
                 !getPickedOperands(producer).empty();
    if (isDirect || !(moves || isa<AbsOp, NegOp, ReluOp>(producer)))
      keep(pattern, value);
    if (producer && (isNormalization(producer) ||
                     isa<ErfOp, ExpOp, HardSigmoidOp, SigmoidOp, SoftmaxOp,
                         SoftplusOp, TanhOp>(producer)))
      continue;
    // What is subtracted must be exact, however far from zero it is.
    for (Value source : getFloatSources(value))
      if (!isSafe(source) || isa_and_present<SubOp>(producer))
        pending.emplace_back(source, isDirect && moves);
  }
}
