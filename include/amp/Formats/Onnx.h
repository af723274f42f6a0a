// ONNX models.
#pragma once

#include "amp/Formats/SourceModel.h"

namespace amp {

/// Whether a file is an ONNX model in protobuf's text form, whose names
/// TensorFlow shares.
bool isOnnxText(llvm::StringRef path);

/// Reads and imports a model, or returns null after reporting why not.
std::unique_ptr<SourceModel> importOnnx(llvm::StringRef path,
                                        mlir::MLIRContext &context);

/// Lets the shape analysis use ONNX's own inference for foreign ops.
void registerOnnxShapeRule(mlir::DialectRegistry &registry);

} // namespace amp
