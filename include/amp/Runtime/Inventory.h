// What the runtime is built with, and what it finds on this machine.
#pragma once

#include <string>
#include <vector>

namespace amp::rt {

/// A part, and its version or the reason that it cannot be used.
struct Finding {
  std::string part, text;
};

/// oneDNN's version, and those of the NVIDIA headers. It loads nothing.
std::vector<Finding> listVersions();

/// The NVIDIA driver, its GPUs, and each library that the CUDA back end opens.
std::vector<Finding> listCudaParts();

} // namespace amp::rt
