// Shows how far the passes, or the writing of a large model, have come.
#pragma once

#include "Measure/Progress.h"
#include "mlir/Pass/PassManager.h"

namespace amp {

/// Shows nothing for work that is over in a moment.
class ConversionProgress {
public:
  /// The work is `steps` walks over `ops`, and one over `bytes` of weights.
  ConversionProgress(Job &job, std::string label, size_t steps, int64_t ops,
                     int64_t bytes);
  ConversionProgress(const ConversionProgress &) = delete;
  ~ConversionProgress();

  /// Each pass is a step. The manager may not run once this is gone.
  void follow(mlir::PassManager &manager);
  void finishStep() { advance(stepCost); }

private:
  void advance(double cost);

  mlir::MLIRContext &context;
  /// In bytes of weights that take as long.
  double stepCost, total, done = 0;
  measure::Progress bar;
};

} // namespace amp
