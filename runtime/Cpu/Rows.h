// Strided arrays as rows of contiguous elements, to pack, widen and round.
#pragma once

#include "amp/Runtime/Tensor.h"

namespace amp::rt::cpu {

/// `batch` times `count` rows of `length` elements. Strides count elements.
struct Rows {
  DType type = DType::F32;
  int64_t batch = 1, count = 1, length = 0;
  int64_t batchStride = 0, rowStride = 0;

  /// The same rows with no gaps, in another type.
  Rows packed(DType to) const {
    return {to, batch, count, length, count * length, length};
  }
  bool isPacked() const {
    return (count == 1 || rowStride == length) &&
           (batch == 1 || batchStride == count * length);
  }
  int64_t packedBytes() const {
    return batch * count * length * byteWidth(type);
  }

  bool operator==(const Rows &) const = default;
};

/// Copies between rows of one shape, converting the elements, on all threads.
void copyRows(const Rows &from, const std::byte *source, const Rows &to,
              std::byte *destination);

} // namespace amp::rt::cpu
