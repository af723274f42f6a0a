// One array in the .npy format, whether in a file or in an archive.
#pragma once

#include "amp/Runtime/Status.h"
#include "amp/Runtime/Tensor.h"

#include <functional>

namespace amp::numpy {

/// Reads up to `size` bytes and returns how many. Fewer means the end.
using ByteSource =
    std::function<rt::Expected<size_t>(void *destination, size_t size)>;

/// Reads the source to its end. Where it fails only for its dtype, it sets
/// `isOtherKind`.
rt::Expected<rt::Tensor> readArray(const ByteSource &source,
                                   bool *isOtherKind = nullptr);

/// Everything that comes before an array's elements.
std::string makePreamble(rt::DType type, const rt::Dims &dims);

} // namespace amp::numpy
