// Named ranges for profilers such as Nsight Systems.
#pragma once

#include <string>

namespace amp::rt::cuda {

/// Connects to the tool that NVTX_INJECTION64_PATH names, unless one is.
void attachNvtxTool();

/// A range on this thread while it lives. With no tool it does nothing.
class NvtxRange {
public:
  explicit NvtxRange(const std::string &name);
  ~NvtxRange();
  NvtxRange(const NvtxRange &) = delete;
  NvtxRange &operator=(const NvtxRange &) = delete;

private:
  bool isOpen;
};

} // namespace amp::rt::cuda
