// Hazards to the low type's range: huge and tiny values, squares and running
// sums.

#include "Hazards/Finder.h"
#include "Roles.h"
#include "amp/Analysis/TypeGraph.h"
#include "amp/Dialect/Names.h"
#include "amp/Dialect/Ops.h"
#include "llvm/ADT/SetVector.h"

#include <cmath>

using namespace mlir;
using namespace amp;

/// The square of anything larger overflows f16.
static constexpr double kLargestRoot = 255.9;
/// A last axis this short holds coordinates, such as a box's.
static constexpr int64_t kMostCoordinates = 8;

void HazardFinder::findMagnitude(Operation *op) {
  if (isa<CastOp, ShapeOp, SizeOp>(op))
    return;
  // With headroom, a mask that was clamped to the largest value counts. A
  // contraction costs too much to keep wide on less than an overflow.
  double limit = isContraction(op) ? largest : largest / 2;
  auto describeFault = [&](Value value, bool mayVanish, StringRef role) {
    double peak = ranges.get(value).likely.peak();
    bool isTiny = !mayVanish && peak > 0 && peak < leastNormal / 2;
    if (!isMixable(getElementType(value)) || (peak <= limit && !isTiny))
      return std::string();
    return llvm::formatv(
               "its {0} is expected to reach {1}{2:e1}, which {3} {4}", role,
               isTiny ? "only " : "", peak,
               isTiny           ? "vanishes in"
               : peak > largest ? "overflows"
                                : "leaves no headroom in",
               low)
        .str();
  };
  for (Value result : op->getResults())
    if (std::string fault = describeFault(result, false, "result");
        !fault.empty())
      keep({HazardKind::Magnitude, op, fault}, result);

  // A tiny term is lost beside a larger one in any type.
  bool onlyAdds = isAddition(op) || !getPickedOperands(op).empty();
  for (OpOperand &use : op->getOpOperands()) {
    Value source = skipCasts(use.get());
    // The fit of a constant is known exactly, and painting checks it.
    bool isConstant = getConstantOrDefault(source) != nullptr;
    if (isConstant && (isContraction(op) || isNormalization(op)))
      continue;
    bool isBias = isContraction(op) && use.getOperandNumber() >= 2;
    std::string fault =
        describeFault(use.get(), onlyAdds || isConstant || isBias,
                      "operand from " + describeSource(source));
    Operation *producer = source.getDefiningOp();
    if (!fault.empty())
      keep({HazardKind::Magnitude, producer && !isConstant ? producer : op,
            fault},
           use);
  }
}

/// Goes back through ops that keep a value's size, give or take a constant.
static Value skipLinear(Value value, const RangeAnalysis &ranges) {
  static constexpr int kMostSteps = 8;
  for (int step = 0; step < kMostSteps; ++step) {
    value = skipReshaping(value);
    Operation *op = value.getDefiningOp();
    if (!isa_and_present<AbsOp, AddOp, ClipOp, DivOp, MaxOp, MulOp, NegOp,
                         ReluOp, SubOp>(op))
      break;
    auto varying = llvm::filter_to_vector(op->getOperands(), [&](Value input) {
      return !isa<NoneType>(input.getType()) &&
             ranges.get(input).origin != Origin::Constant;
    });
    if (varying.size() != 1)
      break;
    value = varying.front();
  }
  return skipReshaping(value);
}

bool HazardFinder::areLikeSized(Value a, Value b) const {
  a = skipLinear(a, ranges);
  b = skipLinear(b, ranges);
  // A box's width and height: two differences, or two of its coordinates.
  if (a == b || (a.getDefiningOp<SubOp>() && b.getDefiningOp<SubOp>()))
    return true;
  auto getWhole = [&](Value part) {
    while (isa_and_present<GatherOp, SliceOp, SplitOp>(part.getDefiningOp()))
      part = skipReshaping(part.getDefiningOp()->getOperand(0));
    return part;
  };
  Value whole = getWhole(a);
  const std::optional<Shape> &shape = shapes.get(whole).shape;
  return whole == getWhole(b) &&
         (skipLinear(whole, ranges).getDefiningOp<SubOp>() ||
          (shape && !shape->empty() &&
           shape->back().getConstant().value_or(INT64_MAX) <=
               kMostCoordinates));
}

static bool feedsSum(Value value) {
  static constexpr size_t kMostValues = 8;
  SmallVector<Value> values = {value};
  for (size_t i = 0; i < std::min(values.size(), kMostValues); ++i)
    for (OpOperand *use : getUsesThroughCasts(values[i])) {
      Operation *user = use->getOwner();
      if (isSummation(user) || isa<AveragePoolOp, GlobalAveragePoolOp>(user))
        return true;
      if (user->getNumResults() == 1 &&
          skipReshaping(user->getResult(0)) == value)
        values.push_back(user->getResult(0));
    }
  return false;
}

void HazardFinder::findSquare(Operation *op) {
  auto mayBeLarge = [&](Value value) {
    const Range &range = ranges.get(value);
    return range.origin > Origin::IntegerInput &&
           range.bounds.peak() > kLargestRoot;
  };
  if (!isa<MulOp, PowOp>(op) || !mayBeLarge(op->getOperand(0)) ||
      ranges.get(op->getResult(0)).bounds.peak() < kLargestRoot * kLargestRoot)
    return;
  Value result = op->getResult(0), lhs = op->getOperand(0),
        rhs = op->getOperand(1);
  if (isa<PowOp>(op) ? ranges.get(rhs).bounds.hi < 2 : !mayBeLarge(rhs))
    return;
  // bf16 has the range, but a variance needs the digits of its terms.
  if (feedsSum(result))
    keep({HazardKind::Square, op,
          llvm::formatv("its products are summed, and {0} {1}", low,
                        low.isF16() ? "overflows from 256 times 256"
                                    : "has too few digits for them")},
         result, /*spreads=*/true);
  else if (low.isF16() && (isa<PowOp>(op) || areLikeSized(lhs, rhs)))
    keep({HazardKind::Square, op,
          "it multiplies like-sized values, and f16 overflows from 256 times "
          "256"},
         result, /*spreads=*/true);
}

/// A state that comes round through arithmetic alone gathers every trip's
/// rounding, and stops growing once its terms are below its last digit.
void HazardFinder::findRunningSum(Operation *op) {
  if (!isa<LoopOp, ScanOp>(op))
    return;
  for (BlockArgument state : op->getRegion(0).getArguments()) {
    Inflow inflow = getInflow(state);
    if (!inflow.isCarried || !isMixable(getElementType(state)))
      continue;
    llvm::SetVector<Value> before;
    DenseMap<Value, SmallVector<Value, 2>> users;
    before.insert(skipCasts(inflow.values.back()));
    for (size_t i = 0; i < before.size(); ++i) {
      Value value = before[i];
      Operation *producer = value.getDefiningOp();
      if (value == state ||
          !op->getRegion(0).isAncestor(value.getParentRegion()) ||
          (producer && (isContraction(producer) || isNormalization(producer) ||
                        isa<SigmoidOp, SoftmaxOp, TanhOp>(producer))))
        continue;
      for (Value source : getFloatSources(value)) {
        users[source].push_back(value);
        before.insert(source);
      }
    }
    llvm::SetVector<Value> cycle;
    cycle.insert(state);
    for (size_t i = 0; i < cycle.size(); ++i)
      cycle.insert_range(users.lookup(cycle[i]));
    if (llvm::none_of(cycle, [](Value value) {
          return isa_and_present<AddOp, DivOp, MulOp, SubOp, SumOp>(
              value.getDefiningOp());
        }))
      continue;
    Pattern pattern{HazardKind::Sum, op,
                    "it accumulates over the trips of " + describe(op)};
    for (Value value : cycle)
      keep(pattern, value, /*spreads=*/true);
  }
}
