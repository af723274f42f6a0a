// Finds NVIDIA's shared libraries. They stay loaded: each starts threads and
// registers exit handlers that unloading would leave dangling.
#pragma once

#include "amp/Runtime/Status.h"

namespace amp::rt::cuda {

/// Looks in AMP_CUDA_LIBRARY_PATH, then on the system. A failure says where.
Expected<void *> openDriverLibrary(const std::string &name);

/// Looks in AMP_CUDA_LIBRARY_PATH alone if that is set. Otherwise it takes one
/// that is loaded, or looks among the wheels beside our own, on the system, and
/// among the wheels of an active Python environment. A failure says where.
Expected<void *> openToolkitLibrary(const std::string &name);

/// The loaded file that holds this address, or an empty string.
std::string findFileOf(const void *address);

} // namespace amp::rt::cuda
