// Turns a plan's steps into launches.
#pragma once

#include "Cuda/AttentionPlanner.h"
#include "Cuda/ConvPlanner.h"
#include "Cuda/TameMask.h"
#include "Cuda/Tuner.h"

namespace amp::rt::cuda {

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
  Module kernels, epilogues, attentionKernels;
  ConvPlanner convolutions;
  AttentionPlanner attentions;
  TameMask mask;
  Tuner tuner;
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
Status prepare(const AttentionStep &step, PlanResources &resources,
               PreparedStep &prepared);

/// cuBLASLt's kernels put the batch on the grid's z, which ends at 65535. A
/// multiple of 256 keeps each part as aligned as the first.
inline constexpr int64_t kMaxBatch = 65280;

/// Adds one call of cuBLASLt, or fails if it has no algorithm. A view with no
/// buffer lies in the workspace, whose first `reservedBytes` are kept for such.
Status addProduct(const MatmulStep &step, int64_t reservedBytes,
                  PlanResources &resources, PreparedStep &prepared);

} // namespace amp::rt::cuda
