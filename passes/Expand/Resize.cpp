// The forms of Resize that `amp.resize` does not take as they stand.
#include "Expander.h"

#include <cmath>

using namespace mlir;

namespace amp::expansion {

/// Samples one axis at `count` points from `first` to `last`, which are
/// fractions of its length.
static Value cropAxis(Expander &e, Value x, int64_t axis, int64_t count,
                      double first, double last, Value &outside) {
  int64_t trailing = e.rank(0) - 1 - axis;
  Value steps = e.cast(e.iota(count), e.b.getF32Type());
  auto real = [&](double value) { return e.number(value, steps); };
  auto span = static_cast<double>(e.shape(0)[axis] - 1);
  // Dividing last puts the end of a whole axis exactly on its last element.
  Value at = count == 1 ? e.add(steps, real((first + last) * span / 2))
                        : e.add(e.div(e.mul(steps, real((last - first) * span)),
                                      real(static_cast<double>(count - 1))),
                                real(first * span));
  auto along = [&](Value each) {
    return e.reshape(each, join({count, Sizes(trailing, 1)}));
  };
  Value beyond = along(e.make("or", {e.compare("less", at, real(0)),
                                     e.compare("less", real(span), at)}));
  outside = outside ? e.make("or", {outside, beyond}) : beyond;

  at = e.make("clip", {at, real(0), real(span)});
  auto read = [&](Value whole) {
    return e.make("gather", {x, e.cast(whole, e.b.getI64Type())},
                  e.intAttr("axis", axis));
  };
  if (e.getString("mode") == "linear") {
    Value below = e.make("floor", at), low = read(below);
    Value share = e.cast(along(e.sub(at, below)), getElementType(x));
    return e.add(low, e.mul(e.sub(read(e.make("ceil", at)), low), share));
  }
  StringRef rounding = e.getString("nearest_mode", "round_prefer_floor");
  if (rounding == "round_prefer_floor")
    return read(e.make("ceil", e.sub(at, real(0.5))));
  if (rounding == "round_prefer_ceil")
    return read(e.make("floor", e.add(at, real(0.5))));
  return read(e.make(rounding == "ceil" ? "ceil" : "floor", at));
}

static Values cropAndResize(Expander &e, const Sizes &axes,
                            const Sizes &sizes) {
  std::vector<double> region = e.readReals(1);
  if (region.size() != 2 * axes.size())
    return e.fail("it has {0} bounds of a region for {1} axes", region.size(),
                  axes.size());
  Value x = e.wide(0), outside;
  bool rounds = e.getString("mode") == "linear" && !getElementType(x).isFloat();
  if (rounds)
    x = e.cast(x, e.b.getF32Type());
  for (auto [i, axis] : llvm::enumerate(axes)) {
    double first = region[i], last = region[i + axes.size()];
    if (first != 0 || last != 1 || sizes[axis] != e.shape(0)[axis])
      x = cropAxis(e, x, axis, sizes[axis], first, last, outside);
  }
  if (outside)
    x = e.where(outside, e.number(e.getReal("extrapolation_value", 0), x), x);
  return {rounds ? e.make("round", x) : x};
}

/// Gives `axes` the one scale that brings them within, or around, `sizes`.
static void keepAspectRatio(Expander &e, const Sizes &axes, Sizes &sizes,
                            MutableArrayRef<float> scales) {
  auto ratios = llvm::map_to_vector(axes, [&](int64_t axis) {
    return static_cast<double>(sizes[axis]) /
           static_cast<double>(std::max<int64_t>(e.shape(0)[axis], 1));
  });
  double scale = e.getString("keep_aspect_ratio_policy") == "not_larger"
                     ? *llvm::min_element(ratios)
                     : *llvm::max_element(ratios);
  for (int64_t axis : axes) {
    scales[axis] = static_cast<float>(scale);
    sizes[axis] = std::llround(scale * static_cast<double>(e.shape(0)[axis]));
  }
}

/// Upsample, the Resize of opset 10, and a later one that names its axes,
/// crops, antialiases or keeps the aspect ratio.
Values expandResize(Expander &e) {
  NamedAttrList attributes = e.keepAttributes(ResizeOp::getOperationName());
  if (e.getInt("antialias"))
    attributes.set("antialias", e.b.getUnitAttr());
  bool isOld =
      e.op.getKind() == "Upsample" || e.op.getVersion().value_or(11) < 11;
  std::vector<double> given = e.readReals(isOld ? 1 : 2);
  if (auto listed = e.get<DenseF32ArrayAttr>("scales"))
    given.assign(listed.asArrayRef().begin(), listed.asArrayRef().end());
  if (isOld) {
    bool shrinks = llvm::any_of(given, [](double scale) { return scale < 1; });
    attributes.set("coordinate_transformation_mode",
                   e.b.getStringAttr("asymmetric"));
    attributes.set("nearest_mode",
                   e.b.getStringAttr(shrinks ? "ceil" : "floor"));
  }
  bool bySizes = given.empty();
  if (bySizes)
    given = e.readReals(3);
  Sizes axes = e.getInts("axes", llvm::to_vector(llvm::seq(e.rank(0))));
  if (axes.size() != given.size())
    return e.fail("it has {0} sizes or scales for {1} axes", given.size(),
                  axes.size());

  Sizes sizes = e.shape(0), givenSizes = e.readInts(3);
  SmallVector<float> scales(sizes.size(), 1);
  for (auto [i, named] : llvm::enumerate(axes)) {
    std::optional<int64_t> axis = e.checkAxis(named, e.rank(0));
    if (!axis)
      return {};
    named = *axis;
    if (bySizes)
      sizes[*axis] = givenSizes[i];
    else
      scales[*axis] = static_cast<float>(given[i]);
  }
  bool keepsRatio =
      bySizes && !axes.empty() &&
      e.getString("keep_aspect_ratio_policy", "stretch") != "stretch";
  if (keepsRatio)
    keepAspectRatio(e, axes, sizes, scales);
  if (e.getString("coordinate_transformation_mode") == "tf_crop_and_resize")
    // ONNX's text and its reference disagree on the size that a scale gives.
    return bySizes ? cropAndResize(e, axes, sizes)
                   : e.fail("tf_crop_and_resize needs sizes, not scales");

  Value factors;
  if (!bySizes || keepsRatio) {
    auto type = RankedTensorType::get(e.rank(0), e.b.getF32Type());
    factors = ConstantOp::create(
        e.b, type, DenseElementsAttr::get(type, ArrayRef(scales)));
  }
  return {e.make("resize",
                 {e.operand(0), {}, factors, bySizes ? e.ints(sizes) : Value()},
                 attributes)};
}

} // namespace amp::expansion
