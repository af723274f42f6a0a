// A tensor's elements as a vector of a wider type, and back.
#pragma once

#include "amp/Runtime/Tensor.h"

namespace amp::rt {

template <typename T>
constexpr DType getWideType() {
  if constexpr (std::is_floating_point_v<T>)
    return DType::F64;
  return std::is_signed_v<T> ? DType::I64 : DType::U64;
}

/// T is double, int64_t or uint64_t.
template <typename T>
std::vector<T> readElements(const Tensor &tensor) {
  std::vector<T> values(elementCount(tensor.dims));
  convertElements(tensor.type, tensor.data.data(), getWideType<T>(),
                  values.data(), std::ssize(values));
  return values;
}

template <typename T>
Tensor makeTensor(DType type, Dims dims, const std::vector<T> &values) {
  Tensor tensor{type, std::move(dims),
                std::vector<std::byte>(values.size() * byteWidth(type))};
  convertElements(getWideType<T>(), values.data(), type, tensor.data.data(),
                  std::ssize(values));
  return tensor;
}

/// Calls `visit` with the elements in a type that holds them exactly.
template <typename Visitor>
auto visitElements(const Tensor &tensor, Visitor visit) {
  if (isFloat(tensor.type))
    return visit(readElements<double>(tensor));
  if (tensor.type == DType::U64)
    return visit(readElements<uint64_t>(tensor));
  return visit(readElements<int64_t>(tensor));
}

} // namespace amp::rt
