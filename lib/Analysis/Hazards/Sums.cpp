// Long sums that the deny list does not see: in loops, and in contractions.

#include "Hazards/Finder.h"
#include "Roles.h"
#include "amp/Analysis/Costs.h"
#include "amp/Analysis/TypeGraph.h"
#include "amp/Dialect/Likeness.h"
#include "amp/Dialect/Names.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace amp;

/// A divisor from here on is a count of terms, not the scale of attention.
static constexpr double kLeastCount = 256;
/// A contraction pools if its result is this much smaller than a factor.
static constexpr double kPooling = 8;

/// What another dialect's contraction adds its products to, or null.
static Value getAddend(Operation *op) {
  return op && getDescriber(op) && isContraction(op) &&
                 getInputs(op).size() == 3
             ? skipCasts(op->getOperand(2))
             : nullptr;
}

/// A state that comes round through arithmetic alone gathers every trip's
/// rounding, and stops growing once its terms are below its last digit.
void HazardFinder::findRunningSum(Operation *op) {
  if (!isLike<LoopOp, ScanOp>(op))
    return;
  SmallVector<BlockArgument> arguments;
  for (Region &region : op->getRegions())
    llvm::append_range(arguments, region.getArguments());
  for (BlockArgument state : arguments) {
    Inflow inflow = getInflow(state);
    if (!inflow.isCarried || !isMixable(getElementType(state)))
      continue;
    llvm::SetVector<Value> before;
    DenseMap<Value, SmallVector<Value, 2>> users;
    before.insert(skipCasts(inflow.values.back()));
    for (size_t i = 0; i < before.size(); ++i) {
      Value value = before[i];
      Operation *producer = value.getDefiningOp();
      Value addend = getAddend(producer);
      if (value == state ||
          !op->isAncestor(value.getParentRegion()->getParentOp()) ||
          (producer && !addend &&
           (isContraction(producer) || isNormalization(producer) ||
            isLike<SigmoidOp, SoftmaxOp, TanhOp>(producer))))
        continue;
      for (Value source :
           addend ? SmallVector<Value>{addend} : getFloatSources(value)) {
        users[source].push_back(value);
        before.insert(source);
      }
    }
    llvm::SetVector<Value> cycle;
    cycle.insert(state);
    for (size_t i = 0; i < cycle.size(); ++i)
      cycle.insert_range(users.lookup(cycle[i]));
    bool hasArithmetic = llvm::any_of(cycle, [](Value value) {
      return getDefiningLike<AddOp, DivOp, MulOp, SubOp, SumOp>(value);
    });
    if (!hasArithmetic && llvm::none_of(cycle, [](Value value) {
          return getAddend(value.getDefiningOp());
        }))
      continue;
    Pattern pattern{HazardKind::Sum, op,
                    "it accumulates over the trips of " + describe(op)};
    // A contraction in tiles is no larger than one that is whole.
    for (Value value : cycle)
      keep(pattern, value, /*spreads=*/hasArithmetic);
  }
}

/// A contraction that is divided by its count, or by the sum of its weights, is
/// a mean that no one has scaled yet.
void HazardFinder::findWeightedSum(Operation *op) {
  Operation *sum = isLike<DivOp>(op)
                       ? skipReshaping(op->getOperand(0)).getDefiningOp()
                       : nullptr;
  if (!low.isF16() || !sum || !isContraction(sum) || sum->getNumOperands() < 2)
    return;
  Pattern pattern{HazardKind::Sum, op,
                  "it is a long sum, which could overflow f16 before " +
                      describe(op) + " divides it"};
  Value result = sum->getResult(0);
  const Range &divisor = ranges.get(op->getOperand(1));
  Operation *total = skipLinear(op->getOperand(1), ranges).getDefiningOp();
  bool byCount =
      divisor.origin <= Origin::Count && divisor.bounds.peak() >= kLeastCount;
  for (unsigned side : {0U, 1U}) {
    Value weights = skipReshaping(sum->getOperand(side)),
          terms = skipReshaping(sum->getOperand(1 - side));
    bool byWeights = total && (isSummation(total) || isContraction(total)) &&
                     llvm::any_of(getInputs(total), [&](Value input) {
                       return skipReshaping(input) == weights;
                     });
    bool pools = ranges.get(terms).origin != Origin::Constant &&
                 kPooling * countElements(result, shapes) <=
                     countElements(terms, shapes);
    // Weights that are activations, as in linear attention or a softmax that is
    // normalised late, may be huge themselves.
    bool isUnbounded = byWeights &&
                       ranges.get(weights).origin == Origin::Layer &&
                       ranges.get(weights).bounds.peak() > largest;
    bool isGram = byCount && weights == terms;
    if (!isUnbounded && !isGram &&
        !(pools && (byWeights || byCount) &&
          ranges.get(weights).origin != Origin::Layer))
      continue;
    keep(pattern, result, /*spreads=*/true);
    if (isUnbounded && terms.getDefiningOp() &&
        isContraction(terms.getDefiningOp()) &&
        llvm::none_of(getInputs(terms.getDefiningOp()), [&](Value input) {
          return ranges.get(input).origin == Origin::Constant;
        }))
      keep(pattern, terms);
  }
}

/// TensorFlow's CPU kernel sums a window in the pool's own type.
void HazardFinder::findPooledSum(Operation *op) {
  auto pool = dyn_cast<AveragePoolOp>(op);
  if (!pool || !getSourceType(op).starts_with("AvgPool"))
    return;
  double terms = 1;
  for (int64_t size : pool.getKernelShape().value_or(ArrayRef<int64_t>()))
    terms *= static_cast<double>(size);
  if (terms > largestExact / 8)
    keep({HazardKind::Sum, op,
          llvm::formatv(
              "TensorFlow may sum its window of {0:F0} elements in {1}", terms,
              low)},
         pool);
}
