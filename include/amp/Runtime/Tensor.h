// Element types, and arrays in host memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace amp::rt {

/// A Bool takes one byte, which is 0 or 1.
enum class DType : uint8_t {
  Bool,
  I8,
  U8,
  I16,
  U16,
  I32,
  U32,
  I64,
  U64,
  F16,
  BF16,
  F32,
  F64
};

using Dims = std::vector<int64_t>;

int64_t byteWidth(DType type);
bool isFloat(DType type);
/// "bool", "i8", "u8", ..., "f16", "bf16", "f32", "f64".
std::string_view toString(DType type);
std::optional<DType> parseDType(std::string_view name);

int64_t elementCount(std::span<const int64_t> dims);
/// The bytes of a dense array whose dims are not trusted. Nothing if one is
/// negative or the size overflows.
std::optional<int64_t> checkedByteSize(DType type,
                                       std::span<const int64_t> dims);
/// "1x3x224x224", or "scalar".
std::string toString(std::span<const int64_t> dims);

/// A dense row-major array.
struct Tensor {
  DType type = DType::F32;
  Dims dims;
  std::vector<std::byte> data;
};

/// Converts `count` elements. Floats round to nearest even. A float becomes an
/// integer by truncating and saturating, and NaN becomes 0.
void convertElements(DType from, const void *source, DType to,
                     void *destination, int64_t count);
Tensor convert(const Tensor &tensor, DType to);

} // namespace amp::rt
