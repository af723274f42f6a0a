// Contractions, pools and the other ops on images. Typed ops have their
// channels first, so these go between transposes.

#include "Lowering.h"

using namespace mlir;

namespace amp::tf {

static Term toChannelsFirst(Lowering &n, Term x, int64_t rank) {
  Ints order = {0, rank - 1};
  llvm::append_range(order, llvm::seq<int64_t>(1, rank - 1));
  return n.isChannelsLast() ? n.transpose(x, order) : x;
}

static Value toOwnLayout(Lowering &n, Value x, int64_t rank) {
  Ints order = {0};
  llvm::append_range(order, llvm::seq<int64_t>(2, rank));
  order.push_back(1);
  return n.isChannelsLast() ? n.transpose(x, order) : x;
}

/// From [spatial..., in, out] to [out, in, spatial...].
static Value transposeFilter(Lowering &n, Term filter, int64_t rank) {
  Ints order = {rank - 1, rank - 2};
  llvm::append_range(order, llvm::seq<int64_t>(0, rank - 2));
  return n.transpose(filter, order);
}

/// The spatial entries of a list with `each` for every axis. Nothing unless
/// those of the batch and the channels are `usual`. An empty list has only
/// those.
static std::optional<Ints> getSpatial(Lowering &n, std::optional<Ints> list,
                                      int64_t rank, int64_t usual = 1,
                                      int64_t each = 1) {
  if (list && list->empty())
    list->assign(rank * each, usual);
  if (!list || std::ssize(*list) != rank * each)
    return std::nullopt;
  Ints spatial;
  for (auto [index, value] : llvm::enumerate(*list)) {
    int64_t axis = static_cast<int64_t>(index) / each;
    if (axis != 0 && axis != (n.isChannelsLast() ? rank - 1 : 1))
      spatial.push_back(value);
    else if (value != usual)
      return std::nullopt;
  }
  return spatial;
}

/// The padding before each spatial axis, and then after each.
static std::optional<Ints> getPads(Lowering &n, int64_t rank) {
  std::optional<Ints> pairs =
      getSpatial(n, n.getInts("explicit_paddings"), rank, 0, 2);
  if (!pairs)
    return std::nullopt;
  Ints pads;
  for (size_t side : {0, 1})
    for (size_t i = side; i < pairs->size(); i += 2)
      pads.push_back((*pairs)[i]);
  return pads;
}

static std::optional<SmallVector<NamedAttribute>>
getWindow(Lowering &n, int64_t rank, std::optional<Ints> strides) {
  strides = getSpatial(n, strides, rank);
  std::optional<Ints> dilations = getSpatial(n, n.getInts("dilations"), rank),
                      pads = getPads(n, rank);
  if (!strides || !dilations || !pads)
    return std::nullopt;
  return {{n.intsAttr("strides", *strides), n.intsAttr("dilations", *dilations),
           n.getString("padding") == "SAME"
               ? n.textAttr("auto_pad", "SAME_UPPER")
               : n.intsAttr("pads", *pads)}};
}

static int64_t getImageRank(Lowering &n) {
  return StringRef(n.node.op()).contains("3D") ? 5 : 4;
}

/// A filter for a fraction of the channels makes groups.
static int64_t countGroups(std::optional<int64_t> channels,
                           std::optional<int64_t> each) {
  return channels > 0 && each > 0 && *channels % *each == 0 ? *channels / *each
                                                            : 1;
}

static Values lowerConvolution(Lowering &n) {
  int64_t rank = getImageRank(n);
  auto window = getWindow(n, rank, n.getInts("strides"));
  if (!window)
    return {};
  int64_t groups =
      countGroups(n.size(0, n.isChannelsLast() ? -1 : 1), n.size(1, -2));
  Term filter = n.in(1);
  if (n.node.op() == "DepthwiseConv2dNative") {
    auto height = n.size(1, 0), width = n.size(1, 1), channels = n.size(1, 2);
    if (!height || !width || !channels)
      return {};
    groups = *channels;
    filter = n.reshape(filter, n.ints({*height, *width, 1, -1}));
  }
  window->push_back(n.intAttr("group", groups));
  Term input = toChannelsFirst(n, n.in(0), rank);
  return {toOwnLayout(
      n,
      n.lead(
          n.make("conv", {input, transposeFilter(n, filter, rank)}, *window)),
      rank)};
}

/// How far the sizes asked for may be from the whole transposed convolution's,
/// if convolving them is to give the input's again. Empty if that is not known.
static Ints limitGrowth(Lowering &n, int64_t rank) {
  Ints strides = *getSpatial(n, n.getInts("strides"), rank),
       dilations = *getSpatial(n, n.getInts("dilations"), rank),
       pads = *getPads(n, rank), limits;
  for (int64_t axis = 0; axis < rank - 2; ++axis) {
    std::array<int64_t, 5> numbers = {n.size(1, axis).value_or(-1),
                                      strides[axis], dilations[axis],
                                      pads[axis], pads[axis + rank - 2]};
    if (llvm::any_of(numbers, [](int64_t number) {
          return number < 0 || number > INT32_MAX;
        }))
      return {};
    auto [kernel, stride, dilation, before, after] = numbers;
    int64_t padding = n.getString("padding") == "SAME" ? (kernel - 1) * dilation
                                                       : before + after;
    limits.append({-padding, stride - 1 - padding});
  }
  return limits;
}

/// The whole transposed convolution, cropped or filled up to the sizes asked
/// for.
static Values lowerTransposedConvolution(Lowering &n) {
  int64_t rank = getImageRank(n), first = n.isChannelsLast() ? 1 : 2;
  auto window = getWindow(n, rank, n.getInts("strides"));
  if (!window || n.rank(0) != 1 || n.size(0, 0) != rank)
    return {};
  std::optional<Ints> sizes = n.readInts(0);
  window->back() = n.intAttr(
      "group", sizes ? countGroups((*sizes)[n.isChannelsLast() ? rank - 1 : 1],
                                   n.size(1, -2))
                     : 1);
  Term input = toChannelsFirst(n, n.in(2), rank);
  Value whole = n.lead(n.makeOnnx(
      "ConvTranspose", {input, transposeFilter(n, n.in(1), rank)}, *window));
  Value lack =
      n.make("sub", {n.slice(n.toIndex(n.in(0)), first, first + rank - 2),
                     n.measure(whole, 2)});
  Value cropped =
      n.getString("padding") == "SAME"
          ? n.make("div", {n.make("max", {n.make("neg", lack), n.integer(0)}),
                           n.integer(2)})
          : n.ints(ArrayRef<int64_t>(*getPads(n, rank)).take_front(rank - 2));
  Value pads =
      n.concat({n.make("neg", cropped), n.make("add", {lack, cropped})});
  Value fitted = n.make(
      "pad",
      {whole, pads, {}, n.ints(llvm::to_vector(llvm::seq<int64_t>(2, rank)))},
      n.attr(kStrictAttr, n.b.getDenseI64ArrayAttr(limitGrowth(n, rank))));
  return {n.make("reshape", {toOwnLayout(n, fitted, rank), n.in(0)},
                 {n.intAttr("allowzero", 1), n.strict()})};
}

static Values lowerPool(Lowering &n) {
  int64_t rank = getImageRank(n);
  bool hasOperands = n.countInputs() == 3;
  auto window =
      getWindow(n, rank, hasOperands ? n.readInts(2) : n.getInts("strides"));
  auto kernel =
      getSpatial(n, hasOperands ? n.readInts(1) : n.getInts("ksize"), rank);
  if (!window || !kernel)
    return {};
  window->push_back(n.intsAttr("kernel_shape", *kernel));
  StringRef name = n.node.op().starts_with("Max") ? "max_pool" : "average_pool";
  return {toOwnLayout(
      n, n.lead(n.make(name, toChannelsFirst(n, n.in(0), rank), *window)),
      rank)};
}

/// With `is_training` it uses the batch's own statistics, and tf-keras makes
/// its layer norm of that.
static Values lowerBatchNorm(Lowering &n) {
  if (llvm::any_of(n.readers.drop_front(), std::identity()))
    return {};
  int64_t rank = n.getString("data_format").size() == 5 ? 5 : 4;
  NamedAttribute epsilon = n.realAttr("epsilon", n.getReal("epsilon", 1e-4F));
  SmallVector<Term> operands = n.ins();
  operands[0] = toChannelsFirst(n, operands[0], rank);
  if (!n.getFlag("is_training", true))
    return {
        toOwnLayout(n, n.lead(n.make("batch_norm", operands, epsilon)), rank)};
  Ints order = llvm::to_vector(llvm::seq(rank));
  std::swap(order[0], order[1]);
  Value whole = n.unsqueeze(n.transpose(operands[0], order), 0);
  Value result =
      n.lead(n.make("instance_norm", {whole, n.in(1), n.in(2)}, epsilon));
  return {toOwnLayout(
      n, n.transpose(n.make("squeeze", {result, n.ints(0)}), order), rank)};
}

static Values lowerBatchMatmul(Lowering &n) {
  std::array<bool, 2> isTransposed = {n.getFlag("adj_x"), n.getFlag("adj_y")};
  if ((isTransposed[0] && n.rank(0).value_or(0) < 2) ||
      (isTransposed[1] && n.rank(1).value_or(0) < 2)) {
    std::string equation =
        llvm::formatv("...{0},...{1}->...ik", isTransposed[0] ? "ji" : "ij",
                      isTransposed[1] ? "kj" : "jk");
    return {n.makeOnnx("Einsum", n.ins(), n.textAttr("equation", equation))};
  }
  SmallVector<Term> factors = n.ins();
  for (unsigned index : {0, 1}) {
    if (!isTransposed[index])
      continue;
    auto order = llvm::to_vector(llvm::seq(*n.rank(index)));
    std::swap(order.end()[-2], order.back());
    factors[index] = n.transpose(factors[index], order);
  }
  return {n.make("matmul", factors)};
}

/// Any but the nearest neighbour's gives f32.
static Values lowerResize(Lowering &n) {
  StringRef mode = n.node.op() == "ResizeBilinear"  ? "linear"
                   : n.node.op() == "ResizeBicubic" ? "cubic"
                                                    : "nearest";
  bool aligns = n.getFlag("align_corners"),
       isCentred = n.getFlag("half_pixel_centers");
  StringRef centred = mode == "nearest" ? "tf_half_pixel_for_nn" : "half_pixel";
  Term images = mode == "nearest" ? n.in(0) : n.widen(0);
  Value sizes = n.concat(
      {n.measure(images, 0, 1), n.toIndex(n.in(1)), n.measure(images, 3, 4)});
  return {n.make(
      "resize", {images, {}, {}, sizes},
      {n.textAttr("mode", mode),
       n.textAttr("nearest_mode", aligns ? "round_prefer_ceil" : "floor"),
       n.textAttr("coordinate_transformation_mode", aligns ? "align_corners"
                                                    : isCentred ? centred
                                                                : "asymmetric"),
       n.realAttr("cubic_coeff_a", isCentred ? -0.5F : -0.75F),
       n.intAttr("exclude_outside", mode == "cubic" && isCentred)})};
}

static Values lowerLrn(Lowering &n) {
  int64_t size =
      2 * std::clamp<int64_t>(n.getInt("depth_radius", 5), 0, INT32_MAX) + 1;
  Value result = n.makeOnnx(
      "LRN", toChannelsFirst(n, n.in(0), 4),
      {n.intAttr("size", size), n.realAttr("bias", n.getReal("bias", 1)),
       n.realAttr("beta", n.getReal("beta", 0.5)),
       n.realAttr("alpha", n.getReal("alpha", 1) * static_cast<float>(size))});
  return {toOwnLayout(n, n.lead(result), 4)};
}

void addLayerLowerers(Lowerers &all) {
  all["Conv2D"] = all["Conv3D"] = all["DepthwiseConv2dNative"] =
      lowerConvolution;
  all["Conv2DBackpropInput"] = all["Conv3DBackpropInputV2"] =
      lowerTransposedConvolution;
  all["AvgPool"] = all["AvgPool3D"] = all["MaxPool"] = all["MaxPool3D"] =
      all["MaxPoolV2"] = lowerPool;
  all["FusedBatchNorm"] = all["FusedBatchNormV2"] = all["FusedBatchNormV3"] =
      lowerBatchNorm;
  all["BatchMatMul"] = all["BatchMatMulV2"] = lowerBatchMatmul;
  all["ResizeBicubic"] = all["ResizeBilinear"] = all["ResizeNearestNeighbor"] =
      lowerResize;
  all["LRN"] = lowerLrn;
  all["MatMul"] = [](Lowering &n) -> Values {
    return {n.make("gemm", n.ins(),
                   {n.intAttr("transA", n.getFlag("transpose_a")),
                    n.intAttr("transB", n.getFlag("transpose_b"))})};
  };
  all["Einsum"] = [](Lowering &n) -> Values {
    return {n.makeOnnx("Einsum", n.ins(),
                       n.textAttr("equation", n.getString("equation")))};
  };
  all["DepthToSpace"] = all["SpaceToDepth"] = [](Lowering &n) -> Values {
    Value result = n.makeOnnx(n.node.op(), toChannelsFirst(n, n.in(0), 4),
                              n.intAttr("blocksize", n.getInt("block_size")));
    return {toOwnLayout(n, n.lead(result), 4)};
  };
}

} // namespace amp::tf
