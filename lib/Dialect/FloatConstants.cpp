// Converts float constants, and finds what narrowing does to them.

#include "ConstantStore.h"
#include "Narrowing.h"
#include "mlir/IR/DialectResourceBlobManager.h"

#include <cmath>

using namespace mlir;
using namespace amp;

/// Conversions go through f32 in chunks that stay in the nearest cache.
static constexpr size_t kChunk = 2048;

/// Calls `visit` with consecutive chunks of `count` elements from `first` on,
/// as f32, and where each starts among them.
static void forEachChunk(const ConstantReader &read, FloatSet type,
                         size_t first, size_t count,
                         function_ref<void(size_t, ArrayRef<float>)> visit) {
  size_t width = type == kF32 ? 4 : 2;
  SmallVector<char, 1024> room;
  room.resize_for_overwrite(count * width);
  ArrayRef<char> bytes = read(first * width, room);
  std::array<float, kChunk> chunk;
  for (size_t start = 0; start < count; start += kChunk) {
    size_t size = std::min(kChunk, count - start);
    widenToF32(type, bytes.data() + start * width, chunk.data(), size);
    visit(start, ArrayRef(chunk).take_front(size));
  }
}

static ConstantReader getConverter(ElementsAttr elements, Type to) {
  FloatSet from = toFloatSet(elements.getElementType());
  ConstantReader read = getReader(elements);
  if (from == kF64) {
    from = kF32;
    read = [read](size_t offset, MutableArrayRef<char> room) {
      std::vector<char> wide(2 * room.size());
      narrowDoubles(read(2 * offset, wide).data(), room.data(),
                    room.size() / sizeof(float));
      return room;
    };
  }
  return [read = std::move(read), from, to = toFloatSet(to),
          width = getByteWidth(to)](size_t offset, MutableArrayRef<char> room) {
    forEachChunk(read, from, offset / width, room.size() / width,
                 [&](size_t start, ArrayRef<float> chunk) {
                   storeFromF32(chunk.data(), to, room.data() + start * width,
                                chunk.size());
                 });
    return room;
  };
}

/// One element of a large splat, which stands for them all. Otherwise null.
static DenseElementsAttr shrinkSplat(ElementsAttr elements) {
  auto splat = dyn_cast<SplatElementsAttr>(elements);
  return splat && splat.size() > kLargeConstant
             ? splat.resizeSplat(splat.getType().clone(ArrayRef<int64_t>()))
             : nullptr;
}

ElementsAttr amp::convertElements(ElementsAttr elements, Type to) {
  if (elements.getElementType() == to)
    return elements;
  auto type = RankedTensorType::get(elements.getShapedType().getShape(), to);
  if (DenseElementsAttr one = shrinkSplat(elements))
    return cast<DenseElementsAttr>(convertElements(one, to)).resizeSplat(type);
  auto resource = dyn_cast<DenseResourceElementsAttr>(elements);
  if (!resource)
    return DenseElementsAttr::getFromRawBuffer(
        type, readWhole(getConverter(elements, to), getByteSize(type)).bytes);
  StringRef suffix = to.isBF16() ? "_bf" : "_f";
  return readElements(type,
                      (resource.getRawHandle().getKey() + suffix +
                       Twine(to.getIntOrFloatBitWidth()))
                          .str(),
                      getConverter(elements, to));
}

void amp::roundToLow(MutableArrayRef<float> values, Type low) {
  SmallVector<char, 2 * kChunk> narrow;
  narrow.resize_for_overwrite(2 * values.size());
  storeFromF32(values.data(), toFloatSet(low), narrow.data(), values.size());
  widenToF32(toFloatSet(low), narrow.data(), values.data(), values.size());
}

Fit amp::checkFit(ElementsAttr elements, Type low, ArrayRef<int64_t> positions,
                  MutableArrayRef<float> picked) {
  if (DenseElementsAttr one = shrinkSplat(elements)) {
    std::ranges::fill(picked, static_cast<float>(getReals(one).front()));
    return checkFit(one, low);
  }
  FloatSet from = toFloatSet(elements.getElementType()), to = toFloatSet(low);
  ConstantReader read = getReader(elements);
  size_t width = getByteWidth(elements.getElementType());
  size_t size = getByteSize(elements.getShapedType());
  // Each piece has its own sums, so that threads do not change the result.
  SmallVector<Rounding, 1> pieces(llvm::divideCeil(size, kPieceBytes));
  forEachPiece(size, [&](size_t offset, size_t length) {
    size_t first = offset / width;
    size_t next = llvm::lower_bound(positions, first) - positions.begin();
    forEachChunk(read, from, first, length / width,
                 [&](size_t start, ArrayRef<float> chunk) {
                   std::array<char, 2 * kChunk> narrow;
                   std::array<float, kChunk> rounded;
                   storeFromF32(chunk.data(), to, narrow.data(), chunk.size());
                   widenToF32(to, narrow.data(), rounded.data(), chunk.size());
                   pieces[offset / kPieceBytes].add(measureRounding(
                       chunk.data(), rounded.data(), chunk.size()));
                   for (start += first; next < positions.size() &&
                                        positions[next] - start < chunk.size();
                        ++next)
                     picked[next] = chunk[positions[next] - start];
                 });
  });
  Rounding all;
  for (const Rounding &piece : pieces)
    all.add(piece);

  Fit fit{.overflows = std::isinf(all.error), .largest = all.largest};
  fit.vanishes = !fit.overflows && all.error > 1e-4 * all.norm;
  if (all.least <= all.greatest) {
    fit.least = all.least;
    fit.greatest = all.greatest;
  }
  if (elements.getNumElements() > kLargeConstant) {
    ConstantStore::of(low.getContext()).fits[{elements, low}] = fit;
    countAsDone(*low.getContext(), size);
  }
  return fit;
}

Fit amp::checkFit(ElementsAttr elements, Type low) {
  auto &fits = ConstantStore::of(low.getContext()).fits;
  auto known = fits.find({elements, low});
  return known == fits.end() ? checkFit(elements, low, {}, {}) : known->second;
}
