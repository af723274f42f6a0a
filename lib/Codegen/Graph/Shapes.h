// Static shapes, and the orders in which their elements can lie in memory.
#pragma once

#include "amp/Codegen/SpanKernel.h"
#include "amp/Dialect/Ops.h"

namespace amp::codegen {

using llvm::ArrayRef;
using llvm::SmallVector;
using mlir::Operation;
using mlir::Type;
using mlir::Value;

using Shape = ArrayRef<int64_t>;

inline Shape getShape(Value value) {
  return mlir::cast<mlir::RankedTensorType>(value.getType()).getShape();
}
inline int64_t getRank(Value value) { return std::ssize(getShape(value)); }
int64_t getCount(Shape shape);
inline bool isEmpty(Value value) {
  return llvm::is_contained(getShape(value), 0);
}
/// An axis of `value` that the shape rules have checked, counted from the left.
inline int64_t wrapAxis(int64_t axis, Value value) {
  return axis < 0 ? axis + getRank(value) : axis;
}
rt::Dims pick(Shape shape, ArrayRef<int64_t> axes);

/// The widest load that a CUDA thread has, and the alignment that the
/// libraries' fast kernels need.
inline constexpr int64_t kVectorBytes = 16;

enum class Layout : uint8_t { RowMajor, ChannelsLast };

/// The axes from the outermost in memory to the innermost.
rt::Dims getAxisOrder(Layout layout, int64_t rank);
rt::Dims getPackedStrides(Layout layout, Shape shape);
bool isPacked(const rt::View &view, Layout layout);
/// The view with strides of 0 where it repeats to fill `shape`.
rt::View broadcast(rt::View view, Shape shape);
/// The elements from a view's first to its last, inclusive.
int64_t getSpan(const rt::View &view);

} // namespace amp::codegen
