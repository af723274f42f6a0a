// The largest models that are read. docs/limits.md states them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>

namespace amp::limits {

/// Nodes and weights, once functions are inlined.
inline constexpr int64_t kNodes = 4'000'000;
/// Levels of control flow, or of calls.
inline constexpr int kNesting = 30;
/// TensorFlow spells a choice among many as conditionals inside each other, so
/// it gets more. A loop counts twice, and a Case once for each branch.
inline constexpr int kTensorFlowNesting = 256;
inline constexpr int kRank = 64;
/// Of one tensor. It keeps byte counts and offsets well within 64 bits.
inline constexpr int64_t kElements = int64_t{1} << 48;

/// How a shape passes the limits, as in "has 65 axes, ...", or empty. A size
/// that is 0 or unknown counts as 1, since the others still make strides.
inline std::string findExcess(std::span<const int64_t> sizes) {
  if (sizes.size() > kRank)
    return "has " + std::to_string(sizes.size()) + " axes, over the limit of " +
           std::to_string(kRank);
  int64_t room = kElements;
  for (int64_t size : sizes)
    room /= std::max<int64_t>(size, 1);
  return room ? "" : "is impossibly large, over the limit of 2^48 elements";
}

} // namespace amp::limits
