// Routines that sort, search and scatter.
#include "Guard.h"
#include "Routines/Elements.h"
#include "amp/Runtime/Routines.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>

namespace amp::rt {
namespace {

/// A strict weak order, in which NaN comes last.
constexpr auto kPrecedes = [](auto x, auto y) {
  return x < y || (std::isnan(y) && !std::isnan(x));
};

Dims listPositions(int64_t count) {
  Dims positions(count);
  std::iota(positions.begin(), positions.end(), 0);
  return positions;
}

template <typename T>
T combineElements(Combine combine, T x, T y) {
  // Signed integers wrap, as they do in kernels.
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  auto a = static_cast<Wrapping>(x), b = static_cast<Wrapping>(y);
  if (combine == Combine::Add || combine == Combine::Multiply)
    return static_cast<T>(combine == Combine::Add ? a + b : a * b);
  return std::isnan(y) || (combine == Combine::Min ? y < x : x < y) ? y : x;
}

/// The low and high edge along each of two axes.
using Box = std::array<std::pair<double, double>, 2>;

Box readBox(const double *numbers, bool centred) {
  Box box;
  for (size_t axis = 0; axis < 2; ++axis) {
    double a = numbers[axis], b = numbers[axis + 2];
    box[axis] = centred ? std::pair(a - b / 2, a + b / 2)
                        : std::pair(std::min(a, b), std::max(a, b));
  }
  return box;
}

double measureOverlap(const Box &a, const Box &b) {
  double shared = 1, areaA = 1, areaB = 1;
  for (size_t axis = 0; axis < 2; ++axis) {
    shared *= std::max(0.0, std::min(a[axis].second, b[axis].second) -
                                std::max(a[axis].first, b[axis].first));
    areaA *= a[axis].second - a[axis].first;
    areaB *= b[axis].second - b[axis].first;
  }
  // The threshold is an f32, and a ratio that equals it must not pass it.
  return shared > 0 ? static_cast<float>(shared / (areaA + areaB - shared)) : 0;
}

Dims suppressInClass(const double *boxes, std::span<const double> scores,
                     const Suppression &options) {
  Dims candidates = listPositions(std::ssize(scores)), kept;
  std::erase_if(candidates, [&](int64_t box) {
    return options.leastScore && !(scores[box] > *options.leastScore);
  });
  std::ranges::stable_sort(candidates, [&](int64_t a, int64_t b) {
    return kPrecedes(scores[b], scores[a]);
  });
  std::vector<Box> keptBoxes;
  for (int64_t candidate : candidates) {
    if (std::ssize(kept) >= options.mostPerClass)
      break;
    Box box = readBox(boxes + 4 * candidate, options.centred);
    if (std::ranges::any_of(keptBoxes, [&](const Box &other) {
          return measureOverlap(box, other) > options.overlap;
        }))
      continue;
    kept.push_back(candidate);
    keptBoxes.push_back(box);
  }
  return kept;
}

Distinct groupSlices(const Dims &order, auto precedes) {
  Distinct distinct{.numbers = Dims(order.size())};
  for (int64_t slice : order) {
    if (distinct.firsts.empty() || precedes(distinct.firsts.back(), slice)) {
      distinct.firsts.push_back(slice);
      distinct.counts.push_back(0);
    }
    ++distinct.counts.back();
    distinct.numbers[slice] = std::ssize(distinct.firsts) - 1;
  }
  return distinct;
}

} // namespace

Expected<Dims> findTop(const Tensor &rows, int64_t count, bool largest) {
  auto find = [&](const auto &values) -> Expected<Dims> {
    int64_t length = rows.dims.back();
    Dims top;
    for (int64_t start = 0; start < std::ssize(values); start += length) {
      Dims order = listPositions(length);
      std::ranges::partial_sort(
          order, order.begin() + count, [&](int64_t a, int64_t b) {
            auto x = values[start + (largest ? b : a)];
            auto y = values[start + (largest ? a : b)];
            return kPrecedes(x, y) || (!kPrecedes(y, x) && a < b);
          });
      top.insert(top.end(), order.begin(), order.begin() + count);
    }
    return top;
  };
  return guard([&] { return visitElements(rows, find); });
}

Expected<Dims> findNonZero(const Tensor &tensor) {
  return guard([&]() -> Expected<Dims> {
    Tensor flags = convert(tensor, DType::Bool);
    Dims found = listPositions(std::ssize(flags.data)), coordinates;
    std::erase_if(found,
                  [&](int64_t i) { return flags.data[i] == std::byte(); });
    for (size_t axis = 0; axis < tensor.dims.size(); ++axis) {
      int64_t stride = elementCount(std::span(tensor.dims).subspan(axis + 1));
      for (int64_t position : found)
        coordinates.push_back(position / stride % tensor.dims[axis]);
    }
    return coordinates;
  });
}

Expected<Distinct> findDistinct(const Tensor &slices, bool sorted) {
  auto find = [&](const auto &values) -> Expected<Distinct> {
    int64_t size = elementCount(std::span(slices.dims).subspan(1));
    auto precedes = [&](int64_t a, int64_t b) {
      return std::ranges::lexicographical_compare(
          std::span(values).subspan(a * size, size),
          std::span(values).subspan(b * size, size), kPrecedes);
    };
    Dims order = listPositions(slices.dims[0]);
    std::ranges::stable_sort(order, precedes);
    Distinct byValue = groupSlices(order, precedes);
    if (sorted)
      return byValue;
    auto occursEarlier = [&](int64_t a, int64_t b) {
      return byValue.firsts[byValue.numbers[a]] <
             byValue.firsts[byValue.numbers[b]];
    };
    std::ranges::stable_sort(order, occursEarlier);
    return groupSlices(order, occursEarlier);
  };
  return guard([&] { return visitElements(slices, find); });
}

Status scatter(Tensor &data, std::span<const int64_t> offsets,
               const Tensor &updates, Combine combine) {
  if (updates.data.empty())
    return {};
  int64_t run = elementCount(updates.dims) / std::ssize(offsets);
  if (combine == Combine::Replace) {
    int64_t width = byteWidth(data.type);
    for (int64_t i = 0; i < std::ssize(offsets); ++i)
      std::memcpy(&data.data[offsets[i] * width],
                  &updates.data[i * run * width], run * width);
    return {};
  }
  auto apply = [&]<typename T>(std::vector<T> values) {
    std::vector<T> given = readElements<T>(updates);
    for (int64_t i = 0; i < std::ssize(given); ++i) {
      T &target = values[offsets[i / run] + i % run];
      target = combineElements(combine, target, given[i]);
    }
    data = makeTensor(data.type, data.dims, values);
    return Status();
  };
  return guard([&] { return visitElements(data, apply); });
}

Expected<Dims> suppressBoxes(const Tensor &boxes, const Tensor &scores,
                             const Suppression &options) {
  return guard([&]() -> Expected<Dims> {
    auto corners = readElements<double>(boxes);
    auto merits = readElements<double>(scores);
    int64_t classes = scores.dims[1], count = scores.dims[2];
    Dims kept;
    for (int64_t row = 0; row * count < std::ssize(merits); ++row)
      for (int64_t box : suppressInClass(
               &corners[row / classes * count * 4],
               std::span(merits).subspan(row * count, count), options))
        kept.insert(kept.end(), {row / classes, row % classes, box});
    return kept;
  });
}

} // namespace amp::rt
