#include "Cudnn/Engines.h"

#include <algorithm>

namespace amp::cudadouble {

static bool hasNote(const Engine &engine, cudnnBackendNumericalNote_t note) {
  return std::ranges::count(engine.notes, note) != 0;
}

std::vector<Engine> rankEngines(const OperationGraph &graph,
                                cudnnBackendHeurMode_t mode) {
  Element type = graph.convolution.x.type;
  if (type == Element::BF16 && deviceSm() < 80) {
    complain(concat("sm_", deviceSm(), " has no bf16 convolution"));
    return {};
  }
  if (!graph.chain.empty() && !fusionAvailable())
    return {};
  // Real workspace sizes are often odd.
  Engine plain{0, {}, 131};
  if (mode == CUDNN_HEUR_MODE_FALLBACK)
    return {plain};
  if (type != Element::F32 &&
      std::ranges::any_of(graph.tensors, [](const auto &entry) {
        return !entry.second.isVirtual && entry.second.alignment < 16;
      }))
    return {};

  std::vector<Engine> engines = {{1, {}, 0, /*plans=*/false}};
  if (type != Element::F32 || deviceSm() >= 80)
    engines.push_back({2, {CUDNN_NUMERICAL_NOTE_TENSOR_CORE}, 4099});
  if (type == Element::F32)
    engines.push_back({3, {CUDNN_NUMERICAL_NOTE_WINOGRAD}, 65537});
  engines.push_back(plain);
  return engines;
}

bool usesTf32(const OperationGraph &graph, const Engine &engine) {
  return graph.convolution.x.type == Element::F32 &&
         hasNote(engine, CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
}

const char *nameOf(const Engine &engine) {
  if (hasNote(engine, CUDNN_NUMERICAL_NOTE_TENSOR_CORE))
    return "tensor-core";
  return hasNote(engine, CUDNN_NUMERICAL_NOTE_WINOGRAD) ? "winograd" : "plain";
}

} // namespace amp::cudadouble
