// What running the model on samples showed.
#pragma once

#include "amp/Analysis/Interval.h"
#include "mlir/IR/Operation.h"

namespace amp {

struct Calibration {
  int64_t samples = 0;
  bool synthetic = false;
  /// The ops pinned for their ranges, and those pinned to meet a tolerance.
  int64_t pinnedForRange = 0, pinnedForError = 0;
  /// Passes over the samples, of the f32 model or a converted one.
  int64_t runs = 0;
};

struct Verdict {
  struct Output {
    std::string name;
    /// Relative L2, of the worst sample. Infinite where an inf or a NaN is new.
    double error = 0, tolerance = 0;
    /// The selecting op, such as a TopK, at whose operands it was judged. Of
    /// several, it is the one that the largest error enters.
    std::string judgedAt;
    /// With `judgedAt`: the share of the selection that is the same, in any
    /// order.
    std::optional<double> agreement;
  };
  /// The first op to give an inf, a NaN or the jump in error.
  struct Fault {
    std::string node, op;
    /// "inf", "nan" or "error".
    std::string kind;
    /// In the f32 model.
    std::vector<Interval> operandRanges;
    Interval resultRange;
    /// The flag that mends it.
    std::string fix;
  };
  bool passed = false, synthetic = false;
  int64_t samples = 0;
  std::vector<Output> outputs;
  std::optional<Fault> fault;
};

struct Findings {
  std::optional<Calibration> calibration;
  std::optional<Verdict> verdict;
  /// The finite values that each op of the job's module gave in f32.
  llvm::DenseMap<mlir::Operation *, Interval> ranges;
};

} // namespace amp
