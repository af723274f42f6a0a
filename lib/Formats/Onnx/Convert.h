// ONNX's types, tensors and attributes as MLIR's, and back.
#pragma once

#include "amp/Dialect/Ops.h"

#include <onnx/onnx_pb.h>

namespace amp::onnx_format {

using ErrorFn = llvm::function_ref<mlir::InFlightDiagnostic()>;

/// The element type of a value that nothing describes.
mlir::Type getUnknownElement(mlir::MLIRContext *context);

mlir::Type importElement(int32_t code, mlir::MLIRContext *context);
/// UNDEFINED if ONNX has no such type.
int32_t exportElement(mlir::Type element);

mlir::Type importType(const onnx::TypeProto &type, mlir::MLIRContext *context);
onnx::TypeProto exportType(mlir::Type type);
/// Sets the element type of an annotated tensor or sequence, if it is plain.
void annotate(onnx::ValueInfoProto &info, mlir::Type element);
/// The type as schemas spell it: "tensor(float)", "seq(tensor(int64))".
std::string spell(mlir::Type type);
onnx::TypeProto parseSpelling(llvm::StringRef text);

/// Replaces the tensor's type and elements, and keeps the rest of it.
void exportTensor(mlir::ElementsAttr elements, onnx::TensorProto &tensor);

/// Numbers, strings and lists of them; null for the rest.
mlir::Attribute importAttribute(const onnx::AttributeProto &attribute,
                                mlir::MLIRContext *context);
onnx::AttributeProto exportAttribute(mlir::NamedAttribute attribute);

const onnx::AttributeProto *findAttribute(const onnx::NodeProto &node,
                                          llvm::StringRef name);

} // namespace amp::onnx_format
