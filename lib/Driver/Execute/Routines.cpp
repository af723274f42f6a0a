// Foreign ops that are routines of the runtime: their checks and attributes.
#include "amp/Runtime/Routines.h"

#include "Execute/Call.h"
#include "amp/Dialect/Names.h"

#include <cmath>

using namespace mlir;

namespace amp::exec {

template <typename T>
static T take(rt::Expected<T> result) {
  check(result.status());
  return std::move(*result);
}

[[noreturn]] static void failShapes(const Call &call) {
  SmallVector<std::string> shapes;
  for (const Datum &operand : call.operands)
    if (operand.tensor)
      shapes.push_back(rt::toString(operand.tensor->dims));
  fail("the shapes of its inputs do not suit it: {0}",
       llvm::join(shapes, ", "));
}

/// The position of the attribute's value among `known`, of which the first is
/// the default.
static size_t readChoice(const Call &call, StringRef name,
                         ArrayRef<StringRef> known) {
  StringRef given = call.getString(name, known.front());
  const StringRef *found = llvm::find(known, given);
  if (found == known.end())
    fail("{0} '{1}' is not supported", name, given);
  return found - known.begin();
}

static Data runTopK(const Call &call) {
  const Array &input = call[0];
  int64_t axis = checkAxis(call.getInt("axis", -1), input.rank());
  int64_t count = call.has(1) ? readInt(call[1], "k") : call.getInt("k");
  if (count < 0 || count > input.dims[axis])
    fail("it takes {0} of {1} elements", count, input.dims[axis]);
  int64_t last = input.rank() - 1;
  Array rows = moveAxis(input, axis, last);
  Dims dims = rows.dims;
  dims.back() = count;
  Dims top =
      take(rt::findTop(*toTensor(rows), count, call.getInt("largest", 1) != 0));
  Array indices = moveAxis(reshape(makeInts(top), dims), last, axis);
  return {gatherElements(input, indices, axis), indices};
}

static Data runNonZero(const Call &call) {
  Array input = call[0].rank() ? call[0] : insertAxis(call[0], 0);
  Dims found = take(rt::findNonZero(*toTensor(input)));
  return {reshape(makeInts(found),
                  {input.rank(), std::ssize(found) / input.rank()})};
}

/// The first operand and the axis to work along. With none, it is flattened.
static std::pair<Array, int64_t> getSlices(const Call &call) {
  if (!call.get("axis"))
    return {reshape(call[0], {call[0].count()}), 0};
  return {call[0], checkAxis(call.getInt("axis"), call[0].rank())};
}

static Data runCompress(const Call &call) {
  auto [input, axis] = getSlices(call);
  if (call[1].rank() != 1)
    failShapes(call);
  return {gather(input, axis, take(rt::findNonZero(*toTensor(call[1]))))};
}

static Data runUnique(const Call &call) {
  auto [input, axis] = getSlices(call);
  rt::Distinct distinct = take(rt::findDistinct(
      *toTensor(moveAxis(input, axis, 0)), call.getInt("sorted", 1) != 0));
  return {gather(input, axis, distinct.firsts), makeInts(distinct.firsts),
          makeInts(distinct.numbers), makeInts(distinct.counts)};
}

static Data scatterAt(const Call &call, const Dims &offsets) {
  auto combine = static_cast<rt::Combine>(
      readChoice(call, "reduction", {"none", "add", "mul", "min", "max"}));
  rt::Tensor result = *toTensor(call[0]);
  check(rt::scatter(result, offsets, *toTensor(convert(call[2], result.type)),
                    combine));
  return {std::move(result)};
}

static Data runScatterElements(const Call &call) {
  if (call[1].dims != call[2].dims)
    failShapes(call);
  return scatterAt(
      call, locateElements(call[0].dims, call[1],
                           checkAxis(call.getInt("axis"), call[0].rank())));
}

static Data runScatterNd(const Call &call) {
  ArrayRef<int64_t> data = call[0].dims, indices = call[1].dims;
  if (indices.empty() || indices.back() > std::ssize(data))
    failShapes(call);
  int64_t depth = indices.back();
  Dims expected = indices.drop_back(), offsets(rt::elementCount(expected));
  llvm::append_range(expected, data.drop_front(depth));
  if (call[2].dims != expected)
    failShapes(call);
  Dims tuples = call.readInts(1);
  for (auto [i, offset] : llvm::enumerate(offsets)) {
    for (int64_t axis = 0; axis < depth; ++axis)
      offset = offset * data[axis] +
               checkPosition(tuples[i * depth + axis], data[axis]);
    offset *= rt::elementCount(data.drop_front(depth));
  }
  return scatterAt(call, offsets);
}

static Data runSuppression(const Call &call) {
  const Dims &scores = call[1].dims;
  if (scores.size() != 3 || call[0].dims != Dims{scores[0], scores[2], 4})
    failShapes(call);
  auto read = [&](size_t index) -> std::optional<double> {
    if (!call.has(index) || call[index].count() == 0)
      return std::nullopt;
    return readReals(call[index]).front();
  };
  rt::Suppression options{read(2) ? call.readInts(2).front() : 0,
                          read(3).value_or(0), read(4),
                          call.getInt("center_point_box") != 0};
  Dims kept =
      take(rt::suppressBoxes(*toTensor(call[0]), *toTensor(call[1]), options));
  return {reshape(makeInts(kept), {std::ssize(kept) / 3, 3})};
}

static Data runRoiAlign(const Call &call) {
  // Before opset 16 there was no shift by half a pixel.
  bool isOld = cast<ForeignOp>(call.op).getVersion().value_or(16) < 16;
  rt::RoiAlignment options{
      call.getInt("output_height", 1),
      call.getInt("output_width", 1),
      call.getInt("sampling_ratio"),
      call.getReal("spatial_scale", 1),
      !isOld && readChoice(call, "coordinate_transformation_mode",
                           {"half_pixel", "output_half_pixel"}) == 0,
      readChoice(call, "mode", {"avg", "max"}) == 1};
  if (options.height < 1 || options.width < 1)
    fail("its output's height and width must be at least 1");
  if (call[0].rank() != 4 || call[1].dims != Dims{call[2].count(), 4})
    failShapes(call);
  Dims batches = call.readInts(2);
  for (int64_t &batch : batches)
    batch = checkPosition(batch, call[0].dims[0]);
  return {take(rt::alignRegions(*toTensor(call[0]), *toTensor(call[1]), batches,
                                options))};
}

static Data runGridSample(const Call &call) {
  using Mode = rt::GridSampling::Mode;
  const Dims &images = call[0].dims, &grid = call[1].dims;
  if (images.size() < 3 || grid.size() != images.size() ||
      grid[0] != images[0] || grid.back() != std::ssize(images) - 2)
    failShapes(call);
  constexpr std::array kModes = {Mode::Linear, Mode::Linear, Mode::Nearest,
                                 Mode::Cubic, Mode::Cubic};
  rt::GridSampling options{
      kModes[readChoice(call, "mode",
                        {"linear", "bilinear", "nearest", "cubic", "bicubic"})],
      static_cast<rt::GridSampling::Outside>(
          readChoice(call, "padding_mode", {"zeros", "border", "reflection"})),
      call.getInt("align_corners") != 0};
  return {
      take(rt::sampleGrid(*toTensor(call[0]), *toTensor(call[1]), options))};
}

template <double (*Function)(double)>
static Data runFunction(const Call &call) {
  return {take(rt::mapReals(*toTensor(call[0]), Function))};
}

static Data runBitwise(const Call &call) {
  using Function = uint64_t (*)(uint64_t, uint64_t);
  static const llvm::StringMap<Function> kFunctions = {
      {"BitwiseAnd", [](uint64_t x, uint64_t y) { return x & y; }},
      {"BitwiseOr", [](uint64_t x, uint64_t y) { return x | y; }},
      {"BitwiseXor", [](uint64_t x, uint64_t y) { return x ^ y; }},
      {"BitwiseNot", [](uint64_t x, uint64_t) { return ~x; }},
      {"LEFT", [](uint64_t x, uint64_t y) { return y < 64 ? x << y : 0; }},
      {"RIGHT", [](uint64_t x, uint64_t y) { return y < 64 ? x >> y : 0; }}};
  StringRef kind = cast<ForeignOp>(call.op).getKind();
  if (kind == "BitShift")
    kind = readChoice(call, "direction", {"LEFT", "RIGHT"}) ? "RIGHT" : "LEFT";
  const Array &lhs = call[0], &rhs = call[kind == "BitwiseNot" ? 0 : 1];
  Dims dims = broadcastDims(lhs.dims, rhs.dims);
  return {take(rt::mapBits(*toTensor(broadcast(lhs, dims)),
                           *toTensor(broadcast(rhs, dims)),
                           kFunctions.lookup(kind)))};
}

static Data runBitCast(const Call &call) {
  rt::Tensor bits = *toTensor(call[0]);
  DType type = call.getResultType();
  if (rt::byteWidth(type) != call[0].width())
    fail("it cannot read {0} as {1}", rt::toString(bits.type),
         rt::toString(type));
  // A boolean must be 0 or 1.
  bits.type = type == DType::Bool ? DType::U8 : type;
  return {convert(Array(std::move(bits)), type)};
}

Routine findRoutine(ForeignOp op) {
  static const llvm::StringMap<Routine> kRoutines = {
      {"Acos", runFunction<::acos>},
      {"Acosh", runFunction<::acosh>},
      {"Asin", runFunction<::asin>},
      {"Asinh", runFunction<::asinh>},
      {"Atan", runFunction<::atan>},
      {"Atanh", runFunction<::atanh>},
      {"BitCast", runBitCast},
      {"BitShift", runBitwise},
      {"BitwiseAnd", runBitwise},
      {"BitwiseNot", runBitwise},
      {"BitwiseOr", runBitwise},
      {"BitwiseXor", runBitwise},
      {"Compress", runCompress},
      {"Cosh", runFunction<::cosh>},
      {"GridSample", runGridSample},
      {"NonMaxSuppression", runSuppression},
      {"NonZero", runNonZero},
      {"RandomNormal", drawRandom},
      {"RandomNormalLike", drawRandom},
      {"RandomUniform", drawRandom},
      {"RandomUniformLike", drawRandom},
      {"RoiAlign", runRoiAlign},
      {"Scatter", runScatterElements},
      {"ScatterElements", runScatterElements},
      {"ScatterND", runScatterNd},
      {"Sinh", runFunction<::sinh>},
      {"Tan", runFunction<::tan>},
      {"TopK", runTopK},
      {"Unique", runUnique}};
  if (op.getFormat() == kTensorFlowFormat)
    return op.getKind() == "CropAndResize" ? cropAndResize
           : op.getKind() == "CombinedNonMaxSuppression"
               ? suppressCombined
               : findTensorListRoutine(op.getKind());
  if (op.getFormat() != "onnx")
    return nullptr;
  Routine routine = kRoutines.lookup(op.getKind());
  return routine ? routine : findSequenceRoutine(op.getKind());
}

} // namespace amp::exec
