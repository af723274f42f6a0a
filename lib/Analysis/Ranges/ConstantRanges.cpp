#include "Ranges/ConstantRanges.h"

#include "amp/Dialect/ConstantStreams.h"
#include "amp/Dialect/Precision.h"

#include <cmath>

using namespace mlir;
using namespace amp;

/// How many elements stand for a large constant in its estimate.
static constexpr int64_t kSampleSize = 2048;

ConstantRanges::Entry ConstantRanges::ofFloats(ElementsAttr elements) const {
  int64_t count = elements.getNumElements();
  int64_t taken = std::min(count, kSampleSize);
  bool whole = taken == count;
  auto positions = llvm::to_vector(llvm::seq(taken));
  if (!whole) {
    // A prime step does not fall in with the length of a row.
    for (int64_t &position : positions)
      position = position * 2654435761 % count;
    llvm::sort(positions);
  }
  SmallVector<float> sample(taken);
  Entry entry{.fit = checkFit(elements, low, positions, sample)};
  bool fits = !entry.fit.overflows && !entry.fit.vanishes;
  if (fits)
    roundToLow(sample, low);
  auto stored = [&](double value) {
    auto number = static_cast<float>(value);
    if (fits)
      roundToLow(number, low);
    return number;
  };
  Interval bounds{stored(entry.fit.least), stored(entry.fit.greatest)};
  double largest = stored(entry.fit.largest);

  Interval seen{Interval::kInfinity, -Interval::kInfinity};
  std::vector<double> magnitudes;
  magnitudes.reserve(taken);
  for (double value : sample) {
    if (!std::isfinite(value))
      continue;
    whole = whole && value == std::floor(value);
    seen = {std::min(seen.lo, value), std::max(seen.hi, value)};
    if (value != 0)
      magnitudes.push_back(std::abs(value));
  }

  // Trained weights have outliers and dead channels, and later layers make up
  // for both. So the estimate is four deviations of the normal distribution
  // that has the same ninth decile.
  double reach = largest;
  if (largest < Range::kHuge && !magnitudes.empty()) {
    auto decile = magnitudes.begin() + magnitudes.size() * 9 / 10;
    std::ranges::nth_element(magnitudes, decile);
    reach = std::clamp(2.4 * *decile, largest / 1024, largest);
  }
  if (seen.lo > seen.hi)
    seen = {0, 0};
  Interval likely{std::isfinite(bounds.lo) ? bounds.lo : seen.lo,
                  std::isfinite(bounds.hi) ? bounds.hi : seen.hi};
  entry.range = {bounds, clamp(likely, {-reach, reach}), Origin::Constant,
                 whole};
  entry.density =
      std::max<double>(magnitudes.size(), 1) / std::max<double>(taken, 1);
  entry.range.hasSentinel = largest >= Range::kHuge && entry.density < 1 &&
                            (bounds.lo == 0 || bounds.hi == 0);
  return entry;
}

/// Of `count` integers of the type T.
template <typename T>
static std::pair<int64_t, int64_t> scanIntegers(const ConstantReader &read,
                                                size_t count) {
  static constexpr size_t kPiece = 1 << 16;
  T least = std::numeric_limits<T>::max();
  T greatest = std::numeric_limits<T>::min();
  std::vector<char> room(std::min(count, kPiece) * sizeof(T));
  for (size_t start = 0; start < count; start += kPiece) {
    size_t size = std::min(count - start, kPiece) * sizeof(T);
    ArrayRef<char> bytes = read(start * sizeof(T), {room.data(), size});
    for (size_t at = 0; at < size; at += sizeof(T)) {
      T value;
      std::memcpy(&value, bytes.data() + at, sizeof(T));
      least = std::min(least, value);
      greatest = std::max(greatest, value);
    }
  }
  return {least, greatest};
}

/// The largest unsigned integers come out negative.
static std::pair<int64_t, int64_t> findExtremes(ElementsAttr elements) {
  if (elements.empty())
    return {0, 0};
  Type type = elements.getElementType();
  bool isUnsigned = type.isUnsignedInteger();
  int64_t width = getByteWidth(type);
  return (
      width == 8   ? scanIntegers<int64_t>
      : width == 4 ? isUnsigned ? scanIntegers<uint32_t> : scanIntegers<int32_t>
      : width == 2 ? isUnsigned ? scanIntegers<uint16_t> : scanIntegers<int16_t>
      : isUnsigned ? scanIntegers<uint8_t>
                   : scanIntegers<int8_t>)(getReader(elements),
                                           elements.getNumElements());
}

ConstantRanges::Entry ConstantRanges::get(ElementsAttr elements) {
  auto [found, isNew] = known.try_emplace(elements);
  Entry &entry = found->second;
  Type type = elements.getElementType();
  if (!isNew || !isPlainElement(type))
    return entry;
  if (toFloatSet(type)) {
    entry = ofFloats(
        type.isF64()
            ? convertElements(elements, Float32Type::get(low.getContext()))
            : elements);
    return entry;
  }
  auto [least, greatest] = findExtremes(elements);
  Interval bounds{static_cast<double>(least), static_cast<double>(greatest)};
  if (type.isUnsignedInteger() && least < 0)
    bounds = {0, Interval::kInfinity};
  entry.range = {bounds, clamp(bounds, {-0x1p64, 0x1p64}), Origin::Constant,
                 true};
  return entry;
}
