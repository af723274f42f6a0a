#include "Core/Arithmetic.h"

#include <algorithm>
#include <bit>

namespace amp::cudadouble {

template <typename T>
[[gnu::always_inline]] static inline void
multiplyInPanels(const T *a, const T *b, T *__restrict c, int64_t m, int64_t n,
                 int64_t k) {
  // A panel of b stays in the cache while every row of a passes over it.
  constexpr int64_t kDepth = 64, kWidth = 512;
  std::fill_n(c, m * n, T{0});
  for (int64_t left = 0; left < n; left += kWidth) {
    int64_t width = std::min(kWidth, n - left);
    for (int64_t top = 0; top < k; top += kDepth) {
      int64_t bottom = std::min(top + kDepth, k);
      for (int64_t i = 0; i < m; ++i) {
        T *sums = c + i * n + left;
        const T *row = a + i * k;
        int64_t p = top;
        for (; p + 4 <= bottom; p += 4) {
          const T *rows = b + p * n + left;
          for (int64_t j = 0; j < width; ++j)
            sums[j] += row[p] * rows[j] + row[p + 1] * rows[n + j] +
                       row[p + 2] * rows[2 * n + j] +
                       row[p + 3] * rows[3 * n + j];
        }
        for (; p < bottom; ++p)
          for (int64_t j = 0; j < width; ++j)
            sums[j] += row[p] * b[p * n + left + j];
      }
    }
  }
}

[[gnu::target("avx2")]] static void multiplyWithAvx2(const float *a,
                                                     const float *b, float *c,
                                                     int64_t m, int64_t n,
                                                     int64_t k) {
  multiplyInPanels(a, b, c, m, n, k);
}

void multiply(const float *a, const float *b, float *c, int64_t m, int64_t n,
              int64_t k) {
  if (__builtin_cpu_supports("avx2"))
    multiplyWithAvx2(a, b, c, m, n, k);
  else
    multiplyInPanels(a, b, c, m, n, k);
}

void multiply(const double *a, const double *b, double *c, int64_t m, int64_t n,
              int64_t k) {
  multiplyInPanels(a, b, c, m, n, k);
}

void roundToTf32(std::span<float> values) {
  for (float &value : values)
    if (std::isfinite(value))
      value = std::bit_cast<float>((std::bit_cast<uint32_t>(value) + 0x1000) &
                                   0xFFFF'E000);
}

} // namespace amp::cudadouble
