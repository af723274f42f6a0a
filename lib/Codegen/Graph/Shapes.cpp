#include "Graph/Shapes.h"

#include "amp/Support/Strides.h"

#include <numeric>

namespace amp::codegen {

int64_t getCount(Shape shape) { return rt::elementCount(shape); }

rt::Dims pick(Shape shape, ArrayRef<int64_t> axes) {
  rt::Dims picked;
  for (int64_t axis : axes)
    picked.push_back(shape[axis]);
  return picked;
}

rt::DType toDType(Type element) {
  using enum rt::DType;
  if (element.isF16())
    return F16;
  if (element.isBF16())
    return BF16;
  if (element.isFloat())
    return element.isF32() ? F32 : F64;
  bool isUnsigned = element.isUnsignedInteger();
  switch (element.getIntOrFloatBitWidth()) {
  case 1:
    return Bool;
  case 8:
    return isUnsigned ? U8 : I8;
  case 16:
    return isUnsigned ? U16 : I16;
  case 32:
    return isUnsigned ? U32 : I32;
  default:
    return isUnsigned ? U64 : I64;
  }
}

Type toElementType(rt::DType type, mlir::MLIRContext *context) {
  using enum rt::DType;
  mlir::Builder b(context);
  if (type == F16 || type == BF16)
    return type == F16 ? b.getF16Type() : b.getBF16Type();
  if (rt::isFloat(type))
    return type == F32 ? b.getF32Type() : b.getF64Type();
  unsigned bits = type == Bool ? 1 : 8 * rt::byteWidth(type);
  return llvm::is_contained({U8, U16, U32, U64}, type)
             ? b.getIntegerType(bits, /*isSigned=*/false)
             : b.getIntegerType(bits);
}

rt::Dims getAxisOrder(Layout layout, int64_t rank) {
  rt::Dims order(rank);
  std::iota(order.begin(), order.end(), 0);
  if (layout == Layout::ChannelsLast && rank > 2)
    std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

rt::Dims getPackedStrides(Layout layout, Shape shape) {
  rt::Dims strides(shape.size(), 1);
  if (getCount(shape) == 0)
    return strides;
  rt::Dims order = getAxisOrder(layout, std::ssize(shape));
  int64_t stride = 1;
  for (int64_t axis : llvm::reverse(order)) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

bool isPacked(const rt::View &view, Layout layout) {
  if (getCount(view.dims) == 0)
    return true;
  rt::Dims packed = getPackedStrides(layout, view.dims);
  for (auto [size, actual, wanted] : llvm::zip(view.dims, view.strides, packed))
    if (size != 1 && actual != wanted)
      return false;
  return true;
}

rt::View broadcast(rt::View view, Shape shape) {
  view.strides = broadcastStrides(view.dims, view.strides, shape.size());
  view.dims = shape;
  return view;
}

int64_t getSpan(const rt::View &view) {
  if (getCount(view.dims) == 0)
    return 0;
  int64_t span = 1;
  for (auto [size, stride] : llvm::zip(view.dims, view.strides))
    span += (size - 1) * stride;
  return span;
}

} // namespace amp::codegen
