// Work that has been made ready for the GPU.
#pragma once

#include "Cuda/Module.h"

namespace amp::rt::cuda {

/// Work for the stream. `enqueue` does nothing that a capture forbids.
class Launch {
public:
  virtual ~Launch() = default;
  /// Scratch memory. Launches run in turn on one stream, so they share it.
  virtual int64_t workspaceBytes() const { return 0; }
  virtual Status enqueue(CUdeviceptr workspace) = 0;
};

class KernelLaunch final : public Launch {
public:
  /// The first `inWorkspace` parameters are offsets into the workspace.
  KernelLaunch(const Device &device, KernelCall call, size_t inWorkspace = 0)
      : device(device), call(std::move(call)), inWorkspace(inWorkspace) {}

  Status enqueue(CUdeviceptr workspace) override {
    KernelCall placed = call;
    for (size_t i = 0; i < inWorkspace; ++i)
      placed.parameters[i] += workspace;
    return placed.enqueue(device);
  }

private:
  const Device &device;
  KernelCall call;
  size_t inWorkspace;
};

} // namespace amp::rt::cuda
