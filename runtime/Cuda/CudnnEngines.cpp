#include "Cuda/CudnnEngines.h"

#include <algorithm>

namespace amp::rt::cuda {
namespace {

template <typename Note>
Expected<std::vector<Note>> readNotes(const Descriptor &engine,
                                      cudnnBackendAttributeName_t name,
                                      cudnnBackendAttributeType_t type) {
  // A later cuDNN may have more kinds of note than our header.
  std::vector<Note> notes(64);
  Expected<int64_t> count =
      engine.read(name, type, std::ssize(notes), notes.data());
  AMP_TRY(count.status());
  notes.resize(std::min(*count, std::ssize(notes)));
  return notes;
}

bool losesPrecision(cudnnBackendNumericalNote_t note) {
  switch (note) {
  case CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS:
  case CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION:
  // These two sum transformed values, which costs digits.
  case CUDNN_NUMERICAL_NOTE_WINOGRAD:
  case CUDNN_NUMERICAL_NOTE_FFT:
    return true;
  default:
    return false;
  }
}

Expected<std::vector<Descriptor>> rankConfigs(const CudnnTarget &target,
                                              const CudnnGraph &graph,
                                              cudnnBackendHeurMode_t mode,
                                              Descriptor &heuristics) {
  heuristics.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph.descriptor())
      .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
  if (target.deviceProperties)
    heuristics.set(CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, *target.deviceProperties);
  AMP_TRY(heuristics.finalize("ranking cuDNN's engines"));
  Expected<int64_t> count = heuristics.read(
      CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, nullptr);
  AMP_TRY(count.status());
  return heuristics.readDescriptors(CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                    CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, *count);
}

/// Fills in what cuDNN says of the engine. False if it loses precision.
Expected<bool> inspectEngine(RankedEngine &ranked) {
  auto engines = ranked.config->readDescriptors(
      CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1);
  AMP_TRY(engines.status());
  if (engines->empty())
    return Status::error("a cuDNN configuration has no engine");
  const Descriptor &engine = engines->front();
  auto numerics = readNotes<cudnnBackendNumericalNote_t>(
      engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE);
  AMP_TRY(numerics.status());
  auto behaviors = readNotes<cudnnBackendBehaviorNote_t>(
      engine, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE);
  AMP_TRY(behaviors.status());
  int64_t index = 0;
  AMP_TRY(
      engine.read(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, 1, &index)
          .status());

  ranked.name += " engine " + std::to_string(index);
  ranked.usesTensorCores =
      std::ranges::count(*numerics, CUDNN_NUMERICAL_NOTE_TENSOR_CORE) > 0;
  ranked.isDeterministic =
      std::ranges::count(*numerics, CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC) == 0;
  ranked.isCompiled =
      std::ranges::count(*behaviors, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) >
      0;
  return std::ranges::none_of(*numerics, losesPrecision);
}

} // namespace

Expected<Ranking> Ranking::create(std::shared_ptr<const CudnnGraph> graph,
                                  const EngineQuery &query) {
  auto heuristics = std::make_shared<Descriptor>(
      *graph->target.api, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  auto configs = rankConfigs(graph->target, *graph, query.mode, *heuristics);
  AMP_TRY(configs.status());

  Ranking ranking{std::move(graph)};
  Status failure = Status::error("cuDNN offers no suitable engine");
  for (size_t rank = 0; rank < configs->size(); ++rank) {
    RankedEngine engine{
        heuristics, std::make_shared<Descriptor>(std::move((*configs)[rank])),
        "mode " + std::to_string(query.mode) + " rank " + std::to_string(rank)};
    Expected<bool> isPrecise = inspectEngine(engine);
    TensorCores excludedBy =
        engine.usesTensorCores ? TensorCores::Forbidden : TensorCores::Required;
    if (!isPrecise.ok())
      failure = isPrecise.status();
    else if (*isPrecise && query.tensorCores != excludedBy)
      ranking.engines.push_back(std::move(engine));
  }
  if (ranking.engines.empty())
    return failure;
  return ranking;
}

Expected<CudnnPlan> Ranking::build(const RankedEngine &engine) const {
  const CudnnTarget &target = graph->target;
  Descriptor plan(*target.api, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  if (target.handle)
    plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE,
             target.handle);
  plan.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, *engine.config);
  if (target.deviceProperties)
    plan.set(CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP, *target.deviceProperties);
  AMP_TRY(plan.finalize("building a cuDNN engine"));
  int64_t size = 0;
  AMP_TRY(plan.read(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64,
                    1, &size)
              .status());
  return CudnnPlan{graph, engine, std::move(plan), size};
}

Expected<CudnnPlan> buildBestRanked(const Ranking &ranking) {
  Status failure;
  for (const RankedEngine &engine : ranking.engines) {
    Expected<CudnnPlan> plan = ranking.build(engine);
    if (plan.ok())
      return plan;
    failure = plan.status();
  }
  return failure;
}

} // namespace amp::rt::cuda
