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

// So do the AVX2 loops.

using Floats = float __attribute__((vector_size(32)));
using Doubles = double __attribute__((vector_size(64)));
using Words = uint32_t __attribute__((vector_size(32)));
using HalfWords = uint16_t __attribute__((vector_size(16)));

__attribute__((target("avx2"))) static size_t
narrowBFloats(const float *source, char *destination, size_t count) {
  for (size_t i = 0; i < count / 8; ++i) {
    Words bits;
    std::memcpy(&bits, source + 8 * i, sizeof(bits));
    bits = (bits & 0x7fffffffU) > 0x7f800000U
               ? (bits >> 16) | 0x40U
               : (bits + 0x7fffU + ((bits >> 16) & 1U)) >> 16;
    store(destination, i, __builtin_convertvector(bits, HalfWords));
  }
  return count / 8 * 8;
}

__attribute__((target("avx2"))) static size_t
widenBFloats(const char *source, float *destination, size_t count) {
  for (size_t i = 0; i < count / 8; ++i) {
    Words bits = __builtin_convertvector(load<HalfWords>(source, i), Words)
                 << 16;
    std::memcpy(destination + 8 * i, &bits, sizeof(bits));
  }
  return count / 8 * 8;
}

__attribute__((target("avx2"))) static size_t
measureVectors(const float *values, const float *rounded, size_t count,
               Rounding &total) {
  Floats zero = {}, largest = {}, least = zero + INFINITY, greatest = -least;
  Doubles norm = {}, error = {};
  for (size_t i = 0; i < count / 8; ++i) {
    Floats value = _mm256_loadu_ps(values + 8 * i);
    Floats moved = value - _mm256_loadu_ps(rounded + 8 * i);
    least = value < least ? value : least;
    greatest = value > greatest ? value : greatest;
    Floats size = value < 0 ? -value : value;
    moved = size < INFINITY ? moved : zero;
    size = size < INFINITY ? size : zero;
    largest = size > largest ? size : largest;
    // The squares of tiny values would vanish in f32.
    Doubles wideSize = __builtin_convertvector(size, Doubles);
    Doubles wideMoved = __builtin_convertvector(moved, Doubles);
    norm += wideSize * wideSize;
    error += wideMoved * wideMoved;
  }
  for (int i = 0; i < 8; ++i)
    total.add({least[i], greatest[i], largest[i], norm[i], error[i]});
  return count / 8 * 8;
}

void Rounding::add(const Rounding &other) {
  least = std::min(least, other.least);
  greatest = std::max(greatest, other.greatest);
  largest = std::max(largest, other.largest);
  norm += other.norm;
  error += other.error;
}

Rounding amp::measureRounding(const float *values, const float *rounded,
                              size_t count) {
  Rounding total;
  size_t i = __builtin_cpu_supports("avx2")
                 ? measureVectors(values, rounded, count, total)
                 : 0;
  for (; i < count; ++i) {
    bool isFinite = std::isfinite(values[i]);
    float size = isFinite ? std::abs(values[i]) : 0;
    double moved = isFinite ? values[i] - rounded[i] : 0;
    total.add({values[i], values[i], size, double{size} * size, moved * moved});
  }
  return total;
}

void amp::narrowDoubles(const char *source, char *destination, size_t count) {
  for (size_t i = 0; i < count; ++i)
    store(destination, i, static_cast<float>(load<double>(source, i)));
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
    size_t i = __builtin_cpu_supports("avx2")
                   ? widenBFloats(source, destination, count)
                   : 0;
    for (; i < count; ++i)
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
    size_t i = __builtin_cpu_supports("avx2")
                   ? narrowBFloats(source, destination, count)
                   : 0;
    for (; i < count; ++i)
      store(destination, i, toBFloat16(source[i]));
  } else if (to == kF64) {
    for (size_t i = 0; i < count; ++i)
      store<double>(destination, i, source[i]);
  } else {
    std::memcpy(destination, source, count * sizeof(float));
  }
}
