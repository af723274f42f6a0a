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
  /// The file of each array that has one.
  llvm::StringMap<std::string> paths;
  /// The arrays of other kinds, such as strings, which no input can take.
  Refusals refusals;

  std::vector<std::string> getNames() const;
  const rt::Tensor *find(llvm::StringRef name) const;
  std::string getOriginOf(llvm::StringRef name) const;
};

/// "1x?x8", or "scalar".
std::string describeShape(llvm::ArrayRef<int64_t> dims);

struct SampleFile {
  /// The input that a .npy file is for. It is empty for an archive.
  std::string name;
  std::string path;
  /// The name is only the file's stem.
  bool isNamedByPath = false;
};

/// The files that a source stands for: a file or a folder, or NAME=either.
mlir::FailureOr<std::vector<SampleFile>>
listSampleFiles(Job &job, const std::string &source);
mlir::FailureOr<Sample> readSampleFiles(Job &job,
                                        llvm::ArrayRef<SampleFile> files);

/// Reads .npz files, NAME=file.npy and folders of either into one sample.
mlir::FailureOr<Sample> readSample(Job &job,
                                   llvm::ArrayRef<std::string> sources);

/// Fails if an input is used to index a table that it would overrun. Kernels
/// clamp indices, so a token from the wrong vocabulary would go unnoticed.
mlir::LogicalResult checkIndices(Job &job, const Sample &sample,
                                 mlir::func::FuncOp function);

/// Seeded noise: floats are standard normal, and integers 0 or 1.
Sample makeRandomSample(llvm::ArrayRef<rt::Port> inputs, unsigned seed = 0);

/// An array that the sample has, in an input's type. Floats may round, but
/// nothing else may change on the way.
mlir::FailureOr<rt::Tensor> convertInput(Job &job, const Sample &sample,
                                         llvm::StringRef name, rt::DType type);

/// Or why its array could not be read.
mlir::LogicalResult reportMissing(Job &job, const Sample &sample,
                                  llvm::StringRef name);
void warnOfUnused(Job &job, const Sample &sample, llvm::StringRef name);

/// The sample's arrays in the order and the types of `inputs`.
mlir::FailureOr<std::vector<rt::Tensor>>
bindSample(Job &job, const Sample &sample, llvm::ArrayRef<rt::Port> inputs);

} // namespace amp
