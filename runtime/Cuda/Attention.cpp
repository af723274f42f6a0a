// Attention on the GPU: fused if cuDNN can, and in three parts if not.
#include "Cuda/CudnnLaunch.h"
#include "Cuda/Steps.h"
#include "Plan/Views.h"

#include <algorithm>

namespace amp::rt::cuda {
namespace {

/// The unfused route takes no more scores than this at once, if a row fits.
constexpr int64_t kMostScores = int64_t{1} << 25;

/// Some rows of some matrices, which follow each other on the batch's axis or
/// the heads'.
struct AttentionPart {
  size_t axis = 0;
  /// The index on the other of those axes.
  int64_t outer = 0;
  int64_t firstMatrix = 0, matrices = 0, firstRow = 0, rows = 0;

  View wholeMatrices(View view) const {
    view.offset +=
        outer * view.strides[1 - axis] + firstMatrix * view.strides[axis];
    view.dims = {matrices, view.dims[2], view.dims[3]};
    view.strides = {view.strides[axis], view.strides[2], 1};
    return view;
  }

  View ownRows(const View &whole) const {
    View view = wholeMatrices(whole);
    view.offset += firstRow * view.strides[1];
    view.dims[1] = rows;
    return view;
  }
};

Status addSoftmax(const View &scores, const View &weights,
                  const std::optional<View> &bias, PlanResources &resources,
                  PreparedStep &prepared) {
  Expected<CUfunction> function = resources.attentionKernels.find(
      "amp_softmax_" + std::string(toString(bias ? bias->type : DType::F32)) +
      "_" + std::string(toString(weights.type)));
  AMP_TRY(function.status());
  int64_t rows = scores.dims[0] * scores.dims[1];
  KernelCall call = callOnRows(*function, rows);
  call.parameters = {0, static_cast<uint64_t>(byteOffset(weights)),
                     bias ? resources.memory.address(*bias) : 0};
  for (int64_t scalar :
       {rows, scores.dims[1], scores.dims[2], scores.strides[1],
        int64_t{bias.has_value()}, bias ? bias->strides[0] : 0,
        bias ? bias->strides[1] : 0})
    call.parameters.push_back(scalar);
  prepared.launches.push_back(std::make_unique<KernelLaunch>(
      resources.device, std::move(call), /*inWorkspace=*/2));
  return {};
}

/// The workspace holds the scores in f32, and then their softmax.
Status addAttentionPart(const AttentionStep &step, const AttentionPart &part,
                        int64_t pitch, PlanResources &resources,
                        PreparedStep &prepared) {
  View scores{.dims = {part.matrices, part.rows, step.key.dims[2]},
              .strides = {part.rows * pitch, pitch, 1}};
  View weights = scores;
  weights.type = step.value.type;
  int64_t count = part.matrices * part.rows * pitch;
  int64_t scoreBytes = alignUp(count * byteWidth(scores.type));
  weights.offset = scoreBytes / byteWidth(weights.type);
  int64_t reserved = scoreBytes + alignUp(count * byteWidth(weights.type));

  View key = part.wholeMatrices(step.key);
  std::swap(key.dims[1], key.dims[2]);
  std::swap(key.strides[1], key.strides[2]);
  AMP_TRY(addProduct({.lhs = part.ownRows(step.query),
                      .rhs = key,
                      .out = scores,
                      .alpha = step.scale},
                     reserved, resources, prepared));
  std::optional<View> bias;
  if (step.bias)
    bias = part.ownRows(*step.bias);
  AMP_TRY(addSoftmax(scores, weights, bias, resources, prepared));
  return addProduct({.lhs = weights,
                     .rhs = part.wholeMatrices(step.value),
                     .out = part.ownRows(step.out)},
                    reserved, resources, prepared);
}

Status addUnfusedAttention(const AttentionStep &step, PlanResources &resources,
                           PreparedStep &prepared) {
  const Dims &dims = step.query.dims;
  // Tensor cores want aligned rows.
  int64_t pitch = (step.key.dims[2] + 7) / 8 * 8;
  int64_t rows = std::clamp<int64_t>(kMostScores / pitch, 1, dims[2]);
  int64_t matrices =
      std::clamp<int64_t>(kMostScores / (rows * pitch), 1, kMaxBatch);
  // cuBLASLt has one stride between matrices, so the shorter axis is a loop.
  size_t axis = dims[0] > dims[1] ? 0 : 1;
  for (int64_t outer = 0; outer < dims[1 - axis]; ++outer)
    for (int64_t matrix = 0; matrix < dims[axis]; matrix += matrices)
      for (int64_t row = 0; row < dims[2]; row += rows)
        AMP_TRY(addAttentionPart(step,
                                 {axis, outer, matrix,
                                  std::min(matrices, dims[axis] - matrix), row,
                                  std::min(rows, dims[2] - row)},
                                 pitch, resources, prepared));
  return {};
}

Status addFusedAttention(const AttentionStep &step, PlanResources &resources,
                         PreparedStep &prepared) {
  const Device &device = resources.device;
  if (device.sm < 80)
    return Status::error("the card is older than sm_80");
  AMP_TRY(checkFusable(step));
  const DeviceMemory &memory = resources.memory;
  CudnnOperands operands{{{kQueryId, memory.address(step.query)},
                          {kKeyId, memory.address(step.key)},
                          {kValueId, memory.address(step.value)},
                          {kResultId, memory.address(step.out)}},
                         {{kScaleId, step.scale}}};
  if (step.bias) {
    Expected<CUdeviceptr> mask = resources.mask.address();
    AMP_TRY(mask.status());
    operands.addresses[kMaskId] = *mask;
  }
  Expected<const CudnnPlan *> plan =
      resources.attentions.plan(step, [&](const Ranking &ranking) {
        return buildFastest(ranking, operands, device, resources.tuner);
      });
  AMP_TRY(plan.status());
  if (step.bias) {
    auto copy = resources.mask.prepareCopy(*step.bias);
    AMP_TRY(copy.status());
    if (*copy)
      prepared.launches.push_back(std::move(*copy));
  }
  prepared.launches.push_back(
      std::make_unique<CudnnLaunch>(device, **plan, std::move(operands)));
  return {};
}

} // namespace

Status prepare(const AttentionStep &step, PlanResources &resources,
               PreparedStep &prepared) {
  AMP_TRY(checkLibraryType(step.query.type, resources.device));
  Status fused = addFusedAttention(step, resources, prepared);
  if (fused.ok())
    return {};
  prepared.note = "cuDNN does not fuse this attention (" + fused.message() +
                  "), so its softmax runs as a kernel of its own";
  return addUnfusedAttention(step, resources, prepared);
}

} // namespace amp::rt::cuda
