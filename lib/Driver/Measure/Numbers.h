// Statistics of arrays, each found in one pass.
#pragma once

#include "amp/Analysis/Interval.h"
#include "amp/Runtime/Tensor.h"

#include <array>
#include <cmath>

namespace amp::measure {

/// Where a tensor's elements lie.
struct Extent {
  /// Of the finite ones. It is inside out if there are none.
  Interval finite{Interval::kInfinity, -Interval::kInfinity};
  /// The least magnitude but zero.
  double least = Interval::kInfinity;
  int64_t infinities = 0, nans = 0;

  bool isEmpty() const { return finite.lo > finite.hi; }
  double getPeak() const { return isEmpty() ? 0 : finite.peak(); }
  void include(const Extent &other);
};

Extent findExtent(const rt::Tensor &tensor);

/// The two sums of squares in a relative L2 error.
struct Distance {
  double error = 0, norm = 0;

  /// Against a reference of zeros it is the absolute error.
  double getRelative() const { return std::sqrt(error / (norm ? norm : 1)); }
};

/// The error is infinite if the shapes differ, or if an inf or a NaN is in one
/// alone. Elements where `want` is NaN are left out. For booleans the relative
/// error is the share of those true in either that are not true in both.
Distance findDistance(const rt::Tensor &got, const rt::Tensor &want);

/// The share of the elements that differ.
double findMismatch(const rt::Tensor &got, const rt::Tensor &want);

/// An f32 tensor with the digits of a low type.
struct Rounded {
  rt::Tensor tensor;
  Distance moved;
};

/// Nothing overflows. Masks, which are far below all else, stay as they are and
/// count for nothing: they would hide what happens to the other elements.
Rounded roundDigits(const rt::Tensor &tensor, rt::DType low);

/// The squared distance of f32 tensors of one shape, with each row that is
/// larger than the median scaled down to it, and without masks. In a plain
/// distance a few outlying tokens or channels hide what happens to all the
/// others.
double findBulkError(const rt::Tensor &got, const rt::Tensor &want);

/// A random projection of a tensor's finite elements. Two of them give the
/// tensors' distance to about a tenth, so neither tensor need be kept.
class Sketch {
public:
  explicit Sketch(const rt::Tensor &tensor);
  /// The error is infinite if the sizes differ.
  Distance findDistanceFrom(const Sketch &want) const;

private:
  static constexpr size_t kBuckets = 256;
  std::array<double, kBuckets> buckets = {};
  size_t count;
};

} // namespace amp::measure
