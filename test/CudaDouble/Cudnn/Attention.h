// Attention, written out in the one form that cuDNN's fused engines match.
#pragma once

#include "Cudnn/Graph.h"

namespace amp::cudadouble {

/// Null if the graph has no matmul. Otherwise it refuses any other form, and
/// whatever NVIDIA does not document for this one.
std::shared_ptr<OperationGraph> matchAttention(const Descriptor &graph);

} // namespace amp::cudadouble
