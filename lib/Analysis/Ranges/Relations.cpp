// Intervals forget that x and its norm are related, so they cannot bound
// x / norm(x). These rules find such relations, and so the ends of written-out
// softmaxes and normalisations.

#include "Ranges/Transfer.h"
#include "Roles.h"
#include "amp/Analysis/TypeGraph.h"
#include "amp/Dialect/Likeness.h"

#include <cmath>

using namespace mlir;
using namespace amp;

/// The rules take it that a reduced value is broadcast back along the axes that
/// it was reduced over, which a transpose would upset.
static Value skipLayout(Value value) {
  return skipReshaping(value, /*inOrder=*/true);
}

namespace {
/// How a value v follows a subject x, element by element after broadcasting. If
/// the power is positive, |v| >= factor * |x|^power. Otherwise |v| is at most
/// that.
struct Relation {
  double power = 1, factor = 1;
  Relation raise(double exponent) const {
    return {power * exponent, std::pow(factor, exponent)};
  }
};

class RelationFinder {
public:
  RelationFinder(const Transfer &rule, Value subject)
      : rule(rule), subject(skipLayout(subject)) {}
  std::optional<Relation> find(Value value);

private:
  std::optional<Relation> findThrough(Operation *op);
  std::optional<Relation> findGrowing(Value value) {
    std::optional<Relation> found = find(value);
    return found && found->power > 0 ? found : std::nullopt;
  }
  std::optional<Relation> findScaled(Value value, Interval by);
  std::optional<Relation> findVariance(SubOp difference);
  bool isNonNegative(Value value) const {
    return rule.get(value).bounds.lo >= 0;
  }

  const Transfer &rule;
  Value subject;
  /// The patterns are short, and the search must not follow a whole model.
  int budget = 32;
};
} // namespace

/// Exporters repeat an expression rather than share it.
static bool isSameValue(Value a, Value b, int depth = 2) {
  a = skipLayout(a);
  b = skipLayout(b);
  Operation *x = a.getDefiningOp(), *y = b.getDefiningOp();
  if (a == b || !depth || !x || !y || x->getName() != y->getName())
    return a == b;
  if (auto mean = dyn_cast<ReduceMeanOp>(x))
    return getConstant(mean.getAxes()) &&
           getConstant(mean.getAxes()) ==
               getConstant(cast<ReduceMeanOp>(y).getAxes()) &&
           isSameValue(x->getOperand(0), y->getOperand(0), 0);
  return isLike<SubOp>(x) &&
         isSameValue(x->getOperand(0), y->getOperand(0), depth - 1) &&
         isSameValue(x->getOperand(1), y->getOperand(1), depth - 1);
}

/// What `value` is the square of, or null.
static Value getSquared(const Transfer &rule, Value value) {
  Operation *op = skipLayout(value).getDefiningOp();
  bool squares = (isLike<MulOp>(op) && skipCasts(op->getOperand(0)) ==
                                           skipCasts(op->getOperand(1))) ||
                 (isLike<PowOp>(op) &&
                  getRangeOfInput(op, 1, rule.get).bounds == Interval{2, 2});
  return squares ? op->getOperand(0) : nullptr;
}

std::optional<Relation> RelationFinder::findScaled(Value value, Interval by) {
  std::optional<Relation> found = find(value);
  if (!found)
    return std::nullopt;
  found->factor *= found->power > 0 ? by.gap() : by.peak();
  return found->factor > 0 && std::isfinite(found->factor) ? found
                                                           : std::nullopt;
}

/// mean(x^2) - mean(x)^2 is the mean square of x - mean(x).
std::optional<Relation> RelationFinder::findVariance(SubOp difference) {
  auto centred = subject.getDefiningOp<SubOp>();
  auto meanSquare =
      skipLayout(difference.getLhs()).getDefiningOp<ReduceMeanOp>();
  if (!centred || !meanSquare)
    return std::nullopt;
  Value x = getSquared(rule, meanSquare.getInput());
  Value mean = getSquared(rule, difference.getRhs());
  if (!x || !mean || !isSameValue(x, centred.getLhs()) ||
      !isSameValue(mean, centred.getRhs()))
    return std::nullopt;
  return Relation{2, 1 / rule.countTerms(meanSquare).bounds.hi};
}

std::optional<Relation> RelationFinder::findThrough(Operation *op) {
  Value first = op->getOperand(0);
  auto raised = [&](Value base, double exponent) {
    std::optional<Relation> found = find(base);
    return found ? std::optional(found->raise(exponent)) : std::nullopt;
  };
  if (isLike<AbsOp>(op))
    return find(first);
  if (isLike<ReduceL1Op, ReduceL2Op>(op))
    return findGrowing(first);
  if (isLike<ReduceSumSquareOp>(op))
    return findGrowing(first) ? raised(first, 2) : std::nullopt;
  if (isLike<SqrtOp, ReciprocalOp>(op))
    return raised(first, isLike<SqrtOp>(op) ? 0.5 : -1);
  if (Value base = getSquared(rule, op->getResult(0)))
    return raised(base, 2);
  if (auto difference = dyn_cast<SubOp>(op))
    return findVariance(difference);
  if (isLike<PowOp>(op)) {
    Interval exponent = getRangeOfInput(op, 1, rule.get).bounds;
    return exponent.lo == exponent.hi ? raised(first, exponent.lo)
                                      : std::nullopt;
  }

  // These only grow what is not negative, as a variance never is.
  auto growing = [&](Value value) {
    if (isNonNegative(value))
      return findGrowing(value);
    auto variance = skipLayout(value).getDefiningOp<SubOp>();
    return variance ? findVariance(variance) : std::nullopt;
  };
  // A limit of the largest float is how old opsets say that there is none.
  if (isLike<ReduceSumOp, ReduceMaxOp, ReluOp>(op) ||
      (isLike<ClipOp>(op) &&
       (!hasInput(op, 2) || getRangeOfInput(op, 2, rule.get).bounds.lo > 1e38)))
    return growing(first);
  if (isLike<ReduceMeanOp>(op) && isNonNegative(first)) {
    std::optional<Relation> found = findGrowing(first);
    if (found)
      found->factor /= std::max(rule.countTerms(op).bounds.hi, 1.0);
    return found;
  }

  if (!isLike<AddOp, MaxOp, MulOp, DivOp>(op) || getInputs(op).size() != 2)
    return std::nullopt;
  for (unsigned side : {0U, 1U}) {
    Value value = op->getOperand(side), other = op->getOperand(1 - side);
    Interval by = rule.get(other).bounds;
    std::optional<Relation> found;
    if (isLike<MaxOp>(op) || (isLike<AddOp>(op) && by.lo >= 0)) {
      found = growing(value);
    } else if (isLike<MulOp, DivOp>(op) && std::isfinite(by.peak())) {
      bool inverts = isLike<DivOp>(op) && side == 1;
      found = findScaled(value, isLike<MulOp>(op) ? by
                                : inverts         ? Interval{1, 1}
                                                  : reciprocal(by));
      if (found && inverts) {
        found = found->raise(-1);
        found->factor *= found->power > 0 ? by.gap() : by.peak();
      }
    }
    if (found)
      return found;
  }
  return std::nullopt;
}

std::optional<Relation> RelationFinder::find(Value value) {
  if (isSameValue(value, subject))
    return Relation();
  Operation *op = skipLayout(value).getDefiningOp();
  --budget;
  return op && op->getNumOperands() && budget > 0 ? findThrough(op)
                                                  : std::nullopt;
}

std::optional<Interval> Transfer::relateOperands() const {
  if (!isLike<SubOp, MulOp, DivOp>(op))
    return std::nullopt;
  Value lhs = op->getOperand(0), rhs = op->getOperand(1);
  if (isLike<SubOp>(op)) {
    Operation *greatest = getDefiningLike<ReduceMaxOp>(skipLayout(rhs));
    return greatest && isSameValue(greatest->getOperand(0), lhs)
               ? std::optional(-kNonNegative)
               : std::nullopt;
  }
  if (isLike<MulOp>(op) && skipCasts(lhs) == skipCasts(rhs))
    return kNonNegative;
  for (auto [subject, other] : {std::pair(lhs, rhs), std::pair(rhs, lhs)}) {
    std::optional<Relation> found = RelationFinder(*this, subject).find(other);
    if (found && isLike<DivOp>(op))
      found = found->raise(-1);
    if (found && found->power == -1 && found->factor > 0)
      return Interval{-found->factor, found->factor};
    if (isLike<DivOp>(op))
      break;
  }
  return std::nullopt;
}
