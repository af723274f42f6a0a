// Closed intervals of the extended reals.
#pragma once

#include <algorithm>
#include <limits>

namespace amp {

struct Interval {
  static constexpr double kInfinity = std::numeric_limits<double>::infinity();
  double lo = -kInfinity, hi = kInfinity;

  /// The largest magnitude.
  double peak() const { return std::max(-lo, hi); }
  /// The least magnitude.
  double gap() const { return std::max({lo, -hi, 0.0}); }
  bool operator==(const Interval &) const = default;
};

} // namespace amp
