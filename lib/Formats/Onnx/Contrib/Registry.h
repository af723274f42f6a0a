// Finds the schema of an operator.
#pragma once

#include <onnx/defs/schema.h>

namespace amp::onnx_format {

/// Null if nothing describes the operator at this version of its domain.
const onnx::OpSchema *findSchema(const std::string &name, int version,
                                 const std::string &domain);

} // namespace amp::onnx_format
