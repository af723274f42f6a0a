// The encodings of a model file: binary, and three kinds of text.
#pragma once

#include "Convert.h"

namespace amp::onnx_format {

enum class Encoding : uint8_t { Binary, OnnxText, ProtoText, Json };

/// What the file's name asks for, if anything.
std::optional<Encoding> findEncoding(llvm::StringRef path);

// Binary.cpp
mlir::LogicalResult readBinary(llvm::StringRef path, onnx::ModelProto &model,
                               ErrorFn error);
mlir::LogicalResult writeBinary(const onnx::ModelProto &model,
                                llvm::raw_ostream &os, ErrorFn error);
/// What a file that starts so seems to be instead of a model, or empty.
std::string recognise(llvm::StringRef head);
/// Refuses a model with too many nodes, or too deeply nested.
mlir::LogicalResult checkSize(int64_t nodes, int nesting, ErrorFn error);

// Text.cpp
mlir::LogicalResult readText(llvm::StringRef path, Encoding encoding,
                             onnx::ModelProto &model, ErrorFn error);
/// The message is of no use afterwards.
mlir::LogicalResult writeText(onnx::ModelProto &model, Encoding encoding,
                              llvm::raw_ostream &os, ErrorFn error);

/// Messages within messages: three for each level of graphs, and some for
/// types.
inline constexpr int kMessageDepth = 150;

} // namespace amp::onnx_format
