// Facts about views that the verifier and both back ends share.
#pragma once

#include "amp/Runtime/Plan.h"

namespace amp::rt {

/// A [batch, rows, columns] view as BLAS describes it. The stride of a
/// dimension of 1 means nothing, and is replaced by one that libraries accept.
struct MatrixLayout {
  bool columnMajor = false;
  /// Elements from one row to the next, or one column if `columnMajor`.
  int64_t leading = 0;
  int64_t batchStride = 0;
};

/// Nothing if neither the rows nor the columns are contiguous and apart.
std::optional<MatrixLayout> findMatrixLayout(const View &view);
/// The same for a view of a verified plan.
MatrixLayout matrixLayout(const View &view);

/// Packed strides for dims [N, C, ...] with C innermost.
Dims channelsLastStrides(const Dims &dims);

/// Elements from a view's first to its last, or nothing if that overflows.
std::optional<int64_t> elementSpan(const View &view);

/// Whether two indices may name one element.
bool overlapsItself(const View &view);

/// Whether two views, both inside their buffers, may share a byte. Column
/// ranges of one wider matrix interleave, and are told apart.
bool mayOverlap(const View &a, const View &b);

inline int64_t byteOffset(const View &view) {
  return view.offset * byteWidth(view.type);
}

/// The largest power of two, at most kBufferAlignment, that divides `bytes`.
inline int64_t alignmentOf(int64_t bytes) {
  bytes |= kBufferAlignment;
  return bytes & -bytes;
}

inline int64_t alignUp(int64_t bytes) {
  return (bytes + kBufferAlignment - 1) / kBufferAlignment * kBufferAlignment;
}

} // namespace amp::rt
