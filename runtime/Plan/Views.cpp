#include "Plan/Views.h"

#include <algorithm>
#include <numeric>

namespace amp::rt {
namespace {

/// (stride, size) of each dimension above 1, innermost first.
std::vector<std::pair<int64_t, int64_t>> sortedAxes(const View &view) {
  std::vector<std::pair<int64_t, int64_t>> axes;
  for (size_t i = 0; i < view.dims.size(); ++i)
    if (view.dims[i] > 1)
      axes.emplace_back(view.strides[i], view.dims[i]);
  std::ranges::sort(axes);
  return axes;
}

/// In bytes: contiguous runs of `length`, which start multiples of `period`
/// from `begin`, and all lie before `end`.
struct Runs {
  int64_t begin, end, length, period = 0;

  explicit Runs(const View &view)
      : begin(byteOffset(view)),
        end(begin + elementSpan(view).value_or(0) * byteWidth(view.type)),
        length(byteWidth(view.type)) {
    for (auto [stride, size] : sortedAxes(view)) {
      int64_t step = stride * byteWidth(view.type);
      if (step == length)
        length *= size;
      else
        period = std::gcd(period, step);
    }
  }
};

} // namespace

std::optional<MatrixLayout> findMatrixLayout(const View &view) {
  for (bool columnMajor : {false, true}) {
    size_t inner = columnMajor ? 1 : 2, outer = columnMajor ? 2 : 1;
    int64_t leading =
        view.dims[outer] == 1 ? view.dims[inner] : view.strides[outer];
    if ((view.dims[inner] == 1 || view.strides[inner] == 1) &&
        leading >= view.dims[inner])
      return MatrixLayout{columnMajor, leading,
                          view.dims[0] == 1 ? 0 : view.strides[0]};
  }
  return std::nullopt;
}

MatrixLayout matrixLayout(const View &view) {
  return findMatrixLayout(view).value_or(MatrixLayout());
}

Dims channelsLastStrides(const Dims &dims) {
  Dims strides(dims.size(), 1);
  int64_t stride = dims[1];
  for (size_t i = dims.size() - 1; i >= 2; --i) {
    strides[i] = stride;
    stride *= dims[i];
  }
  strides[0] = stride;
  return strides;
}

std::optional<int64_t> elementSpan(const View &view) {
  int64_t span = 1;
  for (size_t i = 0; i < view.dims.size(); ++i) {
    int64_t reach = 0;
    if (__builtin_mul_overflow(view.dims[i] - 1, view.strides[i], &reach) ||
        __builtin_add_overflow(span, reach, &span))
      return std::nullopt;
  }
  return span;
}

bool overlapsItself(const View &view) {
  int64_t span = 1;
  for (auto [stride, size] : sortedAxes(view)) {
    if (stride < span)
      return true;
    span += (size - 1) * stride;
  }
  return false;
}

bool mayOverlap(const View &a, const View &b) {
  if (a.buffer != b.buffer)
    return false;
  Runs first(a), second(b);
  if (first.begin > second.begin)
    std::swap(first, second);
  if (first.end <= second.begin)
    return false;
  int64_t period = std::gcd(first.period, second.period);
  if (period == 0)
    return true;
  int64_t shift = (second.begin - first.begin) % period;
  return shift < first.length || second.length > period - shift;
}

} // namespace amp::rt
