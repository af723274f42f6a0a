// cuDNN's own attention operation takes no bias before version 9.21. Its fused
// engines also match attention that is written out, as it is here.
#include "Cuda/AttentionPlanner.h"

#include "Plan/Views.h"

#include <algorithm>

namespace amp::rt::cuda {
namespace {

constexpr int64_t kVectorBytes = 16, kLargestHead = 256;

/// The stride of a dimension of 1 means nothing, but cuDNN checks it.
Dims plausibleStrides(const View &view) {
  Dims strides = view.strides;
  int64_t beyond = 0;
  for (size_t i = 0; i < strides.size(); ++i)
    if (view.dims[i] > 1)
      beyond = std::max(beyond, view.dims[i] * strides[i]);
  for (size_t i = 0; i < strides.size(); ++i)
    if (view.dims[i] == 1)
      strides[i] = beyond;
  return strides;
}

CudnnTensor headsTensor(int64_t id, const View &view) {
  return {id, view.type, view.dims, plausibleStrides(view), kVectorBytes};
}

Status buildAttention(CudnnGraph &graph, const AttentionStep &step) {
  const Dims &dims = step.query.dims;
  int64_t nextId = kMaskId + 1;
  auto addVirtual = [&](int64_t columns, DType type = DType::F32) {
    Dims shape = {dims[0], dims[1], dims[2], columns};
    return &graph.addTensor({.id = nextId++,
                             .type = type,
                             .dims = shape,
                             .strides = {dims[1] * dims[2] * columns,
                                         dims[2] * columns, columns, 1},
                             .storage = Storage::Virtual});
  };
  int64_t keys = step.key.dims[2];
  auto apply = [&](cudnnPointwiseMode_t mode, const Descriptor *first,
                   const Descriptor *second, DType type = DType::F32) {
    const Descriptor *result = addVirtual(keys, type);
    graph.addPointwise(mode, *first, second, *result);
    return result;
  };
  auto reduce = [&](cudnnReduceTensorOp_t operation, const Descriptor *rows) {
    const Descriptor *result = addVirtual(1);
    graph.addReduction(operation, *rows, *result);
    return result;
  };

  CudnnTensor transposedKey = headsTensor(kKeyId, step.key);
  std::swap(transposedKey.dims[2], transposedKey.dims[3]);
  std::swap(transposedKey.strides[2], transposedKey.strides[3]);
  const Descriptor &query = graph.addTensor(headsTensor(kQueryId, step.query));
  const Descriptor &key = graph.addTensor(transposedKey);
  const Descriptor &value = graph.addTensor(headsTensor(kValueId, step.value));
  const Descriptor &out = graph.addTensor(headsTensor(kResultId, step.out));
  const Descriptor &scale = graph.addTensor({.id = kScaleId,
                                             .dims = {1, 1, 1, 1},
                                             .strides = {1, 1, 1, 1},
                                             .alignment = sizeof(float),
                                             .storage = Storage::Host});

  const Descriptor *scores = addVirtual(keys);
  graph.addMatmul(query, key, *scores);
  scores = apply(CUDNN_POINTWISE_MUL, scores, &scale);
  if (step.bias) {
    View mask = tameMaskLayout(*step.bias);
    scores = apply(CUDNN_POINTWISE_ADD, scores,
                   &graph.addTensor({kMaskId, mask.type, mask.dims,
                                     mask.strides, kVectorBytes}));
  }
  const Descriptor *top = reduce(CUDNN_REDUCE_TENSOR_MAX, scores);
  scores = apply(CUDNN_POINTWISE_SUB, scores, top);
  scores = apply(CUDNN_POINTWISE_EXP, scores, nullptr);
  const Descriptor *total = reduce(CUDNN_REDUCE_TENSOR_ADD, scores);
  // Only training reads these statistics, but no engine matches without them.
  const Descriptor *logarithm = addVirtual(1);
  graph.addPointwise(CUDNN_POINTWISE_LOG, *total, nullptr, *logarithm);
  graph.addPointwise(CUDNN_POINTWISE_ADD, *top, logarithm, *addVirtual(1));
  // The second product takes both operands in one type.
  scores = apply(CUDNN_POINTWISE_DIV, scores, total, step.value.type);
  graph.addMatmul(*scores, value, out);
  return graph.finalize();
}

} // namespace

View tameMaskLayout(const View &bias) {
  View mask{.dims = bias.dims, .strides = Dims(4, 1)};
  constexpr int64_t kRowMultiple = 8;
  int64_t stride =
      (bias.dims[3] + kRowMultiple - 1) / kRowMultiple * kRowMultiple;
  for (size_t axis = 3; axis-- > 0;) {
    // cuDNN is documented to repeat a bias over batches and heads alone.
    if (axis < 2 && bias.strides[axis] == 0)
      mask.dims[axis] = 1;
    mask.strides[axis] = stride;
    stride *= mask.dims[axis];
  }
  return mask;
}

Status checkFusable(const AttentionStep &step) {
  if (step.query.type == DType::F32)
    return Status::error("it is in f32");
  if (step.key.dims[2] == 1)
    return Status::error("it has only one key");
  // A single query takes other kernels, which have a lower limit on some cards.
  int64_t largest = step.query.dims[2] == 1 ? kLargestHead / 2 : kLargestHead;
  for (const View *view : {&step.query, &step.key, &step.value, &step.out}) {
    if (view->dims[3] % 8 != 0 || view->dims[3] > largest)
      return Status::error("a head's size is not a multiple of 8 up to " +
                           std::to_string(largest));
    int64_t bytes = byteOffset(*view);
    Dims strides = plausibleStrides(*view);
    for (size_t axis = 0; axis < 3; ++axis) {
      if (strides[axis] == 0)
        return Status::error("an operand repeats");
      bytes |= strides[axis] * byteWidth(view->type);
    }
    if (alignmentOf(bytes) < kVectorBytes)
      return Status::error("its rows are not aligned to 16 bytes");
  }
  return {};
}

Expected<const CudnnPlan *>
AttentionPlanner::plan(const AttentionStep &step, const EngineChooser &choose) {
  AMP_TRY(checkFusable(step));
  auto graph = std::make_shared<CudnnGraph>(target);
  AMP_TRY(buildAttention(*graph, step));
  auto found = plans.find(graph->signature());
  if (found == plans.end()) {
    Expected<Ranking> ranking = Ranking::create(graph, {});
    found = plans
                .emplace(graph->signature(),
                         ranking.ok() ? choose(*ranking) : ranking.status())
                .first;
  }
  AMP_TRY(found->second.status());
  return &*found->second;
}

} // namespace amp::rt::cuda
