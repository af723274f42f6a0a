#include "amp/Analysis/Interval.h"

#include <cmath>

using namespace amp;

Interval amp::operator+(Interval a, Interval b) {
  Interval sum{a.lo + b.lo, a.hi + b.hi};
  return {std::isnan(sum.lo) ? -Interval::kInfinity : sum.lo,
          std::isnan(sum.hi) ? Interval::kInfinity : sum.hi};
}

Interval amp::operator*(Interval a, Interval b) {
  auto times = [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; };
  auto [lo, hi] = std::minmax({times(a.lo, b.lo), times(a.lo, b.hi),
                               times(a.hi, b.lo), times(a.hi, b.hi)});
  return {lo, hi};
}

Interval amp::reciprocal(Interval a) {
  if (a.lo >= 0)
    return {1 / std::abs(a.hi), 1 / std::abs(a.lo)};
  return a.hi <= 0 ? -reciprocal(-a) : Interval();
}

Interval amp::pow(Interval base, Interval exponent) {
  auto ofMagnitudes = [&](Interval x) {
    auto [lo, hi] = std::minmax({std::pow(std::abs(x.lo), exponent.lo),
                                 std::pow(std::abs(x.lo), exponent.hi),
                                 std::pow(std::abs(x.hi), exponent.lo),
                                 std::pow(std::abs(x.hi), exponent.hi)});
    return Interval{lo, hi};
  };
  Interval magnitude = ofMagnitudes(abs(base));
  // A negative base gives a negative power only for an odd exponent.
  bool neverOdd =
      exponent.lo == exponent.hi && std::abs(std::fmod(exponent.lo, 2)) != 1;
  return base.lo >= 0 || neverOdd ? magnitude : hull(magnitude, -magnitude);
}
