// Ops that fold many elements into each result: products, convolutions, pools
// and resizing. Each works in its sum type, and rounds once.
#include "Execute/Call.h"
#include "amp/Dialect/Geometry.h"
#include "amp/Runtime/Contractions.h"

#include <cmath>

using namespace mlir;

namespace amp::exec {

/// The first matrix of a batch, if the runtime can follow its strides.
static std::optional<rt::Matrix> findMatrix(const Array &array) {
  int64_t rows = array.dims[array.rank() - 2], columns = array.dims.back();
  int64_t down = array.strides[array.rank() - 2], across = array.strides.back();
  if ((columns == 1 || across == 1) && (rows == 1 || down >= columns))
    return rt::Matrix{
        array.data, array.type, rows, columns, rows == 1 ? columns : down, 1};
  if ((rows == 1 || down == 1) && across >= rows)
    return rt::Matrix{array.data, array.type, rows, columns, 1, across};
  return std::nullopt;
}

static void multiplyBatch(const Array &lhs, const Array &rhs, std::byte *&out) {
  if (lhs.rank() > 2) {
    for (int64_t i = 0; i < lhs.dims[0]; ++i)
      multiplyBatch(pickSlice(lhs, 0, i), pickSlice(rhs, 0, i), out);
    return;
  }
  std::optional<rt::Matrix> left = findMatrix(lhs), right = findMatrix(rhs);
  if (!left || !right)
    return multiplyBatch(left ? lhs : pack(lhs), right ? rhs : pack(rhs), out);
  check(rt::multiply(*left, *right, out, right->columns));
  out += left->rows * right->columns * lhs.width();
}

static Array multiplyArrays(Array lhs, Array rhs, const Dims &shape) {
  rt::Tensor result = allocate(rt::getSumType(lhs.type), shape);
  if (result.data.empty() || lhs.count() == 0)
    return result;
  lhs = convert(lhs, result.type);
  if (rhs.rank() == 1)
    rhs = insertAxis(rhs, 1);
  // A batch that shares its right operand is one taller product.
  if (lhs.rank() == 1 || rhs.rank() == 2)
    lhs = reshape(lhs, {lhs.count() / lhs.dims.back(), lhs.dims.back()});
  Dims batch = broadcastDims(ArrayRef(lhs.dims).drop_back(2),
                             ArrayRef(rhs.dims).drop_back(2));
  auto spread = [&](const Array &operand) {
    Dims dims = batch;
    llvm::append_range(dims, ArrayRef(operand.dims).take_back(2));
    return broadcast(operand, dims);
  };
  std::byte *out = result.data.data();
  multiplyBatch(spread(lhs), spread(rhs), out);
  return result;
}

static Array evaluateGemm(const Call &call, const Dims &shape) {
  auto operand = [&](size_t index, StringRef flag) {
    return call.getInt(flag) ? transpose(call[index], {1, 0}) : call[index];
  };
  Array sum = multiplyArrays(operand(0, "transA"), operand(1, "transB"), shape);
  double alpha = call.getReal("alpha", 1), beta = call.getReal("beta", 1);
  // Integers that need no scaling stay exact.
  DType type = rt::isFloat(sum.type) || (alpha == 1 && beta == 1) ? sum.type
                                                                  : DType::F64;
  auto scale = [&](const Array &x, double factor) {
    return factor == 1
               ? convert(x, type)
               : call.kernels.map("amp.mul",
                                  {convert(x, type), makeScalar(factor, type)});
  };
  if (!call.has(2) || beta == 0)
    return scale(sum, alpha);
  return call.kernels.map("amp.add", {scale(sum, alpha), scale(call[2], beta)});
}

static SmallVector<WindowAxis> resolveAxes(const Call &call,
                                           ArrayRef<int64_t> kernel) {
  auto window = getWindow(call.op, kernel).value_or(SmallVector<WindowAxis>());
  for (auto [axis, size] : llvm::zip(window, llvm::drop_begin(call[0].dims, 2)))
    axis = axis.resolve(size);
  return window;
}

static Array evaluateConv(const Call &call, const Dims &shape) {
  DType type = rt::getSumType(call[0].type);
  Array input = pack(convert(call[0], type));
  Array filter = pack(convert(call[1], type));
  rt::Tensor sums = allocate(type, shape);
  rt::Convolution convolution{
      type,       input.data,  filter.data, sums.data.data(),
      input.dims, filter.dims, shape};
  for (const WindowAxis &axis :
       resolveAxes(call, ArrayRef(filter.dims).drop_front(2))) {
    convolution.strides.push_back(axis.stride);
    convolution.dilations.push_back(axis.dilation);
    convolution.padsBefore.push_back(axis.padBefore);
  }
  if (!sums.data.empty() && filter.count() > 0)
    check(rt::convolve(convolution));
  if (!call.has(2))
    return sums;
  Dims channels(shape.size() - 1, 1);
  channels[0] = shape[1];
  return call.kernels.map(
      "amp.add",
      {Array(std::move(sums)), reshape(convert(call[2], type), channels)});
}

/// Reduces each window of `input`, whose padding is `fill`. With ceil_mode a
/// window may pass the padding too, and finds `beyond` there.
static Array reduceWindows(const Call &call, const char *reduction, Array input,
                           const Dims &shape, double fill, double beyond) {
  auto window = resolveAxes(call, call.getInts("kernel_shape"));
  for (auto [i, axis] : llvm::enumerate(window))
    input = padAxis(input, static_cast<int64_t>(i) + 2, axis.padBefore,
                    axis.padAfter, makeScalar(fill, input.type));
  // Only now, since a corner that is beyond on one axis is no padding on
  // another.
  for (auto [i, axis] : llvm::enumerate(window)) {
    auto at = static_cast<int64_t>(i) + 2;
    int64_t reach = (shape[at] - 1) * axis.stride + axis.getSpan();
    input = padAxis(input, at, 0, std::max<int64_t>(reach - input.dims[at], 0),
                    makeScalar(beyond, input.type));
  }
  // Each axis of the window becomes an axis of a view, whose rows overlap.
  Dims taps;
  for (auto [i, axis] : llvm::enumerate(window)) {
    taps.push_back(input.rank());
    input.dims.push_back(axis.kernel);
    input.strides.push_back(input.strides[i + 2] * axis.dilation);
    input.dims[i + 2] = shape[i + 2];
    input.strides[i + 2] *= axis.stride;
  }
  return call.kernels.mapRows(reduction, {input}, taps, input.type);
}

static Array evaluateAveragePool(const Call &call, const Dims &shape) {
  DType type =
      rt::isFloat(call[0].type) ? rt::getSumType(call[0].type) : DType::F64;
  Dims plane = call[0].dims;
  plane[0] = plane[1] = 1;
  Array sums = reduceWindows(call, "amp.reduce_sum", convert(call[0], type),
                             shape, 0, 0);
  Array counts = reduceWindows(call, "amp.reduce_sum",
                               broadcast(makeScalar(1, type), plane), shape,
                               call.getInt("count_include_pad") ? 1 : 0, 0);
  return call.kernels.map("amp.div", {sums, counts});
}

static Array resizeAxis(const Call &call, const Array &input, int64_t axis,
                        const codegen::ResizeTable &table) {
  if (table.taps == 1)
    return gather(input, axis, table.positions);
  auto ofTap = [&](const Array &entries, int64_t tap) {
    return slice(entries, 0, tap, entries.count() / table.taps, table.taps);
  };
  Array positions = makeInts(table.positions);
  Array weights = makeReals(table.weights, input.type), sum;
  while (weights.rank() < input.rank() - axis)
    weights = insertAxis(weights, 1);
  for (int64_t tap = 0; tap < table.taps; ++tap) {
    Array term = call.kernels.map(
        "amp.mul", {gather(input, axis, readInts(ofTap(positions, tap))),
                    ofTap(weights, tap)});
    sum = tap == 0 ? term : call.kernels.map("amp.add", {sum, term});
  }
  return sum;
}

static Array evaluateResize(const Call &call, const Dims &shape) {
  Array result = call[0];
  if (result.count() == 0 || rt::elementCount(shape) == 0)
    return allocate(result.type, shape);
  bool interpolates = call.getString("mode", "nearest") != "nearest";
  if (interpolates && result.type != DType::F64)
    result = convert(result, DType::F32);
  auto scales = call.has(2) ? readReals(call[2]) : std::vector<double>();
  // The innermost axis is the slowest to gather along, so it goes first, before
  // the others have grown.
  for (int64_t axis = result.rank(); axis-- > 0;) {
    int64_t from = result.dims[axis], to = shape[axis];
    double scale = std::ssize(scales) == result.rank()
                       ? scales[axis]
                       : static_cast<double>(to) / static_cast<double>(from);
    if (from != to || scale != 1)
      result = resizeAxis(call, result, axis,
                          codegen::makeResizeTable(call.op, {from, to, scale}));
  }
  if (interpolates && !rt::isFloat(call[0].type))
    return call.kernels.map("amp.round", {result});
  return result;
}

std::optional<Array> evaluateWindow(const Call &call, const Dims &shape) {
  Operation *op = call.op;
  Array result;
  if (isa<MatmulOp>(op))
    result = multiplyArrays(call[0], call[1], shape);
  else if (isa<GemmOp>(op))
    result = evaluateGemm(call, shape);
  else if (isa<ConvOp>(op))
    result = evaluateConv(call, shape);
  else if (isa<MaxPoolOp>(op))
    result = reduceWindows(call, "amp.reduce_max", call[0], shape, -HUGE_VAL,
                           -HUGE_VAL);
  else if (isa<AveragePoolOp>(op))
    result = evaluateAveragePool(call, shape);
  else if (isa<ResizeOp>(op))
    result = evaluateResize(call, shape);
  else
    return std::nullopt;
  return convert(result, call.getResultType());
}

} // namespace amp::exec
