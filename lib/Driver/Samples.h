// The arrays that a model is run on.
#pragma once

#include "Job.h"
#include "amp/Formats/NumPy.h"

namespace amp {

/// One array for each of a model's inputs, by name.
struct Sample {
  /// Where it came from, for messages.
  std::string origin;
  std::vector<NamedTensor> arrays;

  const rt::Tensor *find(llvm::StringRef name) const;
};

/// Reads .npz files, NAME=file.npy and folders of either into one sample.
mlir::FailureOr<Sample> readSample(Job &job,
                                   llvm::ArrayRef<std::string> sources);

/// Fails if an input is used to index a table that it would overrun. Kernels
/// clamp indices, so a token from the wrong vocabulary would go unnoticed.
mlir::LogicalResult checkIndices(Job &job, const Sample &sample,
                                 mlir::func::FuncOp function);

/// Seeded noise: floats are standard normal, and integers 0 or 1.
Sample makeRandomSample(llvm::ArrayRef<rt::Port> inputs);

/// The sample's arrays in the order and the types of `inputs`.
mlir::FailureOr<std::vector<rt::Tensor>>
bindSample(Job &job, const Sample &sample, llvm::ArrayRef<rt::Port> inputs);

} // namespace amp
