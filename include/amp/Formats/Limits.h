// The largest models that are read. docs/limits.md states them.
#pragma once

#include <cstdint>

namespace amp::limits {

/// Nodes and weights, once functions are inlined.
inline constexpr int64_t kNodes = 4'000'000;
/// Levels of control flow, or of calls.
inline constexpr int kNesting = 30;
inline constexpr int kRank = 64;
/// Of one tensor. It keeps byte counts and offsets well within 64 bits.
inline constexpr int64_t kElements = int64_t{1} << 48;

} // namespace amp::limits
