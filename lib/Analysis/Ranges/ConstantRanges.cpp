#include "Ranges/ConstantRanges.h"

#include "amp/Dialect/Precision.h"

#include <cmath>

using namespace mlir;
using namespace amp;

/// How many elements stand for a large constant in its estimate.
static constexpr int64_t kSampleSize = 2048;

static double readFloat(const char *bytes, FloatType type) {
  uint64_t bits = 0;
  std::memcpy(&bits, bytes, getByteWidth(type));
  return APFloat(type.getFloatSemantics(), APInt(type.getWidth(), bits))
      .convertToDouble();
}

static double roundTo(double value, FloatType type) {
  APFloat number(value);
  bool inexact = false;
  number.convert(type.getFloatSemantics(), APFloat::rmNearestTiesToEven,
                 &inexact);
  return number.convertToDouble();
}

ConstantRanges::Entry ConstantRanges::ofFloats(ElementsAttr elements) const {
  auto type = cast<FloatType>(elements.getElementType());
  Entry entry{.fit = checkFit(elements, low)};
  bool fits = !entry.fit.overflows && !entry.fit.vanishes;
  auto stored = [&](double value) {
    return fits ? roundTo(value, cast<FloatType>(low)) : value;
  };
  Interval bounds{stored(entry.fit.least), stored(entry.fit.greatest)};
  double largest = stored(entry.fit.largest);

  ConstantBytes data = getBytes(elements);
  int64_t count = elements.getNumElements();
  int64_t taken = std::min(count, kSampleSize);
  bool whole = taken == count;
  std::optional<Interval> finite;
  std::vector<double> magnitudes;
  for (int64_t i = 0; i < taken; ++i) {
    // A prime step does not fall in with the length of a row.
    int64_t index = taken == count ? i : i * 2654435761 % count;
    double value =
        stored(readFloat(data.bytes.data() + index * getByteWidth(type), type));
    if (!std::isfinite(value))
      continue;
    whole &= value == std::floor(value);
    finite = hull(finite.value_or(Interval{value, value}), {value, value});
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
  Interval seen = finite.value_or(Interval{0, 0});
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
  SmallVector<int64_t> values = getInts(elements);
  auto [least, greatest] = values.empty()
                               ? std::ranges::minmax_result<int64_t>{}
                               : std::ranges::minmax(values);
  Interval bounds{static_cast<double>(least), static_cast<double>(greatest)};
  if (type.isUnsignedInteger() && least < 0)
    bounds = {0, Interval::kInfinity};
  entry.range = {bounds, clamp(bounds, {-0x1p64, 0x1p64}), Origin::Constant,
                 true};
  return entry;
}
