// Conversions between float types, over raw memory.
#pragma once

#include "amp/Dialect/Precision.h"

#include <cmath>

namespace amp {

/// Reads `count` elements of the one type in `from`, which is not f64.
void widenToF32(FloatSet from, const char *source, float *destination,
                size_t count);

/// Writes `count` elements of the one type in `to`, rounding to nearest even.
void storeFromF32(const float *source, FloatSet to, char *destination,
                  size_t count);

void narrowDoubles(const char *source, char *destination, size_t count);

/// Some values, and what rounding does to those that are finite.
struct Rounding {
  /// Of all but NaN.
  float least = INFINITY, greatest = -INFINITY;
  float largest = 0;
  /// The sums of their squares, and of the squares of their changes.
  double norm = 0, error = 0;

  void add(const Rounding &other);
};
Rounding measureRounding(const float *values, const float *rounded,
                         size_t count);

} // namespace amp
