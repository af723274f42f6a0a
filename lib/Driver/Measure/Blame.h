// Finds the op at which a converted model goes wrong.
#pragma once

#include "Measure/Judge.h"

namespace amp::measure {

struct Culprit {
  /// The reference's.
  mlir::Operation *op = nullptr;
  /// As in Verdict::Fault.
  llvm::StringRef kind;
  /// The relative errors of its operands and of its results, estimated from
  /// sketches.
  double errorIn = 0, errorOut = 0;
  /// The op is right, and its result is spoilt by the output's low type.
  bool atOutput = false;
};

/// Runs both forms again on the score's worst sample. The op is null if the
/// worst value comes straight from an input.
mlir::FailureOr<Culprit> findCulprit(Workbench &bench, const Judge &judge,
                                     const Variant &model,
                                     const SampleSet &samples,
                                     const Score &score);

} // namespace amp::measure
