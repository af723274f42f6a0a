// Reads the stack traces that exporters leave on nodes.
#pragma once

#include "amp/Dialect/Names.h"

#include <onnx/onnx_pb.h>

namespace amp::onnx_format {

/// The innermost frame that is not inside the framework.
std::optional<SourceLine> findSourceLine(const onnx::NodeProto &node);

} // namespace amp::onnx_format
