// What the runtime is built with, and what it finds on this machine.
#pragma once

#include <string>
#include <vector>

namespace amp::rt {

/// A part, and its version or the reason that it cannot be used.
struct Finding {
  std::string part, text;
};

std::string getDnnlVersion();

/// Those of the NVIDIA headers that it was built with. It loads nothing.
std::vector<Finding> listCudaVersions();

/// The NVIDIA driver, its GPUs, and each library that the CUDA back end opens.
std::vector<Finding> listCudaParts();

} // namespace amp::rt
