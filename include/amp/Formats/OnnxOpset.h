// The version of ONNX's operators that a model uses.
#pragma once

namespace amp {

class SourceModel;

/// `model` must come from importOnnx. 0 if it uses none of ONNX's operators.
int getOnnxOpset(const SourceModel &model);

} // namespace amp
