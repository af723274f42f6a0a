// The elements of ONNX's tensors.
#pragma once

#include "Convert.h"

namespace amp::onnx_format {

/// Visits every tensor in a model: in nested graphs, functions, attributes and
/// sparse tensors too.
void forEachTensor(onnx::ModelProto &model,
                   llvm::function_ref<void(onnx::TensorProto &)> visit);

void forEachAttribute(onnx::ModelProto &model,
                      llvm::function_ref<void(onnx::AttributeProto &)> visit);

/// Checks a tensor's shape, and gives its type.
mlir::FailureOr<mlir::RankedTensorType>
importTensorType(const onnx::TensorProto &tensor, mlir::MLIRContext *context,
                 ErrorFn error);
/// The bytes that a tensor of a checked shape takes as raw data. Nothing for
/// strings.
std::optional<uint64_t> countRawBytes(const onnx::TensorProto &tensor);
/// Checks that a tensor holds as many elements as its checked shape says.
mlir::LogicalResult checkTensorData(const onnx::TensorProto &tensor,
                                    ErrorFn error);
/// Checks all of a model's tensors. Importing passes by those in the attributes
/// and graphs of foreign ops.
mlir::LogicalResult checkTensors(onnx::ModelProto &model,
                                 mlir::MLIRContext *context);

/// Reads a checked tensor of plain elements. The result aliases it and shares
/// `owner`.
mlir::ElementsAttr importTensor(const onnx::TensorProto &tensor,
                                mlir::RankedTensorType type,
                                llvm::StringRef name,
                                std::shared_ptr<const void> owner);
/// Gives the tensor a type and no elements, and keeps the rest of it.
void resetTensor(mlir::ShapedType type, onnx::TensorProto &tensor);

} // namespace amp::onnx_format
