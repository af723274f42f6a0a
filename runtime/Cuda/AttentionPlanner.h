// From an AttentionStep to a plan for cuDNN's fused attention. Like the planner
// of convolutions, it needs no device.
#pragma once

#include "Cuda/CudnnEngines.h"

#include <map>

namespace amp::rt::cuda {

/// The ids under which a variant pack gives attention's addresses. That of the
/// scale is a float's on the host, and that of the mask is a tame mask's.
inline constexpr int64_t kQueryId = 1, kKeyId = 2, kValueId = 3, kResultId = 4,
                         kScaleId = 5, kMaskId = 6;

/// How the copy of a step's bias that cuDNN reads is laid out: in f32, with
/// aligned rows, and one batch or head if the bias repeats it. It has no
/// buffer.
View tameMaskLayout(const View &bias);

/// Fails, saying why, for a step that cuDNN is not documented to take. cuDNN
/// plans some of them all the same.
Status checkFusable(const AttentionStep &step);

class AttentionPlanner {
public:
  explicit AttentionPlanner(const CudnnTarget &target) : target(target) {}

  /// Steps that differ only in their addresses and scales share a plan, which
  /// lives as long as the planner, or share a failure.
  Expected<const CudnnPlan *>
  plan(const AttentionStep &step,
       const EngineChooser &choose = buildBestRanked);

private:
  CudnnTarget target;
  std::map<std::string, Expected<CudnnPlan>> plans;
};

} // namespace amp::rt::cuda
