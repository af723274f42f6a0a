// The copy of an attention step's bias that cuDNN reads.
//
// Fused kernels take 2^(x * log2(e) - max * log2(e)). A mask of -3.4e38
// overflows there, and one of -1e9 can leave a rounding error that does. The
// copy gives the same softmax from values that are near 0, -inf or exact.
#pragma once

#include "Cuda/DeviceMemory.h"
#include "Cuda/Launch.h"

namespace amp::rt::cuda {

/// The PTX of AttentionKernels.cu, made during the build.
extern const char *const kAttentionPtx;

/// A launch of one of those kernels, which give a warp to each row.
KernelCall callOnRows(CUfunction function, int64_t rows);

/// Holds one bias at a time, since the layers of a model mostly share theirs.
class TameMask {
public:
  TameMask(const Device &device, const Plan &plan, const DeviceMemory &memory,
           Module &kernels)
      : device(device), plan(plan), memory(memory), kernels(kernels) {}

  /// The first call makes room for the plan's largest bias.
  Expected<CUdeviceptr> address();
  int64_t deviceBytes() const { return bytes; }

  /// What makes the copy. Null if an earlier step has left it there.
  Expected<std::unique_ptr<Launch>> prepareCopy(const View &bias);
  /// To be called with each step once it is prepared.
  void forgetIfWritten(const Step &step);

private:
  const Device &device;
  const Plan &plan;
  const DeviceMemory &memory;
  Module &kernels;
  DriverOwned<CUdeviceptr> copy;
  int64_t bytes = 0;
  std::optional<View> held;
};

} // namespace amp::rt::cuda
