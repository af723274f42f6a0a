// From a ConvStep to a cuDNN execution plan. It touches no device memory, so
// the same code also plans for a described GPU on a machine that has none.
#pragma once

#include "Cuda/CudnnEngines.h"

#include <map>

namespace amp::rt::cuda {

/// The ids under which a variant pack gives a convolution's addresses.
inline constexpr int64_t kInputId = 1, kFilterId = 2, kOutId = 3, kBiasId = 4,
                         kResidualId = 5;

struct ConvPlan {
  CudnnPlan built;
  /// If not, the plan is the bare convolution, and the step has more to apply.
  bool isWholeStep = false;
};

class ConvPlanner {
public:
  ConvPlanner(const CudnnTarget &target, bool tf32)
      : target(target), tf32(tf32) {}

  /// Steps that differ only in their addresses share a plan, which lives as
  /// long as the planner.
  Expected<const ConvPlan *>
  plan(const ConvStep &step, const EngineChooser &choose = buildBestRanked);

private:
  Expected<ConvPlan> planOnce(const ConvStep &step,
                              const EngineChooser &choose) const;

  CudnnTarget target;
  bool tf32;
  std::map<Dims, ConvPlan> plans;
};

} // namespace amp::rt::cuda
