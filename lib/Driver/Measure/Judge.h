// Compares a converted model's outputs with the reference's.
#pragma once

#include "Measure/Selections.h"
#include "Measure/Workbench.h"
#include "llvm/ADT/MapVector.h"

namespace amp::measure {

/// What a selecting op chose, on one of the times that it ran.
struct Choice {
  /// The shapes of its operands.
  std::vector<rt::Dims> among;
  TensorRef indices;
};

/// What is kept of one run in order to judge it.
struct Evidence {
  std::vector<TensorRef> outputs;
  /// For each time that an op ran: the floats that it passes to a selection, by
  /// operand, and its own choice.
  std::map<std::pair<OpId, unsigned>, std::vector<TensorRef>> entries;
  std::map<OpId, std::vector<Choice>> choices;
  /// The run went on from the reference's choices, so all its values compare.
  bool isReplay = false;
};

/// How one form of the model did on the samples so far.
struct Score {
  std::vector<Verdict::Output> outputs;
  struct Tally {
    /// The reference's.
    mlir::Operation *op;
    Overlap overlap;
    /// The largest error of the floats that enter it.
    double error = 0;
  };
  std::vector<Tally> selections;
  /// The samples on which the model could not follow the reference's choices.
  llvm::SmallSetVector<size_t, 2> unreplayed;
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

  mlir::FailureOr<Evidence>
  runReference(const SampleSet &samples, size_t index, Progress &progress,
               Interpreter::Observer observer = {}) const;

  Score startScore() const { return blank; }
  /// Runs `model` with the choices of `want`, the reference's run of the same
  /// sample, and adds its errors to `score`.
  mlir::LogicalResult assess(const Variant &model, const SampleSet &samples,
                             size_t index, const Evidence &want,
                             Progress &progress, Score &score) const;
  /// Runs both forms on the score's worst sample, just as they ran for it.
  mlir::LogicalResult rerun(const Variant &model, const SampleSet &samples,
                            const Score &score, std::string label,
                            Interpreter::Observer ofReference,
                            Interpreter::Observer ofModel) const;

  /// Whether a value of the reference holds a choice that models are given.
  bool isReplayed(mlir::Value value) const;
  /// Whether the floats that an op of the reference reads here are judged.
  bool isEntry(mlir::OpOperand &use) const;

private:
  struct Output {
    mlir::Value value;
    /// The selections that it depends on, by index.
    llvm::SmallVector<size_t, 1> selections;
  };

  /// Replays the choices of `script`, if there is one.
  mlir::FailureOr<Evidence> gather(const Variant &variant,
                                   const SampleSet &samples, size_t index,
                                   Progress &progress, const Evidence *script,
                                   Interpreter::Observer observer = {}) const;
  void compare(const Evidence &got, const Evidence &want, size_t sample,
               Score &score) const;

  Workbench &bench;
  std::vector<Selection> selections;
  std::vector<Output> outputs;
  Score blank;
  llvm::DenseMap<OpId, llvm::SmallSetVector<unsigned, 2>> entries;
  llvm::DenseSet<OpId> selectors;
};

} // namespace amp::measure
