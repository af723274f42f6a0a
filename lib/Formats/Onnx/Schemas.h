// What ONNX's schema registry says of a node's types.
#pragma once

#include "Convert.h"

#include <onnx/defs/schema.h>

namespace amp::onnx_format {

/// Type variables for a node's inputs and outputs, as in #amp.signature.
struct Constraints {
  llvm::SmallVector<int> operands, results;
  llvm::SmallVector<FloatSet> allowed;
};

/// A result whose type an attribute sets keeps it, unless the writer knows that
/// attribute.
Constraints getConstraints(const onnx::OpSchema &schema,
                           const onnx::NodeProto &node);

/// The float types that may pass through an If, Loop or Scan.
FloatSet getCarriedTypes(const onnx::OpSchema &schema);

/// Whether the schema lets an input have this type.
bool accepts(const onnx::OpSchema &schema, size_t input, mlir::Type type);

/// Runs the schema's inference. A result that it cannot tell is null.
/// `problem` gets what it finds wrong with the shapes.
llvm::SmallVector<mlir::Type>
inferResults(const onnx::OpSchema &schema, onnx::NodeProto &node,
             llvm::ArrayRef<ForeignOperand> operands,
             mlir::MLIRContext *context, std::string *problem = nullptr);

} // namespace amp::onnx_format
