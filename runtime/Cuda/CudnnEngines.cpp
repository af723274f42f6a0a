#include "Cuda/CudnnEngines.h"

#include <algorithm>

namespace amp::rt::cuda {
namespace {

using Notes = std::vector<cudnnBackendNumericalNote_t>;

Expected<Notes> numericalNotes(const Descriptor &config) {
  auto engines = config.readDescriptors(CUDNN_ATTR_ENGINECFG_ENGINE,
                                        CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1);
  AMP_TRY(engines.status());
  if (engines->empty())
    return Status::error("a cuDNN configuration has no engine");
  Notes notes(CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
  Expected<int64_t> count = engines->front().read(
      CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
      std::ssize(notes), notes.data());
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

/// Returns the size of the plan's workspace.
Expected<int64_t> buildPlan(const CudnnTarget &target, const Descriptor &config,
                            Descriptor &plan) {
  if (target.handle)
    plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE,
             target.handle);
  plan.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, config);
  if (target.deviceProperties)
    plan.set(CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP, *target.deviceProperties);
  AMP_TRY(plan.finalize("building a cuDNN engine"));
  int64_t size = 0;
  AMP_TRY(plan.read(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64,
                    1, &size)
              .status());
  return size;
}

} // namespace

Expected<CudnnPlan> chooseEngine(const CudnnTarget &target,
                                 const CudnnGraph &graph,
                                 const EngineQuery &query) {
  Descriptor heuristics(*target.api, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  auto configs = rankConfigs(target, graph, query.mode, heuristics);
  AMP_TRY(configs.status());

  Status failure = Status::error("cuDNN offers no suitable engine");
  for (Descriptor &config : *configs) {
    Expected<Notes> notes = numericalNotes(config);
    if (!notes.ok()) {
      failure = notes.status();
      continue;
    }
    bool usesTensorCores =
        std::ranges::count(*notes, CUDNN_NUMERICAL_NOTE_TENSOR_CORE) > 0;
    TensorCores excludedBy =
        usesTensorCores ? TensorCores::Forbidden : TensorCores::Required;
    if (query.tensorCores == excludedBy ||
        std::ranges::any_of(*notes, losesPrecision))
      continue;
    // A ranked engine may still refuse the graph.
    Descriptor plan(*target.api, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    Expected<int64_t> workspaceBytes = buildPlan(target, config, plan);
    if (workspaceBytes.ok())
      return CudnnPlan{std::move(heuristics), std::move(config),
                       std::move(plan), *workspaceBytes, usesTensorCores};
    failure = workspaceBytes.status();
  }
  return failure;
}

} // namespace amp::rt::cuda
