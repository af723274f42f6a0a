// Tensors that are stored in files beside the model.
#pragma once

#include "TensorData.h"
#include "amp/Dialect/ConstantStreams.h"

#include <filesystem>
#include <map>
#include <mutex>

namespace amp::onnx_format {

/// A tensor of fewer bytes is kept in the message.
inline constexpr size_t kSmallestExternal = 1024;

inline bool liesOutside(const onnx::TensorProto &tensor) {
  return tensor.data_location() == onnx::TensorProto::EXTERNAL;
}

/// The message keeps its references, and the bytes are read when they are
/// needed.
class ExternalData : public std::enable_shared_from_this<ExternalData> {
public:
  ExternalData(llvm::StringRef modelPath, mlir::MLIRContext *context)
      : modelPath(modelPath.str()), context(context) {}

  /// Checks every reference, and reads the small tensors into the message,
  /// where ONNX's shape inference can see them.
  mlir::LogicalResult open(onnx::ModelProto &model);
  std::vector<std::string> listFiles() const;

  struct Place {
    std::string path;
    uint64_t offset = 0, size = 0;
    auto operator<=>(const Place &) const = default;
  };
  mlir::FailureOr<Place> locate(const onnx::TensorProto &tensor);
  /// What cannot be read comes as zeros, and makes `checkReads` fail.
  ConstantReader getReader(Place place);
  mlir::LogicalResult checkReads();

  mlir::MLIRContext *getContext() const { return context; }

private:
  mlir::FailureOr<uint64_t> measure(const std::string &path, ErrorFn error);

  std::filesystem::path modelPath;
  mlir::MLIRContext *context;
  std::map<std::string, uint64_t> fileSizes;
  std::mutex mutex;
  std::string firstFault;
};

} // namespace amp::onnx_format
