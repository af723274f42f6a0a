#include "Narrowing.h"

#include <bit>
#include <cstring>
#include <immintrin.h>

using namespace amp;

template <typename T>
static T load(const char *source, size_t index) {
  T value;
  std::memcpy(&value, source + index * sizeof(T), sizeof(T));
  return value;
}

template <typename T>
static void store(char *destination, size_t index, T value) {
  std::memcpy(destination + index * sizeof(T), &value, sizeof(T));
}

// The two F16C loops return how many elements they did.

__attribute__((target("avx,f16c"))) static size_t
widenHalves(const char *source, float *destination, size_t count) {
  for (size_t i = 0; i < count / 8; ++i)
    _mm256_storeu_ps(destination + 8 * i,
                     _mm256_cvtph_ps(load<__m128i>(source, i)));
  return count / 8 * 8;
}

__attribute__((target("avx,f16c"))) static size_t
narrowHalves(const float *source, char *destination, size_t count) {
  for (size_t i = 0; i < count / 8; ++i)
    store(destination, i,
          _mm256_cvtps_ph(_mm256_loadu_ps(source + 8 * i),
                          _MM_FROUND_TO_NEAREST_INT));
  return count / 8 * 8;
}

static uint16_t toBFloat16(float value) {
  auto bits = std::bit_cast<uint32_t>(value);
  // Rounding could carry a NaN's payload into infinity.
  if ((bits & 0x7fffffffU) > 0x7f800000U)
    return (bits >> 16) | 0x40U;
  return (bits + 0x7fffU + ((bits >> 16) & 1U)) >> 16;
}

void amp::widenToF32(FloatSet from, const char *source, float *destination,
                     size_t count) {
  if (from == kF16) {
    size_t i = __builtin_cpu_supports("f16c")
                   ? widenHalves(source, destination, count)
                   : 0;
    for (; i < count; ++i)
      destination[i] = load<_Float16>(source, i);
  } else if (from == kBF16) {
    for (size_t i = 0; i < count; ++i)
      destination[i] =
          std::bit_cast<float>(uint32_t{load<uint16_t>(source, i)} << 16);
  } else {
    std::memcpy(destination, source, count * sizeof(float));
  }
}

void amp::storeFromF32(const float *source, FloatSet to, char *destination,
                       size_t count) {
  if (to == kF16) {
    size_t i = __builtin_cpu_supports("f16c")
                   ? narrowHalves(source, destination, count)
                   : 0;
    for (; i < count; ++i)
      store(destination, i, static_cast<_Float16>(source[i]));
  } else if (to == kBF16) {
    for (size_t i = 0; i < count; ++i)
      store(destination, i, toBFloat16(source[i]));
  } else if (to == kF64) {
    for (size_t i = 0; i < count; ++i)
      store<double>(destination, i, source[i]);
  } else {
    std::memcpy(destination, source, count * sizeof(float));
  }
}
