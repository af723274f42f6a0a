// Contractions, and the ops that slide a window over images.

#include "Lowering.h"

using namespace mlir;

namespace amp::torch {

/// The first opset that has Attention.
static constexpr int64_t kAttentionVersion = 23;

static Value lowerLinear(Lowering &n) {
  SmallVector<Term> operands = {n.self(), n.in("weight")};
  if (n.rank() == 2 && n.rank("weight") == 2) {
    if (n.has("bias"))
      operands.push_back(n.in("bias"));
    return n.make("gemm", operands, n.intAttr("transB", 1));
  }
  operands[1] = n.make("transpose", operands[1]);
  Value product = n.lead(n.make("matmul", operands));
  return n.has("bias") ? n.make("add", {product, n.in("bias")}) : product;
}

static Value lowerProduct(Lowering &n, size_t first) {
  require(n.node.arguments.size() > first + 1 && !n.has("out_dtype"));
  return n.lead(n.make("matmul", {n.in(n.node.arguments[first].name),
                                  n.in(n.node.arguments[first + 1].name)}));
}

/// With a beta of 0 the addend is not read, though it has to have the type.
static Value lowerAddedProduct(Lowering &n) {
  double alpha = n.getReal("alpha", 1), beta = n.getReal("beta", 1);
  if (n.node.base == "addmm" && beta != 0 && !n.has("out_dtype"))
    return n.make("gemm", {n.in("mat1"), n.in("mat2"), n.self()},
                  {n.realAttr("alpha", static_cast<float>(alpha)),
                   n.realAttr("beta", static_cast<float>(beta))});
  auto scale = [&](Term x, double by) -> Term {
    return by == 1 ? x : n.make("mul", {x, n.number(by, n.getElement(x))});
  };
  Term product = scale(lowerProduct(n, 1), alpha);
  return beta == 0 ? n.where(n.number(1, n.b.getI1Type()), product, n.self())
                   : n.make("add", {product, scale(n.self(), beta)});
}

/// ONNX wants every ellipsis to stand for as many axes.
static Value lowerEinsum(Lowering &n) {
  SmallVector<Item *> given = n.node.getTensors();
  std::string equation = n.getString("equation").str();
  llvm::erase(equation, ' ');
  SmallVector<StringRef> terms;
  StringRef(equation).split("->").first.split(terms, ',');
  require(terms.size() == given.size());
  Ints covered;
  for (auto [term, item] : llvm::zip(terms, given)) {
    require(item->variable->sizes.has_value());
    covered.push_back(std::ssize(*item->variable->sizes) - std::ssize(term) +
                      3);
    if (!term.contains("..."))
      covered.back() = -1;
  }
  SmallVector<Term> operands;
  for (auto [term, item, count] : llvm::zip(terms, given, covered)) {
    Term &x = operands.emplace_back(n.in(*item));
    auto start = static_cast<int64_t>(term.find("...")),
         lack = *llvm::max_element(covered) - count;
    if (count >= 0 && lack > 0)
      x = n.unsqueeze(x, llvm::to_vector(llvm::seq(start, start + lack)));
  }
  return n.makeOnnx("Einsum", operands, n.textAttr("equation", equation));
}

/// Runs `lower` on the input as a batch, which it need not be.
static Value withBatch(Lowering &n, int64_t spatial,
                       function_ref<Value(Term)> lower) {
  if (n.rank() != spatial + 1)
    return lower(n.self());
  Value result = lower(n.unsqueeze(n.self(), 0));
  if (!n.leader)
    n.lead(result);
  return n.make("squeeze", {result, n.ints(0)});
}

/// From a name such as "max_pool2d_with_indices".
static int64_t countSpatialAxes(Lowering &n) {
  size_t digit = n.node.base.find_first_of("123");
  return digit == std::string::npos ? n.rank("weight") - 2
                                    : n.node.base[digit] - '0';
}

static NamedAttribute getPads(Lowering &n, int64_t spatial) {
  Ints pads = n.getEach("padding", spatial, 0);
  pads.append(Ints(pads));
  return n.intsAttr("pads", pads);
}

static Value lowerConvolution(Lowering &n) {
  int64_t spatial = countSpatialAxes(n);
  require(spatial > 0);
  bool isTransposed =
      n.getFlag("transposed", StringRef(n.node.base).contains("transpose"));
  SmallVector<NamedAttribute> window = {
      n.intsAttr("strides", n.getEach("stride", spatial, 1)),
      n.intsAttr("dilations", n.getEach("dilation", spatial, 1)),
      n.intAttr("group", n.getInt("groups", 1))};
  if (n.node.overload != "padding")
    window.push_back(getPads(n, spatial));
  else if (n.getString("padding") == "same")
    window.push_back(n.textAttr("auto_pad", "SAME_UPPER"));
  if (isTransposed)
    window.push_back(
        n.intsAttr("output_padding", n.getEach("output_padding", spatial, 0)));
  return withBatch(n, spatial, [&](Term x) {
    SmallVector<Term> operands = {x, n.in("weight")};
    if (n.has("bias"))
      operands.push_back(n.in("bias"));
    return isTransposed ? n.makeOnnx("ConvTranspose", operands, window)
                        : n.make("conv", operands, window);
  });
}

static Value lowerPool(Lowering &n) {
  int64_t spatial = countSpatialAxes(n);
  bool isMax = n.node.base.starts_with("max");
  require(!n.has("divisor_override"));
  Ints kernel = n.getEach("kernel_size", spatial);
  SmallVector<NamedAttribute> window = {
      n.intsAttr("kernel_shape", kernel),
      n.intsAttr("strides",
                 n.has("stride") ? n.getEach("stride", spatial) : kernel),
      n.strict(),
      getPads(n, spatial),
      n.intAttr("ceil_mode", n.getFlag("ceil_mode")),
      isMax ? n.intsAttr("dilations", n.getEach("dilation", spatial, 1))
            : n.intAttr("count_include_pad",
                        n.getFlag("count_include_pad", true))};
  return withBatch(n, spatial, [&](Term x) {
    return n.make(isMax ? "max_pool" : "average_pool", x, window);
  });
}

/// Windows that differ in size are averaged axis by axis, each with a mask.
static Value averageUnevenly(Lowering &n, Term x, ArrayRef<int64_t> sizes) {
  for (auto [index, count] : llvm::enumerate(sizes)) {
    auto axis = static_cast<int64_t>(index) + 2;
    Value length = n.sizeOf(x, axis), parts = n.ints(count);
    Value first = n.make("mul", {n.unsqueeze(n.countTo(parts), 1), length});
    Value at = n.make("mul", {n.countTo(length), parts});
    // Element i is in window w if i + 1 > w * length / parts > i - length /
    // parts.
    Value inside =
        n.make("and", {n.compare("greater", n.make("add", {at, parts}), first),
                       n.compare("less", at, n.make("add", {first, length}))});
    Value counts = n.make("reduce_sum", {n.toIndex(inside), n.ints(1)},
                          n.intAttr("keepdims", 0));
    int64_t rank = std::ssize(sizes) + 2;
    Value rows = n.unsqueeze(n.moveAxes(x, rank, axis, rank - 1), -2);
    Value terms = n.where(inside, rows, n.number(0));
    Value sums = n.lead(
        n.make("reduce_sum", {terms, n.ints(-1)}, n.intAttr("keepdims", 0)));
    x = n.moveAxes(n.make("div", {sums, n.to(counts, n.getOutput())}), rank,
                   rank - 1, axis);
  }
  return x.value;
}

static Value lowerAdaptivePool(Lowering &n) {
  int64_t spatial = countSpatialAxes(n);
  bool isMax = StringRef(n.node.base).contains("max");
  Ints sizes = n.getEach("output_size", spatial), kernel;
  for (auto [axis, size] : llvm::zip(llvm::seq(-spatial, int64_t{0}), sizes))
    if (size > 0 && n.size(axis) && *n.size(axis) % size == 0)
      kernel.push_back(*n.size(axis) / size);
  return withBatch(n, spatial, [&](Term x) {
    if (llvm::count(sizes, 1) == spatial)
      return n.make(isMax ? "global_max_pool" : "global_average_pool", x);
    if (std::ssize(kernel) == spatial)
      return n.make(
          isMax ? "max_pool" : "average_pool", x,
          {n.intsAttr("kernel_shape", kernel), n.intsAttr("strides", kernel)});
    require(!isMax);
    return averageUnevenly(n, x, sizes);
  });
}

static SmallVector<double> getScales(Lowering &n) {
  SmallVector<double> scales;
  for (Argument &argument : n.node.arguments)
    for (const Item &item : argument.items)
      if (argument.name.starts_with("scale") && item.kind != Item::Kind::None) {
        require(item.kind == Item::Kind::Real || item.kind == Item::Kind::Int);
        require(item.real > 0x1p-24 && item.real < 0x1p24);
        scales.push_back(item.real);
      }
  return scales;
}

/// The result's size along a spatial axis, or 0 if it is dynamic.
static int64_t getResized(Lowering &n, int64_t axis) {
  const Variable *result = n.node.outputs[0];
  return result && result->sizes && axis < std::ssize(*result->sizes)
             ? std::max<int64_t>((*result->sizes)[axis], 0)
             : 0;
}

/// PyTorch finds a neighbour with a ratio in f32, which can tip a sample that
/// lies on a border. Null unless that is known to happen.
static Value gatherNearest(Lowering &n, ArrayRef<double> scales, float offset) {
  static constexpr int64_t kLongestTable = 1 << 16;
  SmallVector<Ints> tables;
  bool differs = false;
  for (int64_t axis = 2; axis < n.rank(); ++axis) {
    int64_t from = n.size(axis).value_or(0), to = getResized(n, axis);
    if (!from || !to || std::max(from, to) > kLongestTable)
      return {};
    auto length = static_cast<float>(from);
    double scale =
        scales.empty() ? static_cast<double>(to) / length : scales[axis - 2];
    float step = scales.empty() ? length / static_cast<float>(to)
                                : static_cast<float>(1 / scale);
    if (!scales.empty())
      scale = static_cast<float>(scale);
    Ints &table = tables.emplace_back();
    for (int64_t index = 0; index < to; ++index) {
      float at = static_cast<float>(index) + offset;
      // Its kernel for one axis subtracts the offset, and adds it again.
      float source =
          n.rank() == 3 ? std::fma(at, step, -offset) + offset : at * step;
      float found = std::min(std::floor(source), length - 1);
      auto exact = static_cast<float>(at / scale - offset);
      differs |= found != std::min<double>(std::floor(double{exact} + offset),
                                           length - 1);
      table.push_back(static_cast<int64_t>(found));
    }
  }
  if (!differs)
    return {};
  Term x = n.self();
  for (auto [index, table] : llvm::enumerate(tables))
    x = n.gather(x, n.ints(table), static_cast<int64_t>(index) + 2);
  return x.value;
}

/// PyTorch scales sizes in f64.
static Value getResizedSizes(Lowering &n, ArrayRef<double> scales) {
  if (n.has("output_size"))
    return n.sizes("output_size");
  Value factors = n.makeConstant(DenseElementsAttr::get(
      RankedTensorType::get(std::ssize(scales), n.b.getF64Type()), scales));
  Term given = n.convert(n.measure(n.self(), 2), n.b.getF64Type());
  return n.toIndex(n.make("mul", {given, factors})).value;
}

/// Some kernels ignore the scale of an axis that keeps or doubles its size.
static SmallVector<double> snapScales(Lowering &n, SmallVector<double> scales) {
  StringRef base = n.node.base;
  int64_t most = base == "upsample_nearest2d" ? 2 : base.contains("linear");
  for (auto [index, scale] : llvm::enumerate(scales)) {
    auto axis = static_cast<int64_t>(index) + 2;
    int64_t from = n.size(axis).value_or(0), to = getResized(n, axis);
    if (from && to && to % from == 0 && to / from <= most)
      scale = static_cast<double>(to) / static_cast<double>(from);
  }
  return scales;
}

/// A scale, where there is one, places the samples unless corners are aligned.
static Value lowerUpsample(Lowering &n) {
  StringRef base = n.node.base;
  bool aligns = n.getFlag("align_corners"),
       isNearest = base.contains("nearest"),
       isPlain = isNearest && !base.contains("exact");
  SmallVector<double> given = getScales(n);
  require(given.empty() || std::ssize(given) + 2 == n.rank());
  SmallVector<double> scales = snapScales(n, given);
  if (isNearest)
    if (Value picked = gatherNearest(n, scales, isPlain ? 0 : 0.5F))
      return picked;
  SmallVector<Term> operands = {n.self(), {}, {}};
  if (!scales.empty() && !aligns) {
    SmallVector<float> all = {1, 1};
    llvm::append_range(all, scales);
    operands[2] = n.wide(n.makeConstant(DenseElementsAttr::get(
        RankedTensorType::get(std::ssize(all), n.b.getF32Type()),
        ArrayRef(all))));
  }
  // A scale that f32 holds gives the same sizes, and explains them.
  if (!operands[2].value || n.has("output_size") ||
      llvm::any_of(scales, [](double scale) {
        return scale != static_cast<float>(scale);
      }))
    operands.push_back(
        n.concat({n.measure(n.self(), 0, 2), getResizedSizes(n, scales)}));
  return n.make(
      "resize", operands,
      {n.textAttr("mode", isNearest                ? "nearest"
                          : base.contains("cubic") ? "cubic"
                                                   : "linear"),
       n.textAttr("nearest_mode", isPlain ? "floor" : "round_prefer_ceil"),
       n.textAttr("coordinate_transformation_mode", aligns    ? "align_corners"
                                                    : isPlain ? "asymmetric"
                                                              : "half_pixel")});
}

static Value lowerGridSample(Lowering &n) {
  static constexpr std::array kModes = {"linear", "nearest", "cubic"},
                              kPaddings = {"zeros", "border", "reflection"};
  return n.makeOnnx(
      "GridSample", {n.self(), n.in("grid")},
      {n.textAttr("mode", kModes[n.getAxis("interpolation_mode", {}, 3)]),
       n.textAttr("padding_mode", kPaddings[n.getAxis("padding_mode", {}, 3)]),
       n.intAttr("align_corners", n.getFlag("align_corners"))});
}

/// PyTorch broadcasts the batch and the heads. ONNX only shares heads of keys
/// and values alike.
static void broadcastHeads(Lowering &n, MutableArrayRef<Term> operands) {
  static constexpr std::array<StringRef, 3> kNames = {"query", "key", "value"};
  for (int64_t axis = 4 - n.rank(); axis < 2; ++axis) {
    auto isOne = llvm::map_to_vector(kNames, [&](StringRef name) {
      return n.stated(name).sizes->end()[axis - 4] == 1;
    });
    auto *full = llvm::find(isOne, false);
    if (full == isOne.end() || (axis == 1 && isOne[1] && isOne[2]))
      continue;
    for (auto [operand, grows] : llvm::zip(operands, isOne))
      if (grows)
        operand = n.make(
            "expand",
            {operand, n.concat({n.sizeOf(operands[full - isOne.begin()], axis),
                                n.ints(Ints(3 - axis, 1))})});
  }
}

/// The CPU's kernels add an f32 mask as it is. A GPU's want the query's type.
static Value lowerAttention(Lowering &n) {
  int64_t rank = n.rank();
  require(n.getReal("dropout_p", 0) == 0 && rank >= 2 && rank <= 4 &&
          n.rank("key") == rank && n.rank("value") == rank);
  Ints added = llvm::to_vector(llvm::seq(4 - rank));
  SmallVector<Term> operands = {n.self(), n.in("key"), n.in("value")};
  for (Term &operand : operands)
    operand = added.empty() ? operand : n.unsqueeze(operand, added);
  broadcastHeads(n, operands);
  // ONNX takes the scale's root.
  if (n.getReal("scale", 1) < 0)
    operands[0] = n.make("neg", operands[0]);
  Value isMasked;
  if (StringRef name = n.has("attn_bias") ? "attn_bias" : "attn_mask";
      n.has(name)) {
    Term mask = n.in(name);
    bool staysWide =
        n.stated().device.starts_with("cpu") && n.getElement(mask).isF32();
    auto mark = [&](Term x) { return staysWide ? n.wide(x) : x; };
    // ONNX would pad a last axis of 1, and not broadcast it.
    Value scores =
        n.concat({n.sizeOf(operands[0], 2), n.sizeOf(operands[1], 2)});
    operands.push_back(mark(n.make("expand", {mark(mask), scores})));
    // A row that is masked whole gives zeros, where ONNX gives NaN.
    bool isBoolean = n.getElement(mask).isInteger(1);
    Term greatest = mark(
        n.make("reduce_max",
               {isBoolean ? n.toIndex(operands[3]) : operands[3], n.ints(-1)}));
    isMasked = n.compare(
        "equal", greatest,
        mark(n.number(isBoolean ? 0 : -INFINITY, n.getElement(greatest))));
  }
  SmallVector<NamedAttribute> parameters = {
      n.intAttr("is_causal", n.getFlag("is_causal"))};
  if (n.has("scale"))
    parameters.push_back(
        n.realAttr("scale", static_cast<float>(std::abs(n.getReal("scale")))));
  Value result = n.lead(n.makeOnnx("Attention", operands, parameters));
  n.leader->setAttr("version", n.b.getI64IntegerAttr(kAttentionVersion));
  if (isMasked)
    result = n.where(isMasked, n.number(0, n.getElement(result)), result);
  return added.empty() ? result : n.make("squeeze", {result, n.ints(added)});
}

void addLayerLowerers(Lowerers &all) {
  all.add("linear", lowerLinear);
  all.add("bmm dot matmul mm mv",
          [](Lowering &n) { return lowerProduct(n, 0); });
  all.add("addmm addmv baddbmm", lowerAddedProduct);
  all.add("einsum", lowerEinsum);
  all.add("_convolution conv1d conv2d conv3d conv_transpose1d conv_transpose2d "
          "conv_transpose3d convolution",
          lowerConvolution);
  all.add("avg_pool1d avg_pool2d avg_pool3d max_pool1d max_pool2d max_pool3d "
          "max_pool2d_with_indices max_pool3d_with_indices",
          lowerPool);
  all.add("_adaptive_avg_pool2d _adaptive_avg_pool3d adaptive_avg_pool1d "
          "adaptive_avg_pool2d "
          "adaptive_avg_pool3d adaptive_max_pool1d adaptive_max_pool2d",
          lowerAdaptivePool);
  all.add("_upsample_nearest_exact1d _upsample_nearest_exact2d "
          "_upsample_nearest_exact3d "
          "upsample_bicubic2d upsample_bilinear2d upsample_linear1d "
          "upsample_nearest1d "
          "upsample_nearest2d upsample_nearest3d upsample_trilinear3d",
          lowerUpsample);
  all.add("grid_sampler grid_sampler_2d grid_sampler_3d", lowerGridSample);
  all.add("scaled_dot_product_attention _scaled_dot_product_cudnn_attention "
          "_scaled_dot_product_efficient_attention "
          "_scaled_dot_product_flash_attention "
          "_scaled_dot_product_flash_attention_for_cpu",
          lowerAttention);
  all.add("alpha_dropout dropout feature_dropout native_dropout",
          [](Lowering &n) {
            require(!n.getFlag("train", true) || n.getReal("p") == 0);
            return n.make("identity", n.self());
          });
}

} // namespace amp::torch
