// Compares a converted model's outputs with the reference's.
#pragma once

#include "Measure/Selections.h"
#include "Measure/Workbench.h"
#include "llvm/ADT/MapVector.h"

namespace amp::measure {

/// What is kept of one run in order to judge it.
struct Evidence {
  std::vector<TensorRef> outputs;
  /// For each time that an op ran: the floats that it passes to a selection, by
  /// operand, and the choices that it made.
  std::map<std::pair<OpId, unsigned>, std::vector<TensorRef>> entries;
  std::map<OpId, std::vector<TensorRef>> choices;
};

/// How one form of the model did on the samples so far.
struct Score {
  std::vector<Verdict::Output> outputs;
  std::vector<Overlap> overlaps;
  /// The largest error as a multiple of its tolerance, and where it was. The
  /// value is the reference's.
  double excess = 0;
  size_t worstSample = 0, worstOutput = 0;
  mlir::Value worstValue;
  /// The values that missed, each with the least tolerance that it missed.
  llvm::MapVector<mlir::Value, double> missed;

  bool passes() const { return missed.empty(); }
};

class Judge {
public:
  /// Warns of each tolerance that names no output.
  explicit Judge(Workbench &bench);

  mlir::FailureOr<Evidence> gather(const Variant &variant,
                                   const SampleSet &samples, size_t index,
                                   Progress &progress,
                                   Interpreter::Observer observer = {}) const;

  Score startScore() const;
  void compare(const Evidence &got, const Evidence &want, size_t sample,
               Score &score) const;

private:
  struct Output {
    mlir::Value value;
    /// The selections that it depends on, and those that follow no other.
    llvm::SmallVector<const Selection *, 1> selections, first;
  };

  Workbench &bench;
  std::vector<Selection> selections;
  std::vector<Output> outputs;
  Score blank;
  llvm::DenseMap<OpId, llvm::SmallSetVector<unsigned, 2>> entries;
  llvm::DenseSet<OpId> selectors;
};

} // namespace amp::measure
