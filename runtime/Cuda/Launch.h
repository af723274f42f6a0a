// Steps made ready for the GPU.
#pragma once

#include "Cuda/ConvPlanner.h"
#include "Cuda/DeviceMemory.h"
#include "Cuda/Module.h"

namespace amp::rt::cuda {

/// Work for the stream. `enqueue` does nothing that a capture forbids.
class Launch {
public:
  virtual ~Launch() = default;
  /// Scratch memory. Launches run in turn on one stream, so they share it.
  virtual int64_t workspaceBytes() const { return 0; }
  /// The workspace is the same at every call.
  virtual Status enqueue(CUdeviceptr workspace) = 0;
};

struct PreparedStep {
  std::vector<std::unique_ptr<Launch>> launches;
  /// Set if the step takes a slower route than it asks for.
  std::string note;
};

/// What the steps of one plan draw on. It outlives their launches.
struct PlanResources {
  PlanResources(Device &device, const Plan &plan);

  Device &device;
  const Plan &plan;
  DeviceMemory memory;
  Module kernels, epilogues;
  ConvPlanner convolutions;
};

/// Fails if the card's libraries cannot compute in `type`.
inline Status checkLibraryType(DType type, const Device &device) {
  if (type != DType::BF16 || device.sm >= 80)
    return {};
  return Status::error(
      "bf16 matmuls and convolutions need sm_80 or later, but " + device.name +
      " is sm_" + std::to_string(device.sm) +
      "; convert the model with --dtype f16");
}

Status prepare(const MatmulStep &step, PlanResources &resources,
               PreparedStep &prepared);
Status prepare(const ConvStep &step, PlanResources &resources,
               PreparedStep &prepared);
Status prepare(const KernelStep &step, PlanResources &resources,
               PreparedStep &prepared);
inline Status prepare(const AttentionStep &, PlanResources &, PreparedStep &) {
  return Status::error("attention does not run on CUDA");
}

} // namespace amp::rt::cuda
