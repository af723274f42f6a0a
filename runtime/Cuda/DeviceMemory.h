// Where a CUDA plan's buffers lie, and how its inputs and outputs get there.
#pragma once

#include "Cuda/Device.h"
#include "amp/Runtime/Backend.h"

namespace amp::rt::cuda {

/// An input of a run. One of the two is set.
struct RunInput {
  const Tensor *host = nullptr;
  const DeviceTensor *device = nullptr;
};

/// The arena, the constants and pinned staging for the ports. No address ever
/// changes, which is what lets a CUDA Graph replay a run.
class DeviceMemory {
public:
  DeviceMemory(Device &device, const Plan &plan) : device(device), plan(plan) {}

  /// Allocates everything and uploads the constants.
  Status allocate();

  CUdeviceptr address(BufferId buffer) const { return addresses[buffer]; }
  CUdeviceptr address(const View &view) const;
  int64_t deviceBytes() const { return plan.arenaSize + constantBytes; }

  /// Host to staging, and back. The stream must be idle.
  void stageInputs(std::span<const RunInput> inputs);
  std::vector<Tensor> stagedOutputs() const;

  /// Staging to the arena, and back. Both can be captured.
  Status enqueueUploads(std::span<const RunInput> inputs) const;
  Status enqueueDownloads() const;

  /// The caller's GPU memory to the arena, and the arena to new memory. Those
  /// addresses change from run to run, so neither is captured.
  Status enqueueImports(std::span<const RunInput> inputs, void *producer) const;
  Expected<std::vector<DeviceTensor>> allocateOutputs() const;
  Status enqueueExports(std::span<const DeviceTensor> outputs) const;

private:
  Status allocateBuffers();
  Status allocateStaging();
  Status enqueueConstants() const;

  Device &device;
  const Plan &plan;
  DriverOwned<CUdeviceptr> arena, constants;
  DriverOwned<void *> staging;
  int64_t constantBytes = 0;
  std::vector<CUdeviceptr> addresses;
  std::vector<std::byte *> inputStages, outputStages;
};

} // namespace amp::rt::cuda
