// The samples that a flag names. They stay on disk, and are read one at a time.
#pragma once

#include "Execute/Interpreter.h"
#include "Samples.h"

namespace amp::measure {

class SampleSet {
public:
  /// Reads each sample once, so that a bad one is found before any is run.
  static mlir::FailureOr<SampleSet> open(Job &job, mlir::func::FuncOp function,
                                         llvm::ArrayRef<std::string> sources);

  size_t size() const { return samples.size(); }
  bool isSynthetic() const;
  /// Where a sample is from, for messages.
  std::string getOrigin(size_t index) const;
  /// "3 samples", and whether they are synthetic.
  std::string describe() const;

  /// A tensor for each argument, null where it takes its default. Those for low
  /// arguments are in f32.
  mlir::FailureOr<std::vector<TensorRef>> read(size_t index) const;

private:
  SampleSet(Job &job, mlir::func::FuncOp function);
  mlir::FailureOr<Sample> makeRandom(size_t seed) const;
  mlir::FailureOr<Sample> load(size_t index) const;
  mlir::FailureOr<TensorRef> bind(unsigned argument,
                                  const Sample &sample) const;

  struct Input {
    std::string name;
    mlir::TensorType type;
    /// Without --input-shape, which binds only random samples.
    mlir::Type declared;
    bool hasDefault;
    /// The type of a random sample, if there are any and the rank is known.
    mlir::RankedTensorType random;
  };

  Job *job;
  std::vector<Input> inputs;
  /// The files of each sample. A random one has none.
  std::vector<std::vector<SampleFile>> samples;
};

} // namespace amp::measure
