// What the searches for each kind of hazard share.
#pragma once

#include "amp/Analysis/Hazards.h"

namespace amp {

class HazardFinder {
public:
  HazardFinder(const RangeAnalysis &ranges, const ShapeAnalysis &shapes,
               mlir::Type low);

  // Each looks for the patterns that `op` anchors.
  void findSquare(mlir::Operation *op);
  void findRunningSum(mlir::Operation *op);
  void findWeightedSum(mlir::Operation *op);
  void findPooledSum(mlir::Operation *op);
  void findRescaling(mlir::Operation *op);
  void findEpsilon(mlir::Operation *op);
  void findOffset(mlir::Operation *op);
  void findAngle(mlir::Operation *op);
  void findIndex(mlir::Operation *op);
  void findCount(mlir::Operation *op);
  void findMagnitude(mlir::Operation *op);
  // These look at all the ops, in order.
  void findUpdates(llvm::ArrayRef<mlir::Operation *> ops);
  void findLengths(llvm::ArrayRef<mlir::Operation *> ops);
  void findScaledValues(llvm::ArrayRef<mlir::Operation *> ops);

  std::vector<Hazard> hazards;

private:
  /// The pattern that is being marked.
  struct Pattern {
    HazardKind kind;
    mlir::Operation *anchor;
    std::string reason;
  };
  void keep(const Pattern &pattern, mlir::Value definition,
            bool spreads = false);
  void keep(const Pattern &pattern, mlir::OpOperand &use);
  /// Keeps all that computes `use` since the last layer.
  void keepChain(const Pattern &pattern, mlir::OpOperand &use);
  /// The bounds of the second input of an op that is like a power.
  Interval getExponent(mlir::Operation *op) const;
  /// The operand at whose zero the op has a pole, or null.
  mlir::OpOperand *getPole(mlir::Operation *op) const;
  bool isLargeCount(const Range &range) const;
  bool areLikeSized(mlir::Value a, mlir::Value b) const;

  const RangeAnalysis &ranges;
  const ShapeAnalysis &shapes;
  mlir::Type low;
  /// Of the low type: its largest value, its least normal one, and where its
  /// integers stop being exact.
  double largest, leastNormal, largestExact;
  /// What walks have passed, so that all of them together take linear time.
  llvm::DenseSet<mlir::Value> onChain, scaled;
  llvm::DenseSet<std::pair<mlir::Value, int>> nearZero;
};

/// The values that an op computes `value` from, or that flow into it.
llvm::SmallVector<mlir::Value> getFloatSources(mlir::Value value);

/// Whether an op that `ends` accepts reads `value`, within a few steps through
/// ops that `passes` accepts.
bool leadsTo(mlir::Value value,
             llvm::function_ref<bool(mlir::Operation *)> ends,
             llvm::function_ref<bool(mlir::Operation *)> passes);
/// Goes back through ops that keep a value's size, give or take a constant.
mlir::Value skipLinear(mlir::Value value, const RangeAnalysis &ranges);

} // namespace amp
