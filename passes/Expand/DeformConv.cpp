// A convolution whose taps are moved by offsets: interpolation, then a product.
#include "Expander.h"

using namespace mlir;

namespace amp::expansion {

/// Interpolates `images`, which is [images, channels, positions], at a
/// coordinate for each of `sizes`. Each is [images, 1, points], and what lies
/// outside is 0.
static Value interpolate(Expander &e, Value images, ArrayRef<int64_t> sizes,
                         ArrayRef<Value> coordinates,
                         ArrayRef<int64_t> result) {
  Value zero = e.number(0, images), one = e.number(1, images), total = zero;
  for (int64_t corner = 0; corner < int64_t{1} << sizes.size(); ++corner) {
    Value weight = one, place = e.integer(0), inside;
    for (auto [axis, size, at] : llvm::enumerate(sizes, coordinates)) {
      Value whole = e.make("floor", at);
      if (corner >> axis & 1)
        whole = e.add(whole, one);
      weight = e.mul(weight, e.sub(one, e.make("abs", e.sub(at, whole))));
      Value index = e.cast(whole, e.b.getI64Type());
      Value kept = e.make("clip", {index, e.integer(0), e.integer(size - 1)});
      Value fits = e.compare("equal", index, kept);
      inside = inside ? e.make("and", {inside, fits}) : fits;
      place = e.add(e.mul(place, e.integer(size)), kept);
    }
    Value read = e.make("gather_elements",
                        {images, e.make("expand", {place, e.ints(result)})},
                        e.intAttr("axis", 2));
    total = e.add(total, e.where(inside, e.mul(read, weight), zero));
  }
  return total;
}

Values expandDeformConv(Expander &e) {
  int64_t axes = e.rank(0) - 2, groups = e.getInt("group", 1),
          moves = e.getInt("offset_group", 1);
  ArrayRef<int64_t> s = e.shape(0), filter = e.shape(1);
  if (axes < 1 || axes > 3 || e.rank(1) != e.rank(0) || groups < 1 ||
      groups > s[1] || moves < 1 || filter[1] * groups != s[1] ||
      filter[0] % groups || s[1] % moves)
    return e.fail("it cannot apply a filter of {0} to {1}",
                  e.operand(1).getType(), e.operand(0).getType());
  Sizes strides = e.getInts("strides", Sizes(axes, 1));
  Sizes dilations = e.getInts("dilations", Sizes(axes, 1));
  Sizes pads = e.getInts("pads", Sizes(2 * axes));
  if (!isSound(strides, axes, 1) || !isSound(dilations, axes, 1) ||
      !isSound(pads, 2 * axes, 0))
    return e.fail("it has malformed strides, dilations or padding");
  ArrayRef<int64_t> image = s.drop_front(2), kernel = filter.drop_front(2);
  Sizes counts;
  for (int64_t i = 0; i < axes; ++i)
    counts.push_back(
        llvm::divideFloorSigned(image[i] + pads[i] + pads[i + axes] -
                                    (kernel[i] - 1) * dilations[i] - 1,
                                strides[i]) +
        1);
  int64_t taps = countElements(kernel), images = s[0] * moves;
  if (e.shape(2) != ArrayRef(join({s[0], moves * taps * axes, counts})))
    return e.fail("its offsets of {0} do not suit its window",
                  e.operand(2).getType());
  int64_t points = countElements(counts);

  Value x = e.wide(0),
        offsets = e.reshape(e.wide(2), join({images, kernel, axes, counts}));
  Values coordinates;
  for (int64_t i = 0; i < axes; ++i) {
    Value grid = e.add(e.iota(kernel[i], 2 * axes - 1 - i, dilations[i]),
                       e.iota(counts[i], axes - 1 - i, strides[i]));
    grid = e.cast(e.sub(grid, e.integer(pads[i])), getElementType(x));
    coordinates.push_back(e.reshape(e.add(e.pick(offsets, axes + 1, i), grid),
                                    {images, 1, taps * points}));
  }
  Value columns =
      interpolate(e, e.reshape(x, {images, s[1] / moves, countElements(image)}),
                  image, coordinates, {images, s[1] / moves, taps * points});
  if (e.has(4))
    columns = e.mul(columns, e.reshape(e.wide(4), {images, 1, taps * points}));
  Value y = e.make(
      "matmul",
      {e.reshape(e.wide(1), {groups, filter[0] / groups, filter[1] * taps}),
       e.reshape(columns, {s[0], groups, filter[1] * taps, points})});
  y = e.reshape(y, join({s[0], filter[0], counts}));
  if (e.has(3))
    y = e.add(y, e.reshape(e.wide(3), join({filter[0], Sizes(axes, 1)})));
  return {y};
}

} // namespace amp::expansion
