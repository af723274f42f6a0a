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

/// Adds each tap of each block to its place in the padded image.
Values expandCol2Im(Expander &e) {
  Sizes image = e.readInts(1), block = e.readInts(2);
  int64_t axes = std::ssize(image);
  Sizes strides = e.getInts("strides", Sizes(axes, 1));
  Sizes dilations = e.getInts("dilations", Sizes(axes, 1));
  Sizes pads = e.getInts("pads", Sizes(2 * axes));
  if (e.rank(0) != 3 || !isSound(image, axes, 0) || !isSound(block, axes, 1) ||
      !isSound(strides, axes, 1) || !isSound(dilations, axes, 1) ||
      !isSound(pads, 2 * axes, 0))
    return e.fail(
        "it has a malformed image, block, strides, dilations or padding");
  Sizes padded, counts;
  double volume = 1;
  for (int64_t i = 0; i < axes; ++i) {
    padded.push_back(image[i] + pads[i] + pads[i + axes]);
    int64_t room = padded[i] - (block[i] - 1) * dilations[i] - 1;
    if (room < 0)
      return e.fail("its block does not fit in its image");
    counts.push_back(room / strides[i] + 1);
    volume *= static_cast<double>(padded[i]);
  }
  if (volume > 0x1p40)
    return e.fail("its image is too large");
  ArrayRef<int64_t> s = e.shape(0);
  int64_t taps = countElements(block);
  if (s[1] % taps || s[2] != countElements(counts))
    return e.fail("it cannot take {0} blocks of {1} from {2}",
                  countElements(counts), taps, e.operand(0).getType());

  Value places = e.integer(0);
  for (int64_t i = 0; i < axes; ++i) {
    int64_t step = countElements(ArrayRef(padded).drop_front(i + 1));
    int64_t later = axes - 1 - i;
    places =
        e.add(places, e.add(e.iota(block[i], later + axes, step * dilations[i]),
                            e.iota(counts[i], later, step * strides[i])));
  }
  Value x = e.wide(0);
  Sizes rows = {s[0] * (s[1] / taps), taps * s[2]};
  Value zeros = e.make(
      "expand", {e.number(0, x), e.ints({rows[0], countElements(padded)})});
  Value sums = e.make(
      "foreign",
      {zeros, e.make("expand", {e.reshape(places, rows[1]), e.ints(rows)}),
       e.reshape(x, rows)},
      {e.b.getNamedAttr("kind", e.b.getStringAttr("ScatterElements")),
       e.b.getNamedAttr(
           "parameters",
           e.b.getDictionaryAttr(
               {e.intAttr("axis", 1),
                e.b.getNamedAttr("reduction", e.b.getStringAttr("add"))}))});
  sums = e.reshape(sums, join({s[0], s[1] / taps, padded}));
  for (int64_t i = 0; i < axes; ++i)
    sums = e.slice(sums, i + 2, pads[i], pads[i] + image[i]);
  return {sums};
}

/// BatchNormalization in training mode, which uses the batch's own statistics.
Values expandBatchTraining(Expander &e) {
  if (e.rank(0) < 2)
    return e.fail("it needs a batch and channels");
  Value x = e.wide(0);
  Sizes others = {0};
  for (int64_t axis = 2; axis < e.rank(0); ++axis)
    others.push_back(axis);
  auto read = [&](unsigned i) {
    return e.cast(e.operand(i), getElementType(x));
  };
  Value mean = e.make("reduce_mean", {x, e.ints(others)}),
        centred = e.sub(x, mean);
  Value variance =
      e.make("reduce_mean", {e.mul(centred, centred), e.ints(others)});
  mean = e.reshape(mean, e.shape(0)[1]);
  variance = e.reshape(variance, e.shape(0)[1]);
  double momentum = e.getReal("momentum", 0.9);
  auto blend = [&](unsigned i, Value now) {
    return e.add(e.mul(read(i), e.number(momentum, x)),
                 e.mul(now, e.number(1 - momentum, x)));
  };
  return {e.make("batch_norm", {x, read(1), read(2), mean, variance},
                 e.keepAttributes(BatchNormOp::getOperationName())),
          blend(3, mean), blend(4, variance)};
}

} // namespace amp::expansion
