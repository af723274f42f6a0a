// Conversions between element types.
#include "amp/Runtime/Tensor.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <tuple>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace amp::rt {
namespace {

/// A 16-bit float with `FractionBits` bits after the point.
template <int FractionBits>
struct Small {
  static constexpr int kBias = (1 << (14 - FractionBits)) - 1;
  static constexpr int kInfinity = 0x7fff >> FractionBits << FractionBits;
  uint16_t bits;

  Small() = default;

  /// Rounds once. Going through f32 would round twice.
  explicit Small(long double value) {
    long double size = std::fabs(value);
    int magnitude = 0;
    if (std::isnan(value)) {
      magnitude = kInfinity | 1 << (FractionBits - 1);
    } else if (size >= std::ldexp(1.0L, kBias + 1)) {
      magnitude = kInfinity;
    } else if (size != 0) {
      int exponent = std::max(std::ilogb(size), 1 - kBias);
      // The leading one, and any carry from rounding, add to the exponent.
      magnitude = ((exponent + kBias - 1) << FractionBits) +
                  static_cast<int>(
                      std::lrint(std::ldexp(size, FractionBits - exponent)));
    }
    bits =
        static_cast<uint16_t>(magnitude | (std::signbit(value) ? 0x8000 : 0));
  }

  float widen() const {
    int magnitude = bits & 0x7fff;
    int exponent = std::max(magnitude >> FractionBits, 1);
    float size = std::ldexp(
        static_cast<float>(magnitude - ((exponent - 1) << FractionBits)),
        exponent - kBias - FractionBits);
    if (magnitude >= kInfinity)
      size = magnitude == kInfinity ? INFINITY : NAN;
    return bits & 0x8000 ? -size : size;
  }
};
using Half = Small<10>;
using BFloat = Small<7>;

/// Any non-zero byte reads as true, which a C++ bool would not allow.
struct Flag {
  uint8_t byte;
  uint8_t widen() const { return byte != 0; }
};

template <typename To, typename From>
To convertOne(From value) {
  if constexpr (std::is_class_v<From>) {
    return convertOne<To>(value.widen());
  } else if constexpr (std::is_same_v<To, Flag>) {
    return Flag{value != 0};
  } else if constexpr (std::is_integral_v<To> &&
                       std::is_floating_point_v<From>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value))
      return 0;
    if (value >= static_cast<From>(Limits::max()))
      return Limits::max();
    return value <= static_cast<From>(Limits::min()) ? Limits::min()
                                                     : static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

/// In the order of DType.
using ElementTypes =
    std::tuple<Flag, int8_t, uint8_t, int16_t, uint16_t, int32_t, uint32_t,
               int64_t, uint64_t, Half, BFloat, float, double>;

/// Calls `visit` with a value of the C++ type that `type` names.
template <size_t Index = 0, typename Visitor>
void visitType(DType type, Visitor visit) {
  if (static_cast<size_t>(type) == Index)
    visit(std::tuple_element_t<Index, ElementTypes>());
  else if constexpr (Index + 1 < std::tuple_size_v<ElementTypes>)
    visitType<Index + 1>(type, visit);
}

/// Weights may lie at any address inside a parsed file, hence the memcpy.
template <typename From, typename To, typename Function>
[[gnu::always_inline]] inline void
mapElements(const std::byte *source, std::byte *destination, int64_t count,
            Function function) {
  for (int64_t i = 0; i < count; ++i) {
    From value;
    std::memcpy(&value, source + i * sizeof(From), sizeof(From));
    To result = function(value);
    std::memcpy(destination + i * sizeof(To), &result, sizeof(To));
  }
}

/// bf16 is the top half of f32, so these loops vectorise as integer code.
[[gnu::always_inline]] inline void convertBFloat(bool narrows,
                                                 const std::byte *source,
                                                 std::byte *destination,
                                                 int64_t count) {
  if (!narrows)
    return mapElements<uint16_t, uint32_t>(
        source, destination, count, [](uint32_t bits) { return bits << 16; });
  mapElements<uint32_t, uint16_t>(
      source, destination, count, [](uint32_t bits) {
        bool isNan = (bits & 0x7fffffff) > 0x7f800000;
        uint32_t rounded = bits + 0x7fff + (bits >> 16 & 1);
        return static_cast<uint16_t>((isNan ? bits | 0x400000 : rounded) >> 16);
      });
}

#ifdef __x86_64__
[[gnu::target("avx2")]] void convertBFloatAvx2(bool narrows,
                                               const std::byte *source,
                                               std::byte *destination,
                                               int64_t count) {
  convertBFloat(narrows, source, destination, count);
}

[[gnu::target("avx2,f16c")]] void convertHalfF16c(bool narrows,
                                                  const std::byte *source,
                                                  std::byte *destination,
                                                  int64_t count) {
  int64_t whole = count / 8 * 8;
  for (int64_t i = 0; narrows && i < whole; i += 8) {
    __m256 wide =
        _mm256_loadu_ps(reinterpret_cast<const float *>(source + 4 * i));
    _mm_storeu_si128(reinterpret_cast<__m128i_u *>(destination + 2 * i),
                     _mm256_cvtps_ph(wide, _MM_FROUND_TO_NEAREST_INT));
  }
  for (int64_t i = 0; !narrows && i < whole; i += 8) {
    __m128i low =
        _mm_loadu_si128(reinterpret_cast<const __m128i_u *>(source + 2 * i));
    _mm256_storeu_ps(reinterpret_cast<float *>(destination + 4 * i),
                     _mm256_cvtph_ps(low));
  }
  if (whole == count)
    return;
  int64_t fromWidth = narrows ? 4 : 2, toWidth = narrows ? 2 : 4;
  std::array<std::byte, 32> tail = {}, converted = {};
  std::memcpy(tail.data(), source + whole * fromWidth,
              (count - whole) * fromWidth);
  convertHalfF16c(narrows, tail.data(), converted.data(), 8);
  std::memcpy(destination + whole * toWidth, converted.data(),
              (count - whole) * toWidth);
}
#endif

/// Converts between f32 and `low`, unless there is no fast way.
bool convertFast(DType low, bool narrows, const std::byte *source,
                 std::byte *destination, int64_t count) {
#ifdef __x86_64__
  static const bool kHasVectors =
      __builtin_cpu_supports("avx2") && __builtin_cpu_supports("f16c");
  if (kHasVectors && (low == DType::F16 || low == DType::BF16)) {
    (low == DType::F16 ? convertHalfF16c : convertBFloatAvx2)(
        narrows, source, destination, count);
    return true;
  }
#endif
  if (low == DType::BF16)
    convertBFloat(narrows, source, destination, count);
  return low == DType::BF16;
}

} // namespace

void convertElements(DType from, const void *source, DType to,
                     void *destination, int64_t count) {
  if (count <= 0)
    return;
  if (from == to) {
    std::memmove(destination, source, count * byteWidth(to));
    return;
  }
  const auto *in = static_cast<const std::byte *>(source);
  auto *out = static_cast<std::byte *>(destination);
  if ((from == DType::F32 && convertFast(to, true, in, out, count)) ||
      (to == DType::F32 && convertFast(from, false, in, out, count)))
    return;
  visitType(from, [&]<typename From>(From) {
    visitType(to, [&]<typename To>(To) {
      mapElements<From, To>(in, out, count, convertOne<To, From>);
    });
  });
}

} // namespace amp::rt
