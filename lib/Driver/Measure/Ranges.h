// The ranges that values take on the samples, and the ops they rule out.
#pragma once

#include "Measure/Numbers.h"
#include "Measure/Workbench.h"

namespace amp::measure {

/// "[-1.5, 7.2e+04]".
std::string printRange(Interval range);

/// Of the values of a workbench's reference.
class Ranges {
public:
  explicit Ranges(Workbench &bench);

  /// An observer for runs of the reference.
  void observe(mlir::Operation *op, llvm::ArrayRef<TensorRef> operands,
               llvm::ArrayRef<TensorRef> results);

  /// Nothing if no sample gave the value a finite element.
  std::optional<Interval> find(mlir::Value value) const;
  /// Adds to the job's findings, for the ops of its module.
  void publish(const Variant &model) const;

  /// Why an op of the reference cannot work in `low`, or empty if it can.
  std::string findUnfit(mlir::Operation *op, mlir::Type low) const;

  /// Pins each op that is unfit, unless it is sure to be wide anyway or the
  /// user has pinned it. Gives the model as it is with those pins.
  mlir::FailureOr<Variant> pinUnfit(Pins &pins) const;
  /// Warns of the ops and outputs that are unfit, and low by the user's choice.
  void warnOfUnfit(const Variant &model) const;
  /// Warns of the first op that gave NaN even in f32.
  void warnOfNan() const;
  /// Warns of the low ops that no sample of `flag` reached.
  void warnOfIdle(const Variant &model, llvm::StringRef flag) const;

private:
  struct Seen : Extent {
    /// The least peak but zero of any one tensor.
    double faintest = Interval::kInfinity;
  };
  std::string findUnfit(mlir::Value value, mlir::Type low) const;

  Workbench &bench;
  llvm::DenseMap<mlir::Value, Seen> values;
  llvm::DenseSet<mlir::Operation *> ran;
  /// Divisors and logarithms' operands, in which every small element matters.
  llvm::DenseSet<mlir::Value> magnified;
};

} // namespace amp::measure
