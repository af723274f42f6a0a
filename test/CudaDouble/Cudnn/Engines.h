// The engines that the double's heuristics offer.
#pragma once

#include "Cudnn/Graph.h"

namespace amp::cudadouble {

/// Best first, with the traps that real cuDNN sets: no results at all, a first
/// choice that does not plan, and TF32 and Winograd ahead of true f32. The
/// fastest are those that lose digits or are not deterministic.
std::vector<Engine> rankEngines(const OperationGraph &graph,
                                cudnnBackendHeurMode_t mode);

/// Whether the engine rounds the graph's f32 operands to TF32.
bool usesTf32(const OperationGraph &graph, const Engine &engine);
/// For the log.
const char *nameOf(const Engine &engine);

} // namespace amp::cudadouble
