// The kernels beside attention's library calls. Each gives a warp to a row.
#include "KernelTypes.h"

namespace {

constexpr int kWarp = 32;
constexpr float kInfinity = __builtin_inff();

template <typename Combine>
float acrossWarp(float x, Combine combine) {
  for (int distance = kWarp / 2; distance > 0; distance /= 2)
    x = combine(x, __nvvm_shfl_sync_bfly_f32(~0U, x, distance, kWarp - 1));
  return x;
}

/// Passes over NaN, which then spoils its row through its own element.
template <typename Read>
float rowMaximum(Index columns, Read read) {
  auto larger = [](float a, float b) { return b > a ? b : a; };
  float top = -kInfinity;
  for (Index i = threadIndex() % kWarp; i < columns; i += kWarp)
    top = larger(top, read(i));
  return acrossWarp(top, larger);
}

/// Beside a bias this large, f32 has no digits left for a score.
constexpr float kHuge = 0x1p26F;
/// Stands for such a bias. It too absorbs any score, and as a power of two far
/// from overflow it is multiplied by log2(e) exactly.
constexpr float kAbsorbing = -0x1p100F;

float tame(float x, float top) {
  if (top == -kInfinity)
    return x;
  if (top < -kHuge)
    return x == top ? kAbsorbing : x < top ? -kInfinity : x;
  // Softmax does not see a shift of the whole row.
  return x - top < -kHuge ? -kInfinity : x - top;
}

} // namespace

/// weights = softmax(scores + bias). Both have rows of `pitch` elements, and
/// `rows` rows in each matrix.
#define AMP_SOFTMAX(Bias, Out)                                                 \
  extern "C" [[clang::nvptx_kernel]] void amp_softmax_##Bias##_##Out(          \
      const float *scores, Out *weights, const Bias *bias, Index count,        \
      Index rows, Index columns, Index pitch, Index hasBias,                   \
      Index biasMatrixStride, Index biasRowStride) {                           \
    Index row = threadIndex() / kWarp, lane = threadIndex() % kWarp;           \
    if (row >= count)                                                          \
      return;                                                                  \
    bias += row / rows * biasMatrixStride + row % rows * biasRowStride;        \
    auto read = [&](Index i) {                                                 \
      return scores[row * pitch + i] + (hasBias ? float(bias[i]) : 0);         \
    };                                                                         \
    float top = rowMaximum(columns, read), total = 0;                          \
    if (top == -kInfinity)                                                     \
      top = 0;                                                                 \
    for (Index i = lane; i < columns; i += kWarp)                              \
      total += exponential(read(i) - top);                                     \
    total = acrossWarp(total, [](float a, float b) { return a + b; });         \
    float share = total == 0 ? 0 : 1 / total;                                  \
    for (Index i = lane; i < columns; i += kWarp)                              \
      weights[row * pitch + i] = Out(exponential(read(i) - top) * share);      \
  }

AMP_SOFTMAX(f16, f16)
AMP_SOFTMAX(bf16, bf16)
AMP_SOFTMAX(f32, f16)
AMP_SOFTMAX(f32, bf16)
AMP_SOFTMAX(f32, f32)

/// Copies a bias of [count / (heads * rows), heads, rows, columns] into rows of
/// `pitch` elements. See TameMask.h.
#define AMP_TAME_MASK(Bias)                                                    \
  extern "C" [[clang::nvptx_kernel]] void amp_tame_mask_##Bias(                \
      const Bias *bias, float *mask, Index count, Index heads, Index rows,     \
      Index columns, Index pitch, Index batchStride, Index headStride,         \
      Index rowStride) {                                                       \
    Index row = threadIndex() / kWarp;                                         \
    if (row >= count)                                                          \
      return;                                                                  \
    bias += row / rows / heads * batchStride +                                 \
            row / rows % heads * headStride + row % rows * rowStride;          \
    auto read = [&](Index i) { return float(bias[i]); };                       \
    float top = rowMaximum(columns, read);                                     \
    for (Index i = threadIndex() % kWarp; i < pitch; i += kWarp)               \
      mask[row * pitch + i] = i < columns ? tame(read(i), top) : -kInfinity;   \
  }

AMP_TAME_MASK(f16)
AMP_TAME_MASK(bf16)
AMP_TAME_MASK(f32)
