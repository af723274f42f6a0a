// Ranks and builds cuDNN's engines for a graph.
#pragma once

#include "Cuda/CudnnGraph.h"

#include <functional>

namespace amp::rt::cuda {

enum class TensorCores : uint8_t { Forbidden, Allowed, Required };

struct EngineQuery {
  cudnnBackendHeurMode_t mode = CUDNN_HEUR_MODE_A;
  TensorCores tensorCores = TensorCores::Allowed;
};

/// A configuration that the heuristics offer, and that may yet fail to build.
struct RankedEngine {
  std::shared_ptr<const Descriptor> heuristics, config;
  /// Tells it from the graph's other configurations, in any process.
  std::string name;
  bool usesTensorCores = false, isDeterministic = true;
  /// Building it runs NVRTC, which takes seconds.
  bool isCompiled = false;
};

/// An execution plan, with the descriptors that it was made from.
struct CudnnPlan {
  std::shared_ptr<const CudnnGraph> graph;
  RankedEngine engine;
  Descriptor plan;
  int64_t workspaceBytes = 0;
};

/// The engines that keep a graph's precision, best first. There is at least
/// one.
struct Ranking {
  static Expected<Ranking> create(std::shared_ptr<const CudnnGraph> graph,
                                  const EngineQuery &query);

  Expected<CudnnPlan> build(const RankedEngine &engine) const;

  std::shared_ptr<const CudnnGraph> graph;
  std::vector<RankedEngine> engines;
};

/// Builds one of a ranking's engines. That none builds is an ordinary failure.
using EngineChooser = std::function<Expected<CudnnPlan>(const Ranking &)>;

/// The chooser that needs no device: the best-ranked engine that builds.
Expected<CudnnPlan> buildBestRanked(const Ranking &ranking);

} // namespace amp::rt::cuda
