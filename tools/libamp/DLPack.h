// Hands arrays on the GPU to other libraries.
#pragma once

#include "amp/Runtime/Backend.h"

namespace amp {

/// A new DLManagedTensorVersioned or DLManagedTensor that shares the tensor's
/// memory. Null if the host has no memory for it.
void *exportToDLPack(const rt::DeviceTensor &tensor, bool versioned) noexcept;

} // namespace amp
