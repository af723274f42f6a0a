// Where the tensors of a model that is being written go.
#pragma once

#include "ExternalData.h"

namespace amp::onnx_format {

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
