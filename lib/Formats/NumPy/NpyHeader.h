// The Python dictionary literal at the start of a .npy file.
#pragma once

#include "amp/Runtime/Status.h"
#include "amp/Runtime/Tensor.h"

namespace amp::numpy {

struct Header {
  rt::DType type = rt::DType::F32;
  bool bigEndian = false;
  bool fortranOrder = false;
  rt::Dims dims;
  /// Why no tensor can hold its elements, or empty if one can.
  std::string refusal;
};

rt::Expected<Header> parseHeader(std::string_view text);

/// The dictionary for a little-endian, row-major array of any type but bf16.
std::string printHeader(rt::DType type, const rt::Dims &dims);

} // namespace amp::numpy
