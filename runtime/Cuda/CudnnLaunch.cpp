#include "Cuda/CudnnLaunch.h"

#include <algorithm>

namespace amp::rt::cuda {
namespace {

constexpr size_t kMostEngines = 6;
/// Of those, the ones that take seconds each to build.
constexpr size_t kMostCompiled = 2;
/// What a rival may need beyond the best-ranked engine's workspace.
constexpr int64_t kMostExtraWorkspace = int64_t{256} << 20;

/// The best-ranked engine that builds, and then its rivals.
Expected<std::vector<CudnnPlan>> buildField(const Ranking &ranking) {
  std::vector<CudnnPlan> field;
  size_t compiled = 0;
  Status failure;
  for (const RankedEngine &engine : ranking.engines) {
    bool isRival = !field.empty();
    if (field.size() == kMostEngines)
      break;
    // Tuning must not make one run differ from the next.
    if (isRival && (!engine.isDeterministic ||
                    (engine.isCompiled && compiled >= kMostCompiled)))
      continue;
    compiled += engine.isCompiled;
    Expected<CudnnPlan> plan = ranking.build(engine);
    if (!plan.ok())
      failure = plan.status();
    else if (!isRival || plan->workspaceBytes - field.front().workspaceBytes <=
                             kMostExtraWorkspace)
      field.push_back(std::move(*plan));
  }
  if (field.empty())
    return failure;
  return field;
}

} // namespace

Status CudnnLaunch::enqueue(CUdeviceptr workspace) {
  const std::vector<int64_t> &ids = plan.graph->storedIds();
  std::vector<void *> pointers;
  pointers.reserve(ids.size());
  for (int64_t id : ids)
    pointers.push_back(operands.scalars.contains(id)
                           ? &operands.scalars.at(id)
                           : toPointer(operands.addresses.at(id)));
  const CudnnApi &api = device.cudnn;
  Descriptor pack(api, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
  pack.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids)
      .setArray(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR,
                pointers.size(), static_cast<const void *>(pointers.data()))
      .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR,
           toPointer(workspace));
  AMP_TRY(pack.finalize("giving cuDNN its addresses"));
  return api.check(api.cudnnBackendExecute(device.cudnnHandle(),
                                           plan.plan.get(), pack.get()),
                   "running cuDNN's engine");
}

Expected<CudnnPlan> buildFastest(const Ranking &ranking,
                                 const CudnnOperands &operands,
                                 const Device &device, Tuner &tuner) {
  if (!tuner.isOn() || ranking.engines.size() == 1)
    return buildBestRanked(ranking);
  // The winner among some engines says nothing about others.
  std::string problem = ranking.graph->signature();
  for (const RankedEngine &engine : ranking.engines)
    problem += engine.name + ", ";
  auto winner = std::ranges::find(
      ranking.engines, tuner.recall(problem).value_or(""), &RankedEngine::name);
  if (winner != ranking.engines.end())
    if (Expected<CudnnPlan> plan = ranking.build(*winner); plan.ok())
      return plan;

  Expected<std::vector<CudnnPlan>> field = buildField(ranking);
  AMP_TRY(field.status());
  std::vector<Tuner::Entrant> entrants;
  for (const CudnnPlan &plan : *field)
    entrants.push_back({plan.engine.name,
                        std::make_unique<CudnnLaunch>(device, plan, operands)});
  return std::move((*field)[tuner.race(problem, entrants)]);
}

} // namespace amp::rt::cuda
