// What foreign ONNX ops need of their operands, where ONNX's own inference does
// not look.

#include "ContribRules.h"
#include "Roles.h"
#include "Rule.h"
#include "amp/Dialect/Parameters.h"

using namespace mlir;
using namespace amp;

namespace {
struct OnnxRule : Parameters {
  explicit OnnxRule(ShapeRule &rule) : Parameters(rule.op), rule(rule) {}

  Value getOperand(unsigned index) const {
    return amp::detail::getPresent(rule.op->getOperands(), index);
  }
  /// Null unless the operand is there, with at least this rank.
  const Shape *getShape(unsigned index, size_t leastRank) const {
    const Shape *shape = rule.shape(getOperand(index));
    return shape && shape->size() >= leastRank ? shape : nullptr;
  }
  /// Keeps the products of attributes within 64 bits.
  static bool isModest(int64_t value) { return value >= 0 && value < 1 << 30; }

  bool inferConvTranspose();
  bool inferPool();
  bool inferScaling();
  void checkPerAxisScale();
  void checkQuantizedConv(unsigned filter);
  void checkRecurrence(int64_t gates);
  void checkEinsum();
  void checkMultiple(unsigned axis, int64_t of, StringRef what);
  void checkSame(unsigned first, int64_t firstAxis, unsigned second,
                 int64_t secondAxis, StringRef what);
  void checkScatterNd();

  ShapeRule &rule;
};
} // namespace

bool OnnxRule::inferConvTranspose() {
  const Shape *filter = getShape(1, 3);
  if (!filter || rule.results.size() != 1)
    return false;
  Shape input = rule.shapeOr(getOperand(0), filter->size());
  if (input.size() != filter->size()) {
    rule.fail("cannot convolve {0} with a filter of {1}", input, *filter);
    return true;
  }
  size_t rank = input.size() - 2;
  auto strides = getInts("strides", Index(rank, 1));
  auto dilations = getInts("dilations", Index(rank, 1));
  auto extra = getInts("output_padding", Index(rank, 0));
  auto pads = getInts("pads", Index(2 * rank, 0));
  int64_t groups = getInt("group", 1);
  if (strides.size() != rank || dilations.size() != rank ||
      extra.size() != rank || pads.size() != 2 * rank || groups < 1 ||
      !llvm::all_of(llvm::concat<int64_t>(strides, dilations, extra, pads),
                    isModest))
    return false;

  if (!rule.agree(input[1], (*filter)[0]))
    rule.fail("is given {0} channels, but its filter expects {1}", input[1],
              (*filter)[0]);
  else if (!rule.require(SizeCondition::Kind::MultipleOf, input[1], groups))
    rule.fail("cannot split {0} channels into {1} groups", input[1], groups);
  Shape result = {input[0], groups == 1
                                ? (*filter)[1]
                                : rule.multiply({(*filter)[1], groups})};
  checkPerChannel(rule, getOperand(2), result[1]);
  StringRef padding = getString("auto_pad", "NOTSET");
  // These modes leave the sizes to the runtime, and runtimes disagree.
  if (padding.starts_with("SAME") &&
      llvm::any_of(extra, [](int64_t size) { return size != 0; })) {
    result.resize(input.size());
    rule.yield(result);
    return true;
  }
  if (padding.starts_with("SAME") || get("output_shape"))
    return false;
  for (unsigned i = 0; i < rank; ++i) {
    const Dim &size = input[i + 2];
    int64_t stride = rule.getStride(i, strides[i]);
    int64_t cropped = padding == "VALID" ? 0 : pads[i] + pads[i + rank];
    Dim span = ((*filter)[i + 2] - 1) * dilations[i] + 1;
    result.push_back(rule.record(
        (size - 1) * stride + span + (extra[i] - cropped),
        {.kind = SizeStep::Kind::Spread,
         .index = i,
         .stride = stride,
         .how = llvm::formatv("{0} at a stride of {1}, with a window of {2}",
                              rule.symbols.format(size), stride,
                              rule.symbols.format(span))},
        size));
  }
  rule.survivesError = true;
  rule.yield(result);
  return true;
}

/// ONNX's inference keeps a last window that runtimes drop.
bool OnnxRule::inferPool() {
  const Shape *input = getShape(0, 3);
  if (!input || rule.results.empty())
    return false;
  slide(rule, *input, (*input)[1], getInts("kernel_shape"));
  rule.survivesError = true;
  llvm::fill(rule.results, ShapeFacts{rule.results[0].shape});
  return true;
}

/// ONNX's inference scales in f64, and runtimes in f32.
bool OnnxRule::inferScaling() {
  bool isOld = rule.op->getNumOperands() == 2;
  const Shape *input = getShape(0, 1);
  Value given = getOperand(isOld ? 1 : 2);
  if (!input || !given || !rule.hasContents(given) ||
      rule.results.size() != 1 ||
      getString("coordinate_transformation_mode") == "tf_crop_and_resize")
    return false;
  const auto &scales = *rule.get(given).contents;
  std::optional<Index> axes = rule.axes(
      getInts("axes", llvm::to_vector(llvm::seq(int64_t(input->size())))),
      input->size());
  if (!axes || axes->size() != scales.size())
    return false;
  Shape result = *input;
  for (auto [axis, scale] : llvm::zip(*axes, scales)) {
    Dim &size = result[axis];
    size = rule.derive(scaleSize(rule.symbols, size, scale),
                       {size, scale.integer}, "{0} at a scale of {1}", size,
                       getBits(rule.symbols, scale).second);
  }
  rule.yield(result);
  return true;
}

void OnnxRule::checkPerAxisScale() {
  const Shape *scale = getShape(1, 1);
  int64_t axis = getInt("axis", 1);
  if (scale && scale->size() == 1 && scale->front().getConstant() > 1 &&
      !getInt("block_size") && axis > -kMaxContents && axis < kMaxContents)
    checkSame(0, axis, 1, 0, "a channel count");
}

void OnnxRule::checkQuantizedConv(unsigned filter) {
  if (getShape(0, 3) && getShape(filter, 3))
    checkChannels(rule, (*getShape(0, 3))[1], *getShape(filter, 3),
                  getInt("group", 1));
}

/// Axes may count from the end.
void OnnxRule::checkSame(unsigned first, int64_t firstAxis, unsigned second,
                         int64_t secondAxis, StringRef what) {
  auto pick = [&](unsigned operand, int64_t axis) -> const Dim * {
    const Shape *shape = getShape(operand, axis < 0 ? -axis : axis + 1);
    return shape ? &(*shape)[axis < 0 ? shape->size() + axis : axis] : nullptr;
  };
  const Dim *a = pick(first, firstAxis), *b = pick(second, secondAxis);
  if (a && b && !rule.agree(*a, *b))
    rule.fail("has {0} of {1} in input {2}, but {3} in input {4}", what, *a,
              first, *b, second);
}

void OnnxRule::checkRecurrence(int64_t gates) {
  checkSame(0, 2, 1, 2, "an input size");
  checkSame(1, 1, 2, 1, "a gate size");
  int64_t batchAxis = getInt("layout") ? 0 : 1;
  for (unsigned state : {5, 6}) {
    checkSame(0, batchAxis, state, batchAxis, "a batch");
    checkSame(2, 2, state, 2, "a hidden size");
  }
  const Shape *weights = getShape(2, 3);
  if (!weights)
    return;
  int64_t hidden = getInt("hidden_size");
  if (hidden > 0 && isModest(hidden) &&
      (!rule.agree((*weights)[2], hidden) ||
       !rule.agree((*weights)[1], hidden * gates)))
    rule.fail("has a hidden size of {0}, which does not suit weights of {1}",
              hidden, *weights);
}

void OnnxRule::checkEinsum() {
  std::string equation = getString("equation").split("->").first.str();
  llvm::erase(equation, ' ');
  std::map<char, Dim> sizes;
  unsigned operand = 0;
  for (StringRef term : llvm::split(equation, ',')) {
    auto [before, after] = term.split("...");
    const Shape *shape = getShape(operand++, before.size() + after.size());
    if (!shape)
      continue;
    Shape named(ArrayRef(*shape).take_front(before.size()));
    llvm::append_range(named, ArrayRef(*shape).take_back(after.size()));
    for (auto [letter, size] : llvm::zip((before + after).str(), named)) {
      Dim &known = sizes.try_emplace(letter, size).first->second;
      if (!rule.require(SizeCondition::Kind::Broadcasts, known, size))
        rule.fail("has both {0} and {1} for '{2}' in '{3}'", known, size,
                  letter, getString("equation"));
      if (known.is(1))
        known = size;
    }
  }
}

void OnnxRule::checkMultiple(unsigned axis, int64_t of, StringRef what) {
  const Shape *input = getShape(0, axis + 1);
  if (input && of > 0 &&
      !rule.require(SizeCondition::Kind::MultipleOf, (*input)[axis], of))
    rule.fail("needs axis {0} of {1} to be a multiple of {2}, {3}", axis,
              *input, of, what);
}

void OnnxRule::checkScatterNd() {
  const Shape *data = getShape(0, 0), *indices = getShape(1, 1),
              *updates = getShape(2, 0);
  if (!data || !indices || !updates)
    return;
  int64_t depth = indices->back().getConstant().value_or(-1);
  if (depth < 0 || depth > int64_t(data->size()))
    return;
  Shape wanted(ArrayRef(*indices).drop_back());
  llvm::append_range(wanted, ArrayRef(*data).drop_front(depth));
  bool fits = wanted.size() == updates->size();
  for (size_t i = 0; fits && i < wanted.size(); ++i)
    fits = rule.agree((*updates)[i], wanted[i]);
  if (!fits)
    rule.fail("is given updates of {0}, but its indices select {1}", *updates,
              wanted);
}

bool amp::applyOnnxRule(ShapeRule &rule) {
  if (isContrib(rule.op))
    return applyContribRule(rule);
  OnnxRule onnx(rule);
  StringRef kind = cast<ForeignOp>(rule.op).getKind();
  if (kind == "ConvTranspose")
    return onnx.inferConvTranspose();
  if (kind == "MaxPool" || kind == "LpPool")
    return onnx.inferPool();
  if (kind == "Resize" || kind == "Upsample")
    return onnx.inferScaling();
  int64_t block = onnx.getInt("blocksize");
  if (!OnnxRule::isModest(block) &&
      (kind == "DepthToSpace" || kind == "SpaceToDepth")) {
    rule.fail("has the invalid block size {0}", block);
  } else if (kind == "QuantizeLinear" || kind == "DequantizeLinear") {
    onnx.checkPerAxisScale();
  } else if (kind == "TopK") {
    const Shape *input = onnx.getShape(0, 1);
    std::optional<Shape> count = rule.dims(onnx.getOperand(1));
    auto axis = input ? rule.axis(onnx.getInt("axis", -1), input->size())
                      : std::nullopt;
    if (axis && count && count->size() == 1 &&
        !rule.atLeast((*input)[*axis], count->front()))
      rule.fail("takes the top {0} on axis {1} of {2}", count->front(), *axis,
                *input);
  } else if (kind == "ConvInteger" || kind == "QLinearConv") {
    onnx.checkQuantizedConv(kind == "ConvInteger" ? 1 : 3);
  } else if (kind == "RNN" || kind == "GRU" || kind == "LSTM") {
    onnx.checkRecurrence(kind == "RNN" ? 1 : kind == "GRU" ? 3 : 4);
  } else if (kind == "Einsum") {
    onnx.checkEinsum();
  } else if (kind == "DepthToSpace") {
    onnx.checkMultiple(1, block * block, "the square of its block size");
  } else if (kind == "SpaceToDepth") {
    for (unsigned axis : {2, 3})
      onnx.checkMultiple(axis, block, "its block size");
  } else if (kind == "GroupNormalization") {
    onnx.checkMultiple(1, onnx.getInt("num_groups"), "its number of groups");
    // The scale and bias had one value a group before opset 21.
    if (cast<ForeignOp>(rule.op).getVersion().value_or(21) >= 21)
      for (unsigned operand : {1, 2})
        onnx.checkSame(0, 1, operand, 0, "a channel count");
  } else if (kind == "GridSample") {
    onnx.checkSame(0, 0, 1, 0, "a batch");
  } else if (kind == "Attention") {
    onnx.checkSame(0, 0, 1, 0, "a batch");
    onnx.checkSame(1, -2, 2, -2, "a sequence length");
    if (onnx.getShape(0, 4))
      onnx.checkSame(0, 3, 1, 3, "a head size");
  } else if (kind == "ScatterND") {
    onnx.checkScatterNd();
  }
  return false;
}
