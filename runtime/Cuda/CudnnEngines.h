// Chooses a cuDNN engine for a graph.
#pragma once

#include "Cuda/CudnnGraph.h"

namespace amp::rt::cuda {

/// An execution plan, with the descriptors that it was made from.
struct CudnnPlan {
  Descriptor heuristics, config, plan;
  int64_t workspaceBytes = 0;
  bool usesTensorCores = false;
};

enum class TensorCores : uint8_t { Forbidden, Allowed, Required };

struct EngineQuery {
  cudnnBackendHeurMode_t mode = CUDNN_HEUR_MODE_A;
  TensorCores tensorCores = TensorCores::Allowed;
};

/// The best-ranked engine that keeps the graph's precision and builds. That
/// there is none is an ordinary failure.
Expected<CudnnPlan> chooseEngine(const CudnnTarget &target,
                                 const CudnnGraph &graph,
                                 const EngineQuery &query);

} // namespace amp::rt::cuda
