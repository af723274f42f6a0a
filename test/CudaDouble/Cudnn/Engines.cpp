#include "Cudnn/Engines.h"

#include "Core/Clock.h"

#include <algorithm>

namespace amp::cudadouble {

static bool hasNote(const Engine &engine, cudnnBackendNumericalNote_t note) {
  return std::ranges::count(engine.notes, note) != 0;
}

/// Adds a form of the engine for each of the candidates' times.
static void addCandidates(Engine engine, std::vector<Engine> &engines) {
  std::vector<double> times = candidateTimes();
  double slowness = engine.milliseconds;
  for (size_t i = 0; i < times.size(); ++i) {
    engine.milliseconds = slowness * times[i];
    if (times.size() > 1)
      engine.candidate = i;
    engines.push_back(engine);
  }
}

std::vector<Engine> rankEngines(const OperationGraph &graph,
                                cudnnBackendHeurMode_t mode) {
  Element type = graph.type;
  if (type == Element::BF16 && deviceSm() < 80) {
    complain(concat("sm_", deviceSm(), " has no bf16 convolution"));
    return {};
  }
  if (graph.isFused() && !fusionAvailable())
    return {};
  std::vector<Engine> engines = {{1, {}, 0, /*plans=*/false}};
  Engine tensorCore{2, {CUDNN_NUMERICAL_NOTE_TENSOR_CORE}, 4099};
  if (!dynamic_cast<const ConvolutionGraph *>(&graph)) {
    if (deviceSm() < 80 || mode == CUDNN_HEUR_MODE_FALLBACK)
      return {};
    tensorCore.isCompiled = true;
    addCandidates(tensorCore, engines);
    return engines;
  }

  // Real workspace sizes are often odd.
  Engine plain{.index = 0, .workspace = 131, .milliseconds = 4};
  if (mode == CUDNN_HEUR_MODE_FALLBACK)
    return {plain};
  if (type != Element::F32 &&
      std::ranges::any_of(graph.tensors, [](const auto &entry) {
        return !entry.second.isVirtual && entry.second.alignment < 16;
      }))
    return {};
  if (type != Element::F32 || deviceSm() >= 80)
    addCandidates(tensorCore, engines);
  if (type == Element::F32)
    engines.push_back({.index = 3,
                       .notes = {CUDNN_NUMERICAL_NOTE_WINOGRAD},
                       .workspace = 65537,
                       .milliseconds = 0});
  addCandidates(plain, engines);
  if (candidateTimes().size() > 1)
    engines.push_back({.index = 4,
                       .notes = {CUDNN_NUMERICAL_NOTE_TENSOR_CORE,
                                 CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC},
                       .milliseconds = 0});
  return engines;
}

bool usesTf32(const OperationGraph &graph, const Engine &engine) {
  return graph.type == Element::F32 &&
         hasNote(engine, CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
}

const char *nameOf(const Engine &engine) {
  if (hasNote(engine, CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC))
    return "nondeterministic";
  if (hasNote(engine, CUDNN_NUMERICAL_NOTE_TENSOR_CORE))
    return "tensor-core";
  return hasNote(engine, CUDNN_NUMERICAL_NOTE_WINOGRAD) ? "winograd" : "plain";
}

} // namespace amp::cudadouble
