#include "amp/Dialect/Geometry.h"

#include "amp/Dialect/Parameters.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace amp;

std::optional<int64_t> amp::normalizeAxis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank)
    return std::nullopt;
  return axis < 0 ? axis + rank : axis;
}

WindowAxis WindowAxis::resolve(int64_t inputSize) const {
  if (same == Same::No)
    return *this;
  int64_t outputSize = llvm::divideCeilSigned(inputSize, stride);
  int64_t total =
      std::max<int64_t>(0, (outputSize - 1) * stride + getSpan() - inputSize);
  WindowAxis axis = *this;
  axis.padBefore = same == Same::Upper ? total / 2 : total - total / 2;
  axis.padAfter = total - axis.padBefore;
  axis.same = Same::No;
  axis.ceilMode = false;
  return axis;
}

int64_t WindowAxis::getOutputSize(int64_t inputSize) const {
  if (same != Same::No)
    return llvm::divideCeilSigned(inputSize, stride);
  int64_t room = inputSize + padBefore + padAfter - getSpan();
  if (!ceilMode)
    return llvm::divideFloorSigned(room, stride) + 1;
  // A last window that would start in the padding is dropped.
  int64_t size = llvm::divideCeilSigned(room, stride) + 1;
  return (size - 1) * stride >= inputSize + padBefore ? size - 1 : size;
}

std::optional<SmallVector<WindowAxis>>
amp::getWindow(Operation *op, ArrayRef<int64_t> kernel) {
  // Keeps every product of two window numbers within 64 bits.
  static constexpr int64_t kLimit = int64_t{1} << 31;
  size_t rank = kernel.size();
  Parameters parameters(op);
  bool valid = llvm::all_of(
      kernel, [](int64_t size) { return size >= 1 && size < kLimit; });
  auto read = [&](StringRef name, size_t count, int64_t least) {
    SmallVector<int64_t> values(count, least);
    auto given = parameters.get<DenseI64ArrayAttr>(name);
    if (given && !given.empty())
      values.assign(given.asArrayRef().begin(), given.asArrayRef().end());
    valid &= values.size() == count && llvm::all_of(values, [&](int64_t value) {
               return value >= least && value < kLimit;
             });
    return values;
  };
  SmallVector<int64_t> strides = read("strides", rank, 1);
  SmallVector<int64_t> dilations = read("dilations", rank, 1);
  SmallVector<int64_t> pads = read("pads", 2 * rank, 0);
  auto autoPad = parameters.get<StringAttr>("auto_pad");
  StringRef mode = autoPad && !autoPad.empty() ? autoPad.getValue() : "NOTSET";
  if (!valid || !llvm::is_contained(
                    {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}, mode))
    return std::nullopt;

  auto ceilMode = parameters.get<IntegerAttr>("ceil_mode");
  SmallVector<WindowAxis> window;
  for (size_t i = 0; i < rank; ++i) {
    WindowAxis axis{kernel[i], strides[i], dilations[i]};
    axis.ceilMode = ceilMode && ceilMode.getInt() != 0;
    if (mode == "NOTSET") {
      axis.padBefore = pads[i];
      axis.padAfter = pads[i + rank];
    } else if (mode != "VALID") {
      axis.same = mode == "SAME_UPPER" ? WindowAxis::Same::Upper
                                       : WindowAxis::Same::Lower;
    }
    window.push_back(axis);
  }
  return window;
}

SliceRange amp::resolveSlice(int64_t size, int64_t start, int64_t end,
                             int64_t step) {
  if (size == 0)
    return {};
  // A step beyond the size takes one element, however large it is.
  step = std::clamp(step, -size, size);
  start = std::clamp<int64_t>(start < 0 ? start + size : start, 0,
                              step > 0 ? size : size - 1);
  end = std::clamp<int64_t>(end < 0 ? end + size : end, step > 0 ? 0 : -1,
                            step > 0 ? size : size - 1);
  return {start, step,
          std::max<int64_t>(0, llvm::divideCeilSigned(end - start, step))};
}
