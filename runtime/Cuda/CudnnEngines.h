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

struct EngineQuery {
  cudnnBackendHeurMode_t mode = CUDNN_HEUR_MODE_A;
  /// False for true f32, which tensor cores would round to TF32.
  bool allowsTensorCores = true;
};

/// The best-ranked engine that keeps the graph's precision and builds. That
/// there is none is an ordinary failure.
Expected<CudnnPlan> chooseEngine(const CudnnTarget &target,
                                 const CudnnGraph &graph,
                                 const EngineQuery &query);

} // namespace amp::rt::cuda
