#include "amp/Runtime/Tensor.h"

#include <array>

namespace amp::rt {
namespace {

struct TypeInfo {
  std::string_view name;
  int64_t width;
};

/// In the order of DType.
constexpr std::array<TypeInfo, 13> kTypes = {{{"bool", 1},
                                              {"i8", 1},
                                              {"u8", 1},
                                              {"i16", 2},
                                              {"u16", 2},
                                              {"i32", 4},
                                              {"u32", 4},
                                              {"i64", 8},
                                              {"u64", 8},
                                              {"f16", 2},
                                              {"bf16", 2},
                                              {"f32", 4},
                                              {"f64", 8}}};

} // namespace

int64_t byteWidth(DType type) {
  return kTypes[static_cast<size_t>(type)].width;
}

bool isFloat(DType type) { return type >= DType::F16; }

std::string_view toString(DType type) {
  return kTypes[static_cast<size_t>(type)].name;
}

std::optional<DType> parseDType(std::string_view name) {
  for (size_t i = 0; i < kTypes.size(); ++i)
    if (kTypes[i].name == name)
      return static_cast<DType>(i);
  return std::nullopt;
}

int64_t elementCount(std::span<const int64_t> dims) {
  // Unsigned, so that huge dimensions before a zero wrap rather than overflow.
  uint64_t count = 1;
  for (int64_t dim : dims)
    count *= static_cast<uint64_t>(dim);
  return static_cast<int64_t>(count);
}

std::optional<int64_t> checkedByteSize(DType type,
                                       std::span<const int64_t> dims) {
  int64_t size = byteWidth(type);
  bool empty = false, overflows = false;
  for (int64_t dim : dims) {
    if (dim < 0)
      return std::nullopt;
    empty |= dim == 0;
    overflows |= __builtin_mul_overflow(size, dim, &size);
  }
  if (overflows && !empty)
    return std::nullopt;
  return size;
}

std::string toString(std::span<const int64_t> dims) {
  if (dims.empty())
    return "scalar";
  std::string text;
  for (int64_t dim : dims)
    text += (text.empty() ? "" : "x") + std::to_string(dim);
  return text;
}

Tensor convert(const Tensor &tensor, DType to) {
  int64_t count = elementCount(tensor.dims);
  Tensor result{to, tensor.dims, std::vector<std::byte>(count * byteWidth(to))};
  convertElements(tensor.type, tensor.data.data(), to, result.data.data(),
                  count);
  return result;
}

} // namespace amp::rt
