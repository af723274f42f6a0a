#include "Cuda/ConvPlanner.h"

#include "Plan/Views.h"

#include <algorithm>

namespace amp::rt::cuda {
namespace {

/// No engine asks for more than 16 bytes, and a cap lets more steps share.
int64_t tensorAlignment(const View &view) {
  return std::min<int64_t>(alignmentOf(byteOffset(view)), 16);
}

/// Everything that the graph of a step depends on.
Dims signatureOf(const ConvStep &step) {
  Dims signature = {static_cast<int64_t>(step.input.type),
                    static_cast<int64_t>(step.activation),
                    tensorAlignment(step.input),
                    tensorAlignment(step.filter),
                    tensorAlignment(step.out),
                    step.bias ? tensorAlignment(*step.bias) : 0,
                    step.residual ? tensorAlignment(*step.residual) : 0};
  for (const Dims *list : {&step.input.dims, &step.filter.dims, &step.strides,
                           &step.dilations, &step.padsBefore, &step.padsAfter})
    signature.insert(signature.end(), list->begin(), list->end());
  return signature;
}

/// A pointwise operation on the result so far.
struct Stage {
  cudnnPointwiseMode_t mode;
  std::optional<CudnnTensor> operand;
};

CudnnTensor storedTensor(int64_t id, const View &view) {
  return {id, view.type, view.dims, {}, tensorAlignment(view)};
}

/// Residual, bias, activation: the order that the precompiled engines match.
std::vector<Stage> stagesOf(const ConvStep &step) {
  std::vector<Stage> stages;
  if (step.residual)
    stages.push_back(
        {CUDNN_POINTWISE_ADD, storedTensor(kResidualId, *step.residual)});
  if (step.bias) {
    CudnnTensor bias = storedTensor(kBiasId, *step.bias);
    bias.dims.assign(step.out.dims.size(), 1);
    bias.dims[1] = step.out.dims[1];
    stages.push_back({CUDNN_POINTWISE_ADD, bias});
  }
  if (step.activation != Activation::None)
    stages.push_back({step.activation == Activation::Relu
                          ? CUDNN_POINTWISE_RELU_FWD
                          : CUDNN_POINTWISE_GELU_APPROX_TANH_FWD});
  return stages;
}

Status buildGraph(CudnnGraph &graph, const ConvStep &step,
                  std::span<const Stage> stages) {
  // Only the last result is stored. Those before it stay in f32.
  auto addResult = [&](int64_t stagesDone) {
    if (stagesDone == std::ssize(stages))
      return &graph.addTensor(storedTensor(kOutId, step.out));
    return &graph.addTensor({.id = kResidualId + 1 + stagesDone,
                             .dims = step.out.dims,
                             .storage = Storage::Virtual});
  };
  const Descriptor &input = graph.addTensor(storedTensor(kInputId, step.input));
  const Descriptor &filter =
      graph.addTensor(storedTensor(kFilterId, step.filter));
  int64_t stagesDone = 0;
  const Descriptor *result = addResult(stagesDone);
  graph.addConvolution(step, input, filter, *result);
  for (const Stage &stage : stages) {
    const Descriptor *next = addResult(++stagesDone);
    graph.addPointwise(
        stage.mode, *result,
        stage.operand ? &graph.addTensor(*stage.operand) : nullptr, *next);
    result = next;
  }
  return graph.finalize();
}

Expected<ConvPlan> planGraph(const CudnnTarget &target, const ConvStep &step,
                             std::span<const Stage> stages,
                             const EngineQuery &query,
                             const EngineChooser &choose) {
  auto graph = std::make_shared<CudnnGraph>(target);
  AMP_TRY(buildGraph(*graph, step, stages));
  Expected<Ranking> ranking = Ranking::create(std::move(graph), query);
  AMP_TRY(ranking.status());
  Expected<CudnnPlan> built = choose(*ranking);
  AMP_TRY(built.status());
  return ConvPlan{std::move(*built), stages.size() == stagesOf(step).size()};
}

/// From the fastest engines to those that take anything, slowly.
std::vector<EngineQuery> queriesFor(const ConvStep &step, bool tf32) {
  // Tensor cores would round f32 to TF32.
  if (step.input.type == DType::F32 && !tf32)
    return {{CUDNN_HEUR_MODE_A, TensorCores::Forbidden},
            {CUDNN_HEUR_MODE_FALLBACK, TensorCores::Forbidden}};
  std::vector<EngineQuery> queries = {{CUDNN_HEUR_MODE_A},
                                      {CUDNN_HEUR_MODE_FALLBACK}};
  // Even for channels that fill a tensor core's tile, cuDNN sometimes ranks an
  // engine first that transposes every tensor and uses none.
  if (step.groups == 1 && step.filter.dims[0] % 8 == 0 &&
      step.filter.dims[1] % 8 == 0)
    queries.insert(queries.begin(), {CUDNN_HEUR_MODE_A, TensorCores::Required});
  return queries;
}

} // namespace

Expected<ConvPlan> ConvPlanner::planOnce(const ConvStep &step,
                                         const EngineChooser &choose) const {
  std::vector<Stage> stages = stagesOf(step);
  Status failure;
  // A bare convolution on a better engine beats a fused one on a worse.
  for (const EngineQuery &query : queriesFor(step, tf32)) {
    Expected<ConvPlan> plan = planGraph(target, step, stages, query, choose);
    if (!plan.ok() && !stages.empty())
      plan = planGraph(target, step, {}, query, choose);
    if (plan.ok())
      return plan;
    failure = plan.status();
  }
  return failure.within("cuDNN cannot plan this " +
                        std::string(toString(step.input.type)) +
                        " convolution of " + toString(step.input.dims) +
                        " with " + toString(step.filter.dims));
}

Expected<const ConvPlan *> ConvPlanner::plan(const ConvStep &step,
                                             const EngineChooser &choose) {
  Dims signature = signatureOf(step);
  if (auto found = plans.find(signature); found != plans.end())
    return &found->second;
  Expected<ConvPlan> planned = planOnce(step, choose);
  AMP_TRY(planned.status());
  return &plans.emplace(std::move(signature), std::move(*planned))
              .first->second;
}

} // namespace amp::rt::cuda
