// Measures how much each rounding in a model adds to its outputs' error.
#pragma once

#include "Measure/Judge.h"

namespace amp::measure {

/// One rounding. It happens unless all of its ops are wide: those that give a
/// value, those that move it, and the one that reads it.
struct Rounding {
  /// The reference's. Only those that are low now are listed.
  llvm::SmallVector<mlir::Operation *, 4> ops;
  /// Its estimated part of the squared error, in squared tolerances.
  double weight = 0;
};

struct Profile {
  std::vector<Rounding> roundings;
  /// The relative error of each op in the low type, on the reference's
  /// operands.
  llvm::DenseMap<mlir::Operation *, double> localErrors;
  /// The most times that any one op was computed.
  int64_t runs = 0;
};

/// Runs the reference on the worst sample, and each op again with its operands
/// rounded. That gives the factor by which the op passes error on, and these
/// multiply from the outputs back. A run of `model`, the form that got `score`,
/// corrects them.
mlir::FailureOr<Profile> measureProfile(Workbench &bench, const Judge &judge,
                                        const Variant &model,
                                        const SampleSet &samples,
                                        const Score &score);

/// The ops that must be wide for `value` to arrive unrounded.
llvm::SetVector<mlir::Operation *> findSuppliers(const Workbench &bench,
                                                 mlir::Value value);

} // namespace amp::measure
