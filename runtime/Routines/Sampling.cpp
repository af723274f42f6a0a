// Routines that read images between their elements.
#include "Guard.h"
#include "Routines/Elements.h"
#include "amp/Runtime/Routines.h"

#include <algorithm>
#include <cmath>

namespace amp::rt {
namespace {

/// An element of a plane, and its share of a sample.
struct Share {
  int64_t offset;
  double weight;
};
using Shares = std::vector<Share>;

/// The shares of a sample with one more axis, of `size`, inside the others.
Shares extendShares(const Shares &outer, const Shares &inner, int64_t size) {
  Shares all;
  for (const Share &a : outer)
    for (const Share &b : inner)
      all.push_back({a.offset * size + b.offset, a.weight * b.weight});
  return all;
}

double sumShares(const Shares &shares, const double *plane) {
  double sum = 0;
  for (const Share &share : shares)
    sum += share.weight * plane[share.offset];
  return sum;
}

/// Mirrors `x` into [low, high].
double reflect(double x, double low, double high) {
  double span = high - low;
  if (span <= 0)
    return 0;
  double phase = std::fmod(std::abs(x - low), 2 * span);
  return low + std::min(phase, 2 * span - phase);
}

/// `coordinate` is -1 and 1 at the two ends of an axis.
Shares findGridShares(double coordinate, int64_t size,
                      const GridSampling &options) {
  using enum GridSampling::Mode;
  using enum GridSampling::Outside;
  auto last = static_cast<double>(size - 1);
  double margin = options.alignCorners ? 0 : 0.5;
  double x = (coordinate + 1) / 2 * (last + 2 * margin) - margin;
  // The model's own coordinates are f32, whose error must not tip a tie.
  if (options.mode == Nearest)
    x = std::nearbyint(static_cast<float>(x));
  if (size == 0)
    return {};
  if (!std::isfinite(x))
    return {{0, NAN}};
  int taps = options.mode == Nearest ? 1 : options.mode == Linear ? 2 : 4;
  Shares shares;
  for (int tap = 0; tap < taps; ++tap) {
    double position = std::floor(x) + tap - (options.mode == Cubic ? 1 : 0);
    double distance = std::abs(x - position);
    if (options.outside == Reflection)
      position = reflect(position, -margin, last + margin);
    double inside = std::clamp(position, 0.0, last);
    if (options.outside != Zeros || inside == position)
      shares.push_back({std::llround(inside), options.mode == Cubic
                                                  ? weighCubic(-0.75, distance)
                                                  : 1 - distance});
  }
  return shares;
}

/// For each bin of a region along one axis, the shares of each of its samples.
using Bins = std::vector<std::vector<Shares>>;

Expected<Bins> findBins(double from, double to, int64_t count, int64_t size,
                        const RoiAlignment &options) {
  constexpr double kMostSamples = 4096;
  double start = from * options.scale - (options.halfPixel ? 0.5 : 0);
  double length = (to - from) * options.scale;
  double step = (options.halfPixel ? length : std::max(length, 1.0)) /
                static_cast<double>(count);
  double samples = options.samples > 0 ? static_cast<double>(options.samples)
                                       : std::ceil(static_cast<float>(step));
  if (!std::isfinite(start + step) || samples > kMostSamples)
    return Status::error(
        "a region is not finite, or far larger than its image");
  auto last = static_cast<double>(size - 1);
  Bins bins(count);
  for (int64_t bin = 0; bin < count; ++bin)
    for (int i = 0; i < samples; ++i) {
      double x =
          start + (static_cast<double>(bin) + (i + 0.5) / samples) * step;
      Shares &shares = bins[bin].emplace_back();
      if (x < -1 || x > last + 1 || size == 0)
        continue;
      x = std::clamp(x, 0.0, last);
      auto low = static_cast<int64_t>(x);
      double fraction = x - static_cast<double>(low);
      shares = {{low, 1 - fraction}, {std::min(low + 1, size - 1), fraction}};
    }
  return bins;
}

double poolBin(const std::vector<Shares> &rows,
               const std::vector<Shares> &columns, const double *plane,
               int64_t width, bool takesMax) {
  if (rows.empty() || columns.empty())
    return 0;
  double sum = 0, greatest = -HUGE_VAL;
  for (const Shares &row : rows)
    for (const Shares &column : columns) {
      if (row.empty() || column.empty())
        greatest = std::max(greatest, 0.0);
      // ONNX takes the greatest weighted corner, and not the greatest sample.
      for (const Share &y : row)
        for (const Share &x : column) {
          double term =
              y.weight * x.weight * plane[y.offset * width + x.offset];
          sum += term;
          greatest = std::max(greatest, term);
        }
    }
  return takesMax ? greatest
                  : sum / static_cast<double>(rows.size() * columns.size());
}

} // namespace

double weighCubic(double a, double distance) {
  if (distance <= 1)
    return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return a * (((distance - 5) * distance + 8) * distance - 4);
}

Expected<Tensor> sampleGrid(const Tensor &images, const Tensor &grid,
                            const GridSampling &options) {
  return guard([&]() -> Expected<Tensor> {
    auto pixels = readElements<double>(images);
    auto coordinates = readElements<double>(grid);
    Dims dims(grid.dims.begin(), grid.dims.end() - 1);
    int64_t axes = grid.dims.back(), channels = images.dims[1];
    int64_t positions = elementCount(std::span(dims).subspan(1));
    int64_t plane = elementCount(std::span(images.dims).subspan(2));
    dims.insert(dims.begin() + 1, channels);
    std::vector<double> samples(elementCount(dims));
    for (int64_t point = 0; point < dims[0] * positions; ++point) {
      // A grid lists the innermost axis first.
      Shares shares = {{0, 1}};
      for (int64_t axis = 0; axis < axes; ++axis)
        shares = extendShares(
            shares,
            findGridShares(coordinates[(point + 1) * axes - 1 - axis],
                           images.dims[axis + 2], options),
            images.dims[axis + 2]);
      for (int64_t channel = 0; channel < channels; ++channel) {
        int64_t image = point / positions * channels + channel;
        samples[image * positions + point % positions] =
            sumShares(shares, pixels.data() + image * plane);
      }
    }
    return makeTensor(images.type, dims, samples);
  });
}

Expected<Tensor> alignRegions(const Tensor &images, const Tensor &regions,
                              std::span<const int64_t> batches,
                              const RoiAlignment &options) {
  return guard([&]() -> Expected<Tensor> {
    auto pixels = readElements<double>(images);
    auto corners = readElements<double>(regions);
    int64_t channels = images.dims[1];
    int64_t height = images.dims[2], width = images.dims[3];
    Dims dims = {std::ssize(batches), channels, options.height, options.width};
    std::vector<double> pooled;
    pooled.reserve(checkedByteSize(DType::U8, dims).value_or(INT64_MAX));
    for (size_t i = 0; i < batches.size(); ++i) {
      const double *box = &corners[4 * i];
      auto rows = findBins(box[1], box[3], options.height, height, options);
      auto columns = findBins(box[0], box[2], options.width, width, options);
      AMP_TRY(rows.status());
      AMP_TRY(columns.status());
      for (int64_t channel = 0; channel < channels; ++channel) {
        const double *plane =
            pixels.data() + (batches[i] * channels + channel) * height * width;
        for (const auto &row : *rows)
          for (const auto &column : *columns)
            pooled.push_back(
                poolBin(row, column, plane, width, options.takesMax));
      }
    }
    return makeTensor(images.type, dims, pooled);
  });
}

} // namespace amp::rt
