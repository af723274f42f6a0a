#include "Measure/Numbers.h"

#include <bit>
#include <cstring>
#include <random>

using namespace amp;
using namespace amp::measure;

/// Tensors are widened in pieces that stay in the cache.
static constexpr size_t kChunk = 4096;

static size_t countElements(const rt::Tensor &tensor) {
  return tensor.data.size() / rt::byteWidth(tensor.type);
}

/// The elements from `start` that fill `chunk`, or are left, as float or
/// double.
template <typename Real>
static std::span<const Real> readChunk(const rt::Tensor &tensor, size_t start,
                                       std::array<Real, kChunk> &chunk) {
  size_t size = std::min(kChunk, countElements(tensor) - start);
  const std::byte *from = &tensor.data[start * rt::byteWidth(tensor.type)];
  rt::DType to = sizeof(Real) == 4 ? rt::DType::F32 : rt::DType::F64;
  if (tensor.type == to)
    return {reinterpret_cast<const Real *>(from), size};
  rt::convertElements(tensor.type, from, to, chunk.data(), size);
  return {chunk.data(), size};
}

void Extent::include(const Extent &other) {
  finite = {std::min(finite.lo, other.finite.lo),
            std::max(finite.hi, other.finite.hi)};
  least = std::min(least, other.least);
  infinities += other.infinities;
  nans += other.nans;
}

/// Floats order as their sign and magnitude bits do, and a loop over integers
/// vectorises where one that must respect NaN does not.
static Extent findChunkExtent(std::span<const float> values) {
  constexpr int32_t kInfinite = 0x7f800000;
  int32_t lo = kInfinite, hi = -kInfinite, least = kInfinite;
  int32_t infinities = 0, nans = 0;
  for (float value : values) {
    auto bits = std::bit_cast<int32_t>(value);
    int32_t size = bits & INT32_MAX, key = bits < 0 ? -size : size;
    lo = std::min(lo, size < kInfinite ? key : kInfinite);
    hi = std::max(hi, size < kInfinite ? key : -kInfinite);
    least = std::min(least, size ? size : kInfinite);
    infinities += size == kInfinite;
    nans += size > kInfinite;
  }
  auto decode = [](int32_t key) -> double {
    return key < 0 ? -std::bit_cast<float>(-key) : std::bit_cast<float>(key);
  };
  return {{decode(lo), decode(hi)}, decode(least), infinities, nans};
}

Extent measure::findExtent(const rt::Tensor &tensor) {
  Extent extent;
  std::array<float, kChunk> chunk;
  for (size_t start = 0; start < countElements(tensor); start += kChunk)
    extent.include(findChunkExtent(readChunk(tensor, start, chunk)));
  return extent;
}

/// Calls `visit` with each pair of elements.
template <typename Visitor>
static void zipElements(const rt::Tensor &got, const rt::Tensor &want,
                        Visitor visit) {
  auto zipAs = [&]<typename Real>(Real) {
    std::array<Real, kChunk> gotChunk, wantChunk;
    for (size_t start = 0; start < countElements(want); start += kChunk) {
      std::span<const Real> a = readChunk(got, start, gotChunk);
      std::span<const Real> b = readChunk(want, start, wantChunk);
      for (size_t i = 0; i < b.size(); ++i)
        visit(a[i], b[i]);
    }
  };
  want.type == rt::DType::F32 ? zipAs(0.0F) : zipAs(0.0);
}

Distance measure::findDistance(const rt::Tensor &got, const rt::Tensor &want) {
  if (got.dims != want.dims)
    return {Interval::kInfinity, 1};
  double error = 0, norm = 0;
  if (want.type == rt::DType::Bool) {
    zipElements(got, want, [&](double a, double b) {
      error += a != b;
      norm += std::max(a, b);
    });
    return {error * error, norm * norm};
  }
  zipElements(got, want, [&](double a, double b) {
    if (std::isfinite(a - b)) {
      error += (a - b) * (a - b);
      norm += b * b;
    } else if (a != b && !std::isnan(b)) {
      error = Interval::kInfinity;
    }
  });
  return std::isinf(error) ? Distance{error, 1} : Distance{error, norm};
}

double measure::findMismatch(const rt::Tensor &got, const rt::Tensor &want) {
  if (got.dims != want.dims)
    return 1;
  double different = 0;
  zipElements(got, want, [&](double a, double b) { different += a != b; });
  return different ? different / countElements(want) : 0;
}

/// The value at or below which an element is a mask. Models use -1e4 and less.
static float findMaskLevel(const rt::Tensor &tensor) {
  Interval range = findExtent(tensor).finite;
  return range.hi < -range.lo / 16 && range.lo > -1e8 ? -8192.0F : -1e8F;
}

Rounded measure::roundDigits(const rt::Tensor &tensor, rt::DType low) {
  bool isHalf = low == rt::DType::F16;
  uint32_t dropped = isHalf ? 13 : 16;
  float leastNormal = isHalf ? 0x1p-14F : 0, mask = findMaskLevel(tensor);
  Rounded rounded{tensor};
  const auto *from = reinterpret_cast<const float *>(tensor.data.data());
  auto *to = reinterpret_cast<float *>(rounded.tensor.data.data());
  double error = 0, norm = 0;
  for (size_t i = 0, count = countElements(tensor); i < count; ++i) {
    float value = from[i];
    auto bits = std::bit_cast<uint32_t>(value);
    bits += (1U << (dropped - 1)) - 1 + (bits >> dropped & 1);
    // The floats near 0.75 are as far apart as f16's subnormals.
    float result = std::abs(value) < leastNormal
                       ? (value + 0.75F) - 0.75F
                       : std::bit_cast<float>(bits >> dropped << dropped);
    if (!(value > mask) || !std::isfinite(result))
      continue;
    double moved = result - value;
    error += moved * moved;
    norm += static_cast<double>(value) * value;
    to[i] = result;
  }
  rounded.moved = {error, norm};
  return rounded;
}

double measure::findBulkError(const rt::Tensor &got, const rt::Tensor &want) {
  if (want.data.empty())
    return 0;
  const auto *a = reinterpret_cast<const float *>(got.data.data());
  const auto *b = reinterpret_cast<const float *>(want.data.data());
  size_t width = want.dims.empty() ? 1 : want.dims.back();
  float mask = findMaskLevel(want);
  std::vector<Distance> rows(countElements(want) / width);
  std::vector<double> norms;
  for (Distance &row : rows) {
    for (const float *end = b + width; b != end; ++a, ++b)
      if (double moved = *a - *b; *b > mask && std::isfinite(moved))
        row = {row.error + moved * moved,
               row.norm + static_cast<double>(*b) * *b};
    if (row.norm)
      norms.push_back(row.norm);
  }
  auto median = norms.begin() + std::ssize(norms) / 2;
  std::ranges::nth_element(norms, median);
  double error = 0;
  for (const Distance &row : rows)
    error += row.error * (row.norm ? std::min(*median / row.norm, 1.0) : 1);
  return error;
}

Sketch::Sketch(const rt::Tensor &tensor) : count(countElements(tensor)) {
  static constexpr size_t kOffsets = 1 << 14;
  static const std::vector<float> signs = [] {
    std::mt19937 engine(0);
    std::vector<float> values(kOffsets + kBuckets);
    for (float &value : values)
      value = engine() % 2 ? 1 : -1;
    return values;
  }();
  std::minstd_rand offsets(1);
  std::array<float, kChunk> chunk;
  for (size_t start = 0; start < count; start += kChunk) {
    std::span<const float> values = readChunk(tensor, start, chunk);
    for (size_t row = 0; row < values.size(); row += kBuckets) {
      const float *sign = &signs[offsets() % kOffsets];
      for (size_t i = 0; i < std::min(kBuckets, values.size() - row); ++i)
        buckets[i] +=
            std::isfinite(values[row + i]) ? sign[i] * values[row + i] : 0;
    }
  }
}

Distance Sketch::findDistanceFrom(const Sketch &want) const {
  if (count != want.count)
    return {Interval::kInfinity, 1};
  Distance distance;
  for (size_t i = 0; i < kBuckets; ++i) {
    double moved = buckets[i] - want.buckets[i];
    distance.error += moved * moved;
    distance.norm += want.buckets[i] * want.buckets[i];
  }
  return distance;
}
