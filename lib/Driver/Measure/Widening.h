// The ops that are low, in the order in which widening them pays best.
#pragma once

#include "Measure/Profile.h"
#include "llvm/ADT/BitVector.h"

namespace amp::measure {

/// Ops that are widened together, since a rounding needs them all.
struct Step {
  llvm::SmallVector<mlir::Operation *, 4> ops;
  /// A share of the cost of widening every op.
  double cost = 0;
};

/// A set of steps.
using Steps = llvm::BitVector;

class Widening {
public:
  /// The steps cover every op that is low in `model` and not pinned. They
  /// are priced at the shapes of `inputs`.
  Widening(const Workbench &bench, const Variant &model,
           llvm::ArrayRef<TensorRef> inputs, std::vector<Rounding> roundings);

  llvm::ArrayRef<Step> getSteps() const { return steps; }
  Steps getFirst(size_t count) const;
  double getCost(const Steps &taken) const;
  /// The weight of the roundings that are left.
  double predict(const Steps &taken) const;
  /// The weight of those that would return without one of the steps.
  double predictLoss(const Steps &taken, unsigned step) const;

private:
  bool isRemoved(const Rounding &rounding, const Steps &taken) const;
  Step findMissing(const Rounding &rounding) const;
  double findBenefit(const Step &step) const;
  void take(Step step);

  std::vector<Rounding> roundings;
  llvm::DenseMap<mlir::Operation *, llvm::SmallVector<unsigned>> roundingsOf;
  llvm::DenseMap<mlir::Operation *, double> costs;
  llvm::DenseMap<mlir::Operation *, unsigned> stepOf;
  std::vector<Step> steps;
};

} // namespace amp::measure
