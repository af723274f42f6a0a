// The device side of Epilogue.cpp.
#include "KernelTypes.h"

namespace {

constexpr Index kRelu = 1, kGeluTanh = 2;

template <typename Real>
Real activate(Index activation, Real x) {
  if (activation == kRelu)
    return x < 0 ? 0 : x;
  if (activation != kGeluTanh)
    return x;
  // (1 + tanh u) / 2 is 1 / (1 + exp(-2u)), which does not cancel for u < 0.
  Real u = Real(0.7978845608028654) * (x + Real(0.044715) * x * x * x);
  return x / (1 + exponential(-2 * u));
}

} // namespace

#define AMP_EPILOGUE(Sum, Out, Real)                                           \
  extern "C" [[clang::nvptx_kernel]] void amp_epilogue_##Sum##_##Out(          \
      const Sum *sums, Out *out, const Out *bias, const Out *residual,         \
      Index count, Index threads, Index rows, Index columns,                   \
      Index outBatchStride, Index outRowStride, Index residualBatchStride,     \
      Index residualRowStride, Index hasBias, Index hasResidual,               \
      Index betaBits, Index activation) {                                      \
    Real beta = __builtin_bit_cast(float, static_cast<unsigned>(betaBits));    \
    for (Index i = threadIndex(); i < count; i += threads) {                   \
      Index column = i % columns, row = i / columns % rows,                    \
            batch = i / columns / rows;                                        \
      Real x = Real(sums[i]);                                                  \
      if (hasResidual)                                                         \
        x += beta * Real(residual[batch * residualBatchStride +                \
                                  row * residualRowStride + column]);          \
      if (hasBias)                                                             \
        x += Real(bias[column]);                                               \
      out[batch * outBatchStride + row * outRowStride + column] =              \
          Out(activate(activation, x));                                        \
    }                                                                          \
  }

AMP_EPILOGUE(f16, f16, float)
AMP_EPILOGUE(bf16, bf16, float)
AMP_EPILOGUE(f32, f16, float)
AMP_EPILOGUE(f32, bf16, float)
AMP_EPILOGUE(f32, f32, float)
AMP_EPILOGUE(f64, f32, double)
AMP_EPILOGUE(f64, f64, double)
