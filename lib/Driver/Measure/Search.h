// The search for a cheap set of ops whose widening meets the tolerances.
#pragma once

#include "Measure/Judge.h"

namespace amp::measure {

/// Adds to `pins`, with which the model is `start`, and gives the score with
/// them. That fails only if it does with every op wide that may be. `expected`
/// is the reference's evidence on each sample. Adds its passes to `runs`, which
/// it keeps within 18, so that --verify's two make 20.
mlir::FailureOr<Score> searchPins(Workbench &bench, const Judge &judge,
                                  const SampleSet &samples,
                                  llvm::ArrayRef<Evidence> expected,
                                  const Variant &start, Pins &pins,
                                  int64_t &runs);

} // namespace amp::measure
