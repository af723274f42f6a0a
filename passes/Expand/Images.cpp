// Ops on [N, C, spatial...].
#include "Expander.h"

using namespace mlir;

namespace amp::expansion {

/// From [C, K / groups, ...] to the mirrored [K, C / groups, ...].
static Value mirrorFilter(Expander &e, int64_t groups) {
  ArrayRef<int64_t> shape = e.shape(1), kernel = shape.drop_front(2);
  int64_t channels = shape[0] / groups, taps = countElements(kernel);
  Value filter =
      e.transpose(e.reshape(e.operand(1), {groups, channels, shape[1], taps}),
                  {0, 2, 1, 3});
  filter = e.make(
      "slice", {filter, e.ints(-1), e.ints(-taps - 1), e.ints(3), e.ints(-1)});
  return e.reshape(filter, join({groups * shape[1], channels, kernel}));
}

/// A convolution of the input with zeros between its elements.
Values expandConvTranspose(Expander &e) {
  int64_t axes = e.rank(0) - 2, groups = e.getInt("group", 1);
  if (axes < 1 || e.rank(1) != e.rank(0) || groups < 1 ||
      e.shape(1)[0] != e.shape(0)[1] || e.shape(1)[0] % groups != 0)
    return e.fail("it cannot apply a filter of {0} to {1}",
                  e.operand(1).getType(), e.operand(0).getType());
  Sizes strides = e.getInts("strides", Sizes(axes, 1));
  Sizes dilations = e.getInts("dilations", Sizes(axes, 1));
  Sizes pads = e.getInts("pads", Sizes(2 * axes));
  Sizes extra = e.getInts("output_padding", Sizes(axes));
  Sizes wanted = e.getInts("output_shape");
  auto isSound = [](const Sizes &list, int64_t count, int64_t least) {
    return std::ssize(list) == count && llvm::all_of(list, [&](int64_t value) {
             return value >= least && value <= INT32_MAX;
           });
  };
  wanted = ArrayRef(wanted).take_back(axes).vec();
  if (!isSound(strides, axes, 1) || !isSound(dilations, axes, 1) ||
      !isSound(pads, 2 * axes, 0) || !isSound(extra, axes, 0) ||
      !(wanted.empty() || isSound(wanted, axes, 0)))
    return e.fail("it has malformed strides, dilations or padding");

  StringRef mode = e.getString("auto_pad");
  Value x = e.operand(0);
  Sizes shape = e.shape(0);
  for (int64_t i = 0; i < axes; ++i) {
    int64_t axis = i + 2, size = shape[axis];
    int64_t reach = (e.shape(1)[axis] - 1) * dilations[i];
    int64_t full = (size - 1) * strides[i] + reach + 1 + extra[i];
    int64_t cropped = pads[i], length = full - pads[i] - pads[i + axes];
    if (!wanted.empty() || mode.starts_with("SAME")) {
      length = wanted.empty() ? size * strides[i] : wanted[i];
      int64_t total = std::max<int64_t>(full - length, 0);
      cropped = mode == "SAME_UPPER" ? total / 2 : total - total / 2;
    }
    shape[axis] *= strides[i];
    if (strides[i] > 1)
      x = e.reshape(e.pad(e.make("unsqueeze", {x, e.ints(axis + 1)}), axis + 1,
                          0, strides[i] - 1),
                    shape);
    x = e.pad(x, axis, reach - cropped, length + cropped - shape[axis]);
    shape[axis] = length + reach;
  }
  return {e.make(
      "conv", {x, mirrorFilter(e, groups), e.has(2) ? e.operand(2) : Value()},
      {e.intAttr("group", groups), e.intsAttr("dilations", dilations)})};
}

Values expandDepthToSpace(Expander &e) {
  int64_t block = e.getInt("blocksize");
  ArrayRef<int64_t> s = e.shape(0);
  if (s.size() != 4 || block < 1 || block > INT32_MAX || s[1] % (block * block))
    return e.fail("it cannot make blocks of {0} from {1}", block,
                  e.operand(0).getType());
  int64_t channels = s[1] / (block * block);
  bool depthFirst = e.getString("mode", "DCR") == "DCR";
  Value blocks =
      e.reshape(e.operand(0),
                depthFirst ? Sizes{s[0], block, block, channels, s[2], s[3]}
                           : Sizes{s[0], channels, block, block, s[2], s[3]});
  return {e.reshape(e.transpose(blocks, depthFirst ? Sizes{0, 3, 4, 1, 5, 2}
                                                   : Sizes{0, 1, 4, 2, 5, 3}),
                    {s[0], channels, s[2] * block, s[3] * block})};
}

Values expandSpaceToDepth(Expander &e) {
  int64_t block = e.getInt("blocksize");
  ArrayRef<int64_t> s = e.shape(0);
  if (s.size() != 4 || block < 1 || block > INT32_MAX || s[2] % block ||
      s[3] % block)
    return e.fail("it cannot make blocks of {0} from {1}", block,
                  e.operand(0).getType());
  int64_t height = s[2] / block, width = s[3] / block;
  Value blocks =
      e.reshape(e.operand(0), {s[0], s[1], height, block, width, block});
  return {e.reshape(e.transpose(blocks, {0, 3, 5, 1, 2, 4}),
                    {s[0], s[1] * block * block, height, width})};
}

/// Upsample, the Resize of opset 10, and a later one that names its axes.
Values expandResize(Expander &e) {
  NamedAttrList attributes = e.keepAttributes(ResizeOp::getOperationName());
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
    scales[*axis] = static_cast<float>(given[i]);
    if (bySizes)
      sizes[*axis] = givenSizes[i];
  }
  if (bySizes)
    return {
        e.make("resize", {e.operand(0), {}, {}, e.ints(sizes)}, attributes)};
  auto type = RankedTensorType::get(e.rank(0), e.b.getF32Type());
  Value factors = ConstantOp::create(
      e.b, type, DenseElementsAttr::get(type, ArrayRef(scales)));
  return {e.make("resize", {e.operand(0), {}, factors}, attributes)};
}

Values expandLrn(Expander &e) {
  int64_t size = e.getInt("size");
  if (e.rank(0) < 2 || size < 1)
    return e.fail("it needs channels, and a size of at least 1");
  ArrayRef<int64_t> s = e.shape(0);
  Value x = e.wide(0);
  Value squares =
      e.reshape(e.mul(x, x), {s[0], 1, s[1], countElements(s.drop_front(2))});
  Value means = e.make("average_pool", squares,
                       {e.intsAttr("kernel_shape", {size, 1}),
                        e.intsAttr("pads", {(size - 1) / 2, 0, size / 2, 0}),
                        e.intAttr("count_include_pad", 1)});
  Value base =
      e.add(e.mul(e.reshape(means, s), e.number(e.getReal("alpha", 1e-4), x)),
            e.number(e.getReal("bias", 1), x));
  return {
      e.div(x, e.make("pow", {base, e.number(e.getReal("beta", 0.75), x)}))};
}

/// ONNX's own function body subtracts squares, and so loses digits.
Values expandGroupNorm(Expander &e) {
  int64_t groups = e.getInt("num_groups");
  ArrayRef<int64_t> s = e.shape(0);
  if (s.size() < 2 || groups < 1 || s[1] % groups)
    return e.fail("it cannot make {0} groups of {1}", groups,
                  e.operand(0).getType());
  Value x = e.wide(0);
  Value normal = e.make(
      "layer_norm",
      {e.reshape(x,
                 {s[0], groups, s[1] / groups, countElements(s.drop_front(2))}),
       e.number(1, x)},
      {e.intAttr("axis", 2),
       e.b.getNamedAttr("epsilon", e.b.getF32FloatAttr(static_cast<float>(
                                       e.getReal("epsilon", 1e-5))))});
  // Opset 18 has a value for each group, and later ones for each channel.
  auto read = [&](unsigned i) { return e.reshape(e.wide(i), {groups, -1, 1}); };
  return {e.reshape(e.add(e.mul(normal, read(1)), read(2)), s)};
}

} // namespace amp::expansion
