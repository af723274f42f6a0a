// A CUDA plan as a folder: plan.json, kernels.ptx and weights.safetensors.
#pragma once

#include "amp/Runtime/Plan.h"

#include <filesystem>

namespace amp::rt {

/// Writes the three files into `folder`, which exists and is empty.
Status savePlan(const Plan &plan, const std::filesystem::path &folder);

/// Reads and verifies a plan. A damaged or newer one is refused with the cause.
Expected<Plan> loadPlan(const std::filesystem::path &folder);

} // namespace amp::rt
