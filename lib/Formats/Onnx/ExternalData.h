// Tensors that are stored in files beside the model.
#pragma once

#include "TensorData.h"
#include "amp/Dialect/ConstantStreams.h"

#include <filesystem>
#include <map>
#include <mutex>

namespace amp::onnx_format {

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

/// Puts tensors into a model that is being written. One that was external
/// stays so, and a large new one is external if any is.
class TensorWriter {
public:
  /// `data` is null if the model has no external data.
  TensorWriter(ExternalData &source, llvm::raw_ostream *data)
      : source(source), data(data) {}

  /// Replaces the tensor's type and elements, and keeps the rest of it.
  void store(mlir::ElementsAttr elements, onnx::TensorProto &tensor);
  /// Copies the unchanged external tensors, and points all to `location`.
  mlir::LogicalResult finish(onnx::ModelProto &model, llvm::StringRef location);

private:
  /// Bytes of the input, and the type that they are narrowed to, if any.
  using Source = std::pair<ExternalData::Place, int32_t>;

  uint64_t append(const ConstantReader &read, uint64_t size);
  /// Tensors that share their bytes go on doing so.
  uint64_t appendOnce(const Source &key, const ConstantReader &read,
                      uint64_t size);

  ExternalData &source;
  llvm::raw_ostream *data;
  std::vector<char> buffer;
  std::map<Source, uint64_t> written;
};

} // namespace amp::onnx_format
