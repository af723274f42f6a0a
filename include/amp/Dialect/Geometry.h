// The index arithmetic that shape rules and lowerings must agree on.
#pragma once

#include "mlir/IR/Operation.h"

namespace amp {

/// An axis in [-rank, rank) as one in [0, rank), or nothing if it is outside.
std::optional<int64_t> normalizeAxis(int64_t axis, int64_t rank);

/// One spatial axis of a convolution or pool.
struct WindowAxis {
  int64_t kernel = 1, stride = 1, dilation = 1, padBefore = 0, padAfter = 0;
  bool ceilMode = false;
  /// The padding depends on the input's size; `resolve` sets it.
  enum class Same : uint8_t { No, Upper, Lower } same = Same::No;

  int64_t getSpan() const { return (kernel - 1) * dilation + 1; }
  /// The axis with explicit padding for an input of this size.
  WindowAxis resolve(int64_t inputSize) const;
  /// At most 0 if the window does not fit.
  int64_t getOutputSize(int64_t inputSize) const;
};

/// The window of an `amp.conv` or a pool, with defaults filled in, for the
/// given kernel sizes. Nothing if its attributes are malformed.
std::optional<llvm::SmallVector<WindowAxis>>
getWindow(mlir::Operation *op, llvm::ArrayRef<int64_t> kernel);

/// The elements start, start + step, ... that `amp.slice` takes along an axis.
struct SliceRange {
  int64_t start = 0, step = 1, count = 0;
};
/// Wraps and clamps the bounds. `step` is not 0.
SliceRange resolveSlice(int64_t size, int64_t start, int64_t end, int64_t step);

} // namespace amp
