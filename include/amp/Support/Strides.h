// Arithmetic on strides, for the code generator and the interpreter alike.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace amp {

/// The strides with which an array repeats to fill `rank` axes, by NumPy's
/// rule.
inline std::vector<int64_t> broadcastStrides(std::span<const int64_t> dims,
                                             std::span<const int64_t> strides,
                                             size_t rank) {
  std::vector<int64_t> result(rank);
  for (size_t back = 1; back <= std::min({rank, dims.size(), strides.size()});
       ++back)
    if (dims[dims.size() - back] != 1)
      result[rank - back] = strides[strides.size() - back];
  return result;
}

} // namespace amp
