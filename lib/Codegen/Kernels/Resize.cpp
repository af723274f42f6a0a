// Resizing. Coordinates are worked out at compile time, into a table for each
// axis, so that both targets break ties alike.
#include "Kernels/Elements.h"
#include "amp/Dialect/Constants.h"
#include "amp/Runtime/Routines.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

using namespace mlir;

namespace amp::codegen {
namespace {

double findCoordinate(StringRef mode, const ResizedAxis &axis, int64_t index) {
  auto x = static_cast<double>(index);
  auto input = static_cast<double>(axis.inputSize);
  auto output = static_cast<double>(axis.outputSize);
  if (mode == "asymmetric")
    return x / axis.scale;
  if (mode == "align_corners")
    return output == 1 ? 0 : x * (input - 1) / (output - 1);
  if (mode == "tf_half_pixel_for_nn")
    return (x + 0.5) / axis.scale;
  if (mode == "pytorch_half_pixel" && output == 1)
    return 0;
  double centre = (x + 0.5) / axis.scale - 0.5;
  if (mode == "half_pixel_symmetric")
    return centre + (input - output / axis.scale) / 2;
  return centre;
}

double roundCoordinate(StringRef mode, double x) {
  // A scale is a rounded ratio, which must not tip a tie or a whole number.
  x = static_cast<float>(x);
  if (mode == "floor")
    return std::floor(x);
  if (mode == "ceil")
    return std::ceil(x);
  return mode == "round_prefer_ceil" ? std::floor(x + 0.5) : std::ceil(x - 0.5);
}

template <typename T>
rt::View upload(Storage &storage, rt::DType type, const std::vector<T> &table) {
  return storage.addTable(type, {reinterpret_cast<const char *>(table.data()),
                                 table.size() * sizeof(T)});
}

} // namespace

ResizeTable makeResizeTable(Operation *resize, const ResizedAxis &axis) {
  auto op = cast<ResizeOp>(resize);
  ResizeTable table;
  table.taps = op.getMode() == "nearest" ? 1 : op.getMode() == "linear" ? 2 : 4;
  bool isLinear = table.taps == 2;
  // Antialiasing stretches the filter by as much as the axis shrinks.
  double density = 1;
  if (table.taps > 1 && op->hasAttr("antialias") && axis.outputSize > 0)
    density = std::min(axis.scale, 1.0);
  if (density < 1)
    table.taps =
        2 * static_cast<int64_t>(std::ceil((isLinear ? 1 : 2) / density));
  for (int64_t index = 0; index < axis.outputSize; ++index) {
    double x =
        findCoordinate(op.getCoordinateTransformationMode(), axis, index);
    int64_t first =
        table.taps == 1
            ? static_cast<int64_t>(roundCoordinate(op.getNearestMode(), x))
            : static_cast<int64_t>(std::floor(x)) + 1 - table.taps / 2;
    double total = 0;
    for (int64_t position = first; position < first + table.taps; ++position) {
      int64_t nearest =
          std::max<int64_t>(std::min(position, axis.inputSize - 1), 0);
      double distance = std::abs(x - static_cast<double>(position)) * density;
      double weight = 1;
      if (table.taps > 1 &&
          (distance > 2 || (op.getExcludeOutside() && nearest != position)))
        weight = 0;
      else if (isLinear)
        weight = std::max(1 - distance, 0.0);
      else if (table.taps > 1)
        weight =
            rt::weighCubic(op.getCubicCoeffA().convertToDouble(), distance);
      table.positions.push_back(nearest);
      table.weights.push_back(weight);
      total += weight;
    }
    for (double &weight : MutableArrayRef(table.weights).take_back(table.taps))
      weight /= total;
  }
  return table;
}

Scalar emitResize(Elements &elements, ResizeOp op, const Index &index) {
  KernelBuilder &b = elements.builder;
  Shape input = getShape(op.getInput()), output = getShape(op.getResult());
  SmallVector<double> scales;
  if (op.getScales() && !isEmpty(op.getScales()))
    scales = getReals(getConstant(op.getScales()));
  Type element = getElementType(op.getResult());
  Type real = element.isF64() ? b.getF64Type() : b.getF32Type();

  struct Lookup {
    size_t axis;
    rt::View positions, weights;
  };
  std::vector<Lookup> lookups;
  rt::Dims taps;
  for (size_t i = 0; i < input.size(); ++i) {
    double ratio =
        static_cast<double>(output[i]) / static_cast<double>(input[i]);
    ResizedAxis axis{input[i], output[i], scales.empty() ? ratio : scales[i]};
    if (axis.inputSize == 0 || (axis.scale == 1 && ratio == 1))
      continue;
    ResizeTable table = makeResizeTable(op, axis);
    std::vector<float> narrow(table.weights.begin(), table.weights.end());
    Storage &storage = elements.storage;
    lookups.push_back({i, upload(storage, rt::DType::I64, table.positions),
                       real.isF64()
                           ? upload(storage, rt::DType::F64, table.weights)
                           : upload(storage, rt::DType::F32, narrow)});
    taps.push_back(table.taps);
  }

  auto getEntry = [&](size_t i, const Index &tap) {
    return Index{index[lookups[i].axis] * taps[i] + tap[i]};
  };
  auto read = [&](const Index &tap) {
    Index source = index;
    for (auto [i, lookup] : llvm::enumerate(lookups))
      source[lookup.axis] = b.variable(
          input[lookup.axis],
          b.load(lookup.positions, getEntry(i, tap), b.getI64Type()).value);
    return elements.get(op.getInput(), source);
  };
  if (getCount(taps) == 1)
    return read(Index(taps.size()));

  auto addTap = [&](const Expr &flat, const Scalars &sum) {
    Index tap = b.delinearize(flat, taps);
    Scalar term = convert(read(tap), real);
    for (auto [i, lookup] : llvm::enumerate(lookups))
      term = term * b.load(lookup.weights, getEntry(i, tap), real);
    return Scalars{sum[0] + term};
  };
  Scalar sum = b.fold(getCount(taps), kMaxUnrolledTaps,
                      {makeNumber(b, real, 0)}, addTap)[0];
  return element.isFloat() ? sum : sum.apply<math::RoundEvenOp>();
}

} // namespace amp::codegen
