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

inline Interval hull(Interval a, Interval b) {
  return {std::min(a.lo, b.lo), std::max(a.hi, b.hi)};
}
/// Moves each end of `a` into `limits`.
inline Interval clamp(Interval a, Interval limits) {
  auto move = [&](double end) {
    return std::min(std::max(end, limits.lo), limits.hi);
  };
  return {move(a.lo), move(a.hi)};
}

/// Each holds the result for every choice of operands that gives no NaN.
inline Interval operator-(Interval a) { return {-a.hi, -a.lo}; }
inline Interval abs(Interval a) { return {a.gap(), a.peak()}; }
Interval operator+(Interval a, Interval b);
inline Interval operator-(Interval a, Interval b) { return a + -b; }
Interval operator*(Interval a, Interval b);
Interval reciprocal(Interval a);
Interval pow(Interval base, Interval exponent);

} // namespace amp
