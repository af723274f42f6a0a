// Pools that no typed op covers, and the inverse of one.
#include "Expander.h"
#include "amp/Dialect/Geometry.h"
#include "amp/Dialect/Names.h"

using namespace mlir;

namespace amp::expansion {

Values expandLpPool(Expander &e) {
  if (e.rank(0) < 3)
    return e.fail("it needs a batch, channels and an axis to pool");
  auto order = static_cast<double>(e.getInt("p", 2));
  Value x = e.wide(0);
  x = e.make("pow", {e.make("abs", x), e.number(order, x)});
  NamedAttrList window = e.keepAttributes(ConvOp::getOperationName());
  Sizes kernel = e.getInts("kernel_shape", e.shape(0).drop_front(2));
  // A window's sum is a convolution with ones, channel by channel.
  int64_t channels = e.shape(0)[1];
  window.set("group", e.b.getI64IntegerAttr(channels));
  Value ones =
      e.make("expand", {e.number(1, x), e.ints(join({channels, 1, kernel}))});
  return {e.make("pow",
                 {e.make("conv", {x, ones}, window), e.number(1 / order, x)})};
}

/// A window's index is that of its first element that equals its maximum.
Values expandMaxPool(Expander &e) {
  NamedAttrList attributes = e.keepAttributes(MaxPoolOp::getOperationName());
  Value x = e.operand(0), best = e.make("max_pool", x, attributes);
  Sizes kernel = e.getInts("kernel_shape");
  auto window = getWindow(best.getDefiningOp(), kernel);
  ArrayRef<int64_t> shape = e.shape(0);
  if (!window || shape.size() != kernel.size() + 2)
    return e.fail("it has a malformed kernel, strides, dilations or padding");

  // Indices count from 1 here, so that the padding's zeros are no index.
  int64_t rank = e.rank(0), plane = countElements(shape.drop_front(2));
  Value places =
      e.add(e.reshape(e.iota(shape[0] * shape[1], 0, plane),
                      join({shape.take_front(2), Sizes(rank - 2, 1)})),
            e.integer(1));
  Sizes counts;
  for (int64_t axis = 2; axis < rank; ++axis) {
    int64_t stride =
        countElements(e.getInt("storage_order") ? shape.slice(2, axis - 2)
                                                : shape.drop_front(axis + 1));
    places = e.add(places, e.iota(shape[axis], rank - 1 - axis, stride));
  }
  for (auto [axis, each] : llvm::zip(llvm::seq<int64_t>(2, rank), *window)) {
    counts.push_back(each.getOutputSize(shape[axis]));
    int64_t before = each.resolve(shape[axis]).padBefore;
    int64_t after = (counts.back() - 1) * each.stride + each.getSpan() -
                    before - shape[axis];
    x = e.pad(x, axis, before, after);
    places = e.pad(places, axis, before, after);
  }

  Value zero = e.integer(0), found = zero;
  for (int64_t tap = countElements(kernel); tap-- > 0;) {
    Sizes starts, ends, steps;
    for (auto [i, each] : llvm::enumerate(*window)) {
      starts.push_back(tap / countElements(ArrayRef(kernel).drop_front(i + 1)) %
                       each.kernel * each.dilation);
      ends.push_back(starts.back() + (counts[i] - 1) * each.stride + 1);
      steps.push_back(each.stride);
    }
    auto read = [&](Value value) {
      return e.make("slice",
                    {value, e.ints(starts), e.ints(ends),
                     e.ints(llvm::to_vector(llvm::seq<int64_t>(2, rank))),
                     e.ints(steps)});
    };
    Value element = read(x), place = read(places);
    Value wins = e.make("or", {e.compare("equal", element, best),
                               e.make("is_nan", element, {}, e.b.getI1Type())});
    found = e.where(e.make("and", {wins, e.compare("less", zero, place)}),
                    place, found);
  }
  return {best, e.sub(found, e.integer(1))};
}

Values expandMaxUnpool(Expander &e) {
  Sizes kernel = e.getInts("kernel_shape"), shape = e.shape(0);
  size_t axes = kernel.size();
  Sizes strides = e.getInts("strides", Sizes(axes, 1));
  Sizes pads = e.getInts("pads", Sizes(2 * axes));
  if (shape.size() != axes + 2 || strides.size() != axes ||
      pads.size() != 2 * axes)
    return e.fail("it has a malformed kernel, strides or padding");
  for (size_t i = 0; i < axes; ++i)
    shape[i + 2] =
        (shape[i + 2] - 1) * strides[i] + kernel[i] - pads[i] - pads[i + axes];
  if (e.has(2) && std::exchange(shape, e.readInts(2)) != e.readInts(2))
    emitWarning(e.op.getLoc())
        << describe(e.op)
        << " counts its indices within output_shape, as ONNX Runtime does; "
           "ONNX's reference counts them within the shape that its window "
           "implies";
  Value x = e.operand(0);
  Value zeros =
      e.make("expand", {e.number(0, x), e.ints(countElements(shape))});
  Value filled =
      e.make("foreign", {zeros, e.reshape(e.operand(1), -1), e.reshape(x, -1)},
             e.b.getNamedAttr("kind", e.b.getStringAttr("ScatterElements")));
  return {e.reshape(filled, shape)};
}

} // namespace amp::expansion
