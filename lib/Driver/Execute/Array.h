// Strided views of host memory, and the data movement that is done on them.
#pragma once

#include "Execute/Interpreter.h"
#include "amp/Runtime/Status.h"
#include "llvm/Support/FormatVariadic.h"

#include <stdexcept>

namespace amp::exec {

using llvm::ArrayRef;
using rt::Dims;
using rt::DType;

/// Abandons the op that is running. The interpreter catches this, as it must
/// the allocator's exceptions, and reports it under the op's name.
template <typename... Args>
[[noreturn]] void fail(const char *format, const Args &...args) {
  throw std::runtime_error(llvm::formatv(format, args...).str());
}
inline void check(const rt::Status &status) {
  if (!status.ok())
    fail("{0}", status.message());
}
/// Counts a negative axis from the end, and fails for one that is outside.
int64_t checkAxis(int64_t axis, int64_t rank);

/// Never changes once it is filled, so copies and views share their elements.
struct Array {
  DType type = DType::F32;
  /// Strides count elements, and may be zero or negative.
  Dims dims, strides;
  const std::byte *data = nullptr;
  /// Holds the elements, unless they are a weight's, which the context holds.
  TensorRef owner;

  Array() = default;
  Array(TensorRef tensor);
  Array(rt::Tensor tensor)
      : Array(std::make_shared<const rt::Tensor>(std::move(tensor))) {}
  explicit Array(mlir::ElementsAttr elements);

  int64_t rank() const { return std::ssize(dims); }
  int64_t count() const { return rt::elementCount(dims); }
  int64_t width() const { return rt::byteWidth(type); }
  bool isPacked() const;
};

/// The bytes of a packed array. Fails if they could not fit in memory.
int64_t checkSize(DType type, const Dims &dims);
/// Zeros, after that check.
rt::Tensor allocate(DType type, Dims dims);
Array makeInts(ArrayRef<int64_t> values);
Array makeReals(ArrayRef<double> values, DType type);
Array makeScalar(double value, DType type);
Dims readInts(const Array &array);
std::vector<double> readReals(const Array &array);
/// The element of an array that must have exactly one.
int64_t readInt(const Array &array, llvm::StringRef what);

/// These copy only where they must.
TensorRef toTensor(const Array &array);
Array pack(const Array &array);
Array convert(const Array &array, DType type);
Array reshape(const Array &array, Dims dims);

/// These are views.
Array broadcast(Array array, ArrayRef<int64_t> dims);
Array transpose(const Array &array, ArrayRef<int64_t> order);
Array slice(Array array, int64_t axis, int64_t start, int64_t count,
            int64_t step = 1);
Array insertAxis(Array array, int64_t axis);
Array moveAxis(Array array, int64_t from, int64_t to);
/// The slice at `position`, without the axis.
Array pickSlice(const Array &array, int64_t axis, int64_t position);

/// NumPy's broadcasting. Fails where it is impossible.
Dims broadcastDims(ArrayRef<int64_t> a, ArrayRef<int64_t> b);
/// Fails unless the parts, of which there are some, differ on `axis` alone.
Array concatenate(ArrayRef<Array> parts, int64_t axis);
/// Counts negative positions from the end, and fails for any that is outside.
Array gather(const Array &array, int64_t axis, ArrayRef<int64_t> positions);
int64_t checkPosition(int64_t position, int64_t size);

/// Reads runs of an array's elements, in row-major order.
class Reader {
public:
  explicit Reader(const Array &array);

  void copy(int64_t first, int64_t count, std::byte *to) const;
  /// The run where it lies if it is packed, and otherwise in `buffer`.
  const std::byte *read(int64_t first, int64_t count, std::byte *buffer) const;
  bool isPacked() const { return axes.size() == 1 && axes[0].stride == 1; }

private:
  struct Axis {
    int64_t size, stride;
  };
  template <typename T>
  void copyAs(int64_t first, int64_t count, std::byte *to) const;
  int64_t locate(int64_t position) const;

  const std::byte *data;
  int64_t width;
  /// Innermost first, with neighbours merged where one stride serves both.
  llvm::SmallVector<Axis, 6> axes;
};

} // namespace amp::exec
