// Typed ops that make, measure or rearrange tensors.
#include "Execute/Call.h"
#include "amp/Dialect/Geometry.h"

#include <numeric>

using namespace mlir;

namespace amp::exec {

static Dims countUpTo(int64_t count) {
  Dims numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

Array padAxis(const Array &array, int64_t axis, int64_t before, int64_t after,
              const Array &fill) {
  if (before == 0 && after == 0)
    return array;
  auto border = [&](int64_t size) {
    Dims dims = array.dims;
    dims[axis] = size;
    return broadcast(fill, dims);
  };
  return concatenate({border(before), array, border(after)}, axis);
}

/// The position in [0, size) whose element a mode repeats at `position`.
static int64_t foldPosition(StringRef mode, int64_t position, int64_t size) {
  if (size <= 1 || mode == "edge")
    return std::max<int64_t>(std::min(position, size - 1), 0);
  int64_t period = mode == "wrap" ? size : 2 * (size - 1);
  int64_t phase = llvm::mod(position, period);
  return mode == "wrap" ? phase : std::min(phase, period - phase);
}

static Array evaluatePad(const Call &call, const Dims &shape) {
  Array result = call[0];
  StringRef mode = call.getString("mode", "constant");
  Array fill = call.has(2) && call[2].count() == 1 ? call[2]
                                                   : makeScalar(0, result.type);
  Dims pads = call.readInts(1);
  Dims axes = call.has(3) ? call.readInts(3) : countUpTo(result.rank());
  for (auto [given, before] : llvm::zip(axes, pads)) {
    int64_t axis = checkAxis(given, result.rank()), length = shape[axis];
    // Negative pads crop first, and the mode sees only what is left.
    int64_t first = std::max<int64_t>(-before, 0);
    int64_t start = std::clamp<int64_t>(before, 0, length);
    int64_t size =
        std::clamp<int64_t>(result.dims[axis] - first, 0, length - start);
    result = slice(result, axis, first, size);
    if (mode == "constant" || size == length) {
      result = padAxis(result, axis, start, length - start - size, fill);
      continue;
    }
    Dims positions = countUpTo(length);
    for (int64_t &position : positions)
      position = foldPosition(mode, position - start, size);
    result = gather(result, axis, positions);
  }
  return result;
}

static Array evaluateSlice(const Call &call) {
  Array result = call[0];
  Dims starts = call.readInts(1), ends = call.readInts(2);
  Dims axes = call.has(3) ? call.readInts(3) : countUpTo(std::ssize(starts));
  Dims steps = call.has(4) ? call.readInts(4) : Dims(starts.size(), 1);
  for (auto [given, start, end, step] : llvm::zip(axes, starts, ends, steps)) {
    int64_t axis = checkAxis(given, result.rank());
    SliceRange range = resolveSlice(result.dims[axis], start, end, step);
    result = slice(result, axis, range.start, range.count, range.step);
  }
  return result;
}

static Array evaluateTile(const Call &call, const Dims &shape) {
  Array repeated = call[0];
  Dims repeats = call.readInts(1);
  for (int64_t axis = repeated.rank(); axis-- > 0;) {
    repeated = insertAxis(repeated, axis);
    repeated.dims[axis] = repeats[axis];
  }
  return reshape(repeated, shape);
}

Dims locateElements(const Dims &dims, const Array &indices, int64_t axis) {
  bool fits = indices.dims.size() == dims.size();
  for (int64_t d = 0; fits && d < indices.rank(); ++d)
    fits = d == axis || indices.dims[d] <= dims[d];
  if (!fits)
    fail("it cannot index {0} with {1}", rt::toString(dims),
         rt::toString(indices.dims));
  Dims offsets = readInts(indices), index(dims.size());
  for (int64_t &offset : offsets) {
    int64_t position = checkPosition(std::exchange(offset, 0), dims[axis]);
    for (int64_t d = 0; d < indices.rank(); ++d)
      offset = offset * dims[d] + (d == axis ? position : index[d]);
    for (size_t d : llvm::reverse(llvm::seq(dims.size()))) {
      if (++index[d] < indices.dims[d])
        break;
      index[d] = 0;
    }
  }
  return offsets;
}

Array gatherElements(const Array &array, const Array &indices, int64_t axis) {
  return reshape(gather(reshape(array, {array.count()}), 0,
                        locateElements(array.dims, indices, axis)),
                 indices.dims);
}

static Array evaluateRange(const Call &call, const Dims &shape) {
  DType type = call.getResultType();
  DType wide = type == DType::F16 || type == DType::BF16 ? DType::F32 : type;
  rt::Tensor counts = allocate(DType::I64, shape);
  auto *first = reinterpret_cast<int64_t *>(counts.data.data());
  std::iota(first, first + shape[0], 0);
  auto bound = [&](size_t index) {
    return reshape(convert(call[index], wide), {});
  };
  Array steps = call.kernels.map(
      "amp.mul", {convert(Array(std::move(counts)), wide), bound(2)});
  return convert(call.kernels.map("amp.add", {bound(0), steps}), type);
}

Data evaluateSplit(const Call &call) {
  const Array &input = call[0];
  int64_t axis = checkAxis(call.getInt("axis"), input.rank());
  int64_t length = input.dims[axis], parts = call.op->getNumResults();
  Dims sizes = call.readInts(1);
  if (sizes.empty() && parts > 0) {
    sizes.assign(parts, llvm::divideCeilSigned(length, parts));
    sizes.back() = length - sizes.front() * (parts - 1);
  }
  Data results;
  int64_t start = 0;
  for (int64_t size : sizes)
    if (size >= 0 && size <= length - start)
      results.push_back(
          slice(input, axis, std::exchange(start, start + size), size));
  if (start != length || results.size() != sizes.size() ||
      std::ssize(sizes) != parts)
    fail("it cannot split axis {0} of {1} into {2} parts of sizes {3:$[, ]}",
         axis, rt::toString(input.dims), parts, llvm::iterator_range(sizes));
  return results;
}

Array evaluateMovement(const Call &call, const Dims &shape) {
  auto getAxis = [&] { return checkAxis(call.getInt("axis"), call[0].rank()); };
  return TypeSwitch<Operation *, Array>(call.op)
      .Case([&](ConstantOfShapeOp op) {
        return broadcast(Array(op.getValue()), shape);
      })
      .Case([&](ShapeOp) {
        int64_t rank = call[0].rank();
        int64_t start = resolveSlice(rank, call.getInt("start"), rank, 1).start;
        return convert(slice(makeInts(call[0].dims), 0, start, shape[0]),
                       call.getResultType());
      })
      .Case([&](SizeOp) {
        return convert(reshape(makeInts(call[0].count()), {}),
                       call.getResultType());
      })
      .Case<ReshapeOp, FlattenOp, SqueezeOp, UnsqueezeOp>(
          [&](auto) { return reshape(call[0], shape); })
      .Case([&](TransposeOp) {
        Dims reversed = countUpTo(call[0].rank());
        std::ranges::reverse(reversed);
        return transpose(call[0], call.getInts("perm", reversed));
      })
      .Case([&](ConcatOp) {
        return concatenate(
            llvm::map_to_vector<2>(call.operands,
                                   [](auto &part) { return part.getTensor(); }),
            getAxis());
      })
      .Case([&](GatherOp) {
        return reshape(gather(call[0], getAxis(), call.readInts(1)), shape);
      })
      .Case([&](ExpandOp) { return broadcast(call[0], shape); })
      .Case([&](GatherElementsOp) {
        return gatherElements(call[0], call[1], getAxis());
      })
      .Case([&](RangeOp) { return evaluateRange(call, shape); })
      .Case([&](TileOp) { return evaluateTile(call, shape); })
      .Case([&](SliceOp) { return evaluateSlice(call); })
      .Case([&](PadOp) { return evaluatePad(call, shape); })
      .Default([](Operation *) -> Array {
        fail("there is no kernel for this operator");
      });
}

} // namespace amp::exec
