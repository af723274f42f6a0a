// Conversions between float types, over raw memory.
#pragma once

#include "amp/Dialect/Precision.h"

namespace amp {

/// Reads `count` elements of the one type in `from`, which is not f64.
void widenToF32(FloatSet from, const char *source, float *destination,
                size_t count);

/// Writes `count` elements of the one type in `to`, rounding to nearest even.
void storeFromF32(const float *source, FloatSet to, char *destination,
                  size_t count);

} // namespace amp
