// Strided arrays in device memory, as cuBLASLt and cuDNN see their operands.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace amp::cudadouble {

enum class Element : uint8_t { F16, BF16, F32, F64 };

size_t sizeOf(Element type);
const char *nameOf(Element type);

using Dims = std::vector<int64_t>;

int64_t product(const Dims &dims);
/// As in "2x3x4".
std::string toString(const Dims &dims);

struct Array {
  std::string name;
  CUdeviceptr address = 0;
  Element type = Element::F32;
  /// Dims are positive. Strides count elements and are not negative.
  Dims dims, strides;

  /// The bytes from the first element to the end of the last.
  size_t extent() const;
  /// Refuses an array that leaves its allocation.
  void requireInBounds() const;
  /// Whether two indices reach one element.
  bool overlapsItself() const;
  /// Whether the arrays share a byte. Interleaved views do not.
  bool overlaps(const Array &other) const;

  /// The elements in row-major order of `dims`. T is float or double.
  template <typename T>
  std::vector<T> read() const;
  /// The inverse of read, rounding to nearest even.
  template <typename T>
  void write(std::span<const T> values) const;
};

/// Scratch memory that a library call is given.
struct Workspace {
  CUdeviceptr address = 0;
  size_t size = 0;

  /// Refuses a misaligned or short workspace, or one that holds an operand.
  void requireValid(std::span<const Array> operands) const;
  /// Overwrites it, as the library may.
  void scribble() const;
};

} // namespace amp::cudadouble
