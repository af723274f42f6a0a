#include "Core/Array.h"

#include "Core/Calls.h"
#include "Core/Memory.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace amp::cudadouble {
namespace {

struct BFloat {
  explicit BFloat(double wide) {
    auto value = std::bit_cast<uint32_t>(static_cast<float>(wide));
    bits = std::isnan(wide) ? 0x7FFF
                            : (value + 0x7FFF + ((value >> 16) & 1)) >> 16;
  }
  explicit operator float() const {
    return std::bit_cast<float>(uint32_t{bits} << 16);
  }
  uint16_t bits;
};

/// Converts through a table, since widening in software is slow.
struct Half {
  explicit Half(double wide)
      : bits(std::bit_cast<uint16_t>(static_cast<_Float16>(wide))) {}
  explicit operator float() const { return kWidened[bits]; }
  uint16_t bits;

  static inline const float *const kWidened = []() noexcept {
    static float table[1 << 16];
    for (int bits = 0; bits < 1 << 16; ++bits)
      table[bits] = std::bit_cast<_Float16>(static_cast<uint16_t>(bits));
    return table;
  }();
};

/// Calls `visit` with each element's offset, in row-major order.
template <typename Visit>
void forEachOffset(const Array &array, const Visit &visit, size_t axis = 0,
                   int64_t base = 0) {
  int64_t size = array.dims[axis], stride = array.strides[axis];
  if (axis + 1 == array.dims.size()) {
    for (int64_t i = 0; i < size; ++i)
      visit(base + i * stride);
    return;
  }
  for (int64_t i = 0; i < size; ++i)
    forEachOffset(array, visit, axis + 1, base + i * stride);
}

/// Calls `use` with a typed pointer to the array's first element.
template <typename Use>
void withElements(const Array &array, const Use &use) {
  void *bytes = deviceBytes(array.address, array.extent(), array.name.c_str());
  switch (array.type) {
  case Element::F16:
    return use(static_cast<Half *>(bytes));
  case Element::BF16:
    return use(static_cast<BFloat *>(bytes));
  case Element::F32:
    return use(static_cast<float *>(bytes));
  case Element::F64:
    return use(static_cast<double *>(bytes));
  }
}

} // namespace

size_t sizeOf(Element type) {
  return type == Element::F64 ? 8 : type == Element::F32 ? 4 : 2;
}

const char *nameOf(Element type) {
  constexpr const char *kNames[] = {"f16", "bf16", "f32", "f64"};
  return kNames[static_cast<int>(type)];
}

int64_t product(const Dims &dims) {
  int64_t count = 1;
  for (int64_t dim : dims)
    count *= dim;
  return count;
}

std::string toString(const Dims &dims) {
  std::string text;
  for (int64_t dim : dims)
    text += concat(text.empty() ? "" : "x", dim);
  return text;
}

size_t Array::extent() const {
  int64_t last = 0;
  for (size_t i = 0; i < dims.size(); ++i)
    last += (dims[i] - 1) * strides[i];
  return (last + 1) * sizeOf(type);
}

void Array::requireInBounds() const {
  deviceBytes(address, extent(), name.c_str());
}

bool Array::overlapsItself() const {
  std::vector<bool> seen(extent() / sizeOf(type));
  bool repeated = false;
  forEachOffset(*this, [&](int64_t offset) {
    repeated |= seen[offset];
    seen[offset] = true;
  });
  return repeated;
}

bool Array::overlaps(const Array &other) const {
  CUdeviceptr begin = std::max(address, other.address);
  CUdeviceptr end =
      std::min(address + extent(), other.address + other.extent());
  if (begin >= end)
    return false;
  auto forEachByte = [&](const Array &array, const auto &visit) {
    size_t size = sizeOf(array.type);
    forEachOffset(array, [&](int64_t offset) {
      CUdeviceptr first = array.address + offset * size;
      for (CUdeviceptr byte = std::max(first, begin);
           byte < std::min(first + size, end); ++byte)
        visit(byte - begin);
    });
  };
  std::vector<bool> mine(end - begin);
  forEachByte(*this, [&](size_t byte) { mine[byte] = true; });
  bool shared = false;
  forEachByte(other, [&](size_t byte) { shared |= mine[byte]; });
  return shared;
}

template <typename T>
std::vector<T> Array::read() const {
  std::vector<T> values(product(dims));
  withElements(*this, [&]<typename Stored>(const Stored *elements) {
    using Wide = std::conditional_t<sizeof(Stored) == 8, double, float>;
    T *next = values.data();
    forEachOffset(*this, [&](int64_t offset) {
      *next++ = static_cast<T>(static_cast<Wide>(elements[offset]));
    });
  });
  return values;
}

template <typename T>
void Array::write(std::span<const T> values) const {
  withElements(*this, [&]<typename Stored>(Stored *elements) {
    const T *next = values.data();
    forEachOffset(*this, [&](int64_t offset) {
      elements[offset] = static_cast<Stored>(*next++);
    });
  });
}

template std::vector<float> Array::read() const;
template std::vector<double> Array::read() const;
template void Array::write(std::span<const float>) const;
template void Array::write(std::span<const double>) const;

void Workspace::requireValid(std::span<const Array> operands) const {
  if (size == 0)
    return;
  require(address % 256 == 0, CUDA_ERROR_INVALID_VALUE,
          "the workspace is not aligned to 256 bytes");
  deviceBytes(address, size, "the workspace");
  for (const Array &operand : operands)
    require(operand.address >= address + size ||
                address >= operand.address + operand.extent(),
            CUDA_ERROR_INVALID_VALUE, "the workspace overlaps ", operand.name);
}

void Workspace::scribble() const {
  if (size != 0)
    std::memset(deviceBytes(address, size, "the workspace"), kPoison, size);
}

} // namespace amp::cudadouble
