// The arithmetic that the cuBLASLt and cuDNN doubles share.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <span>

namespace amp::cudadouble {

/// c[m, n] = a[m, k] * b[k, n], all packed and row-major.
void multiply(const float *a, const float *b, float *c, int64_t m, int64_t n,
              int64_t k);
void multiply(const double *a, const double *b, double *c, int64_t m, int64_t n,
              int64_t k);

/// Keeps the ten fraction bits that a tensor core reads of an f32.
void roundToTf32(std::span<float> values);

/// Lets NaN through, so that it cannot hide a read of unwritten memory.
template <typename T>
T relu(T x) {
  return x < 0 ? 0 : x;
}

template <typename T>
T geluTanh(T x) {
  double inner = std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x);
  return static_cast<T>(0.5 * x * (1 + std::tanh(inner)));
}

template <typename T>
T geluErf(T x) {
  return static_cast<T>(0.5 * x * std::erfc(-x / std::numbers::sqrt2));
}

} // namespace amp::cudadouble
