// Runs a cuDNN plan, and finds the fastest to run.
#pragma once

#include "Cuda/CudnnEngines.h"
#include "Cuda/Tuner.h"

namespace amp::rt::cuda {

/// A step's operands by id. Its graph may use only some of them.
struct CudnnOperands {
  std::map<int64_t, CUdeviceptr> addresses;
  std::map<int64_t, float> scalars;
};

class CudnnLaunch final : public Launch {
public:
  CudnnLaunch(const Device &device, const CudnnPlan &plan,
              CudnnOperands operands)
      : device(device), plan(plan), operands(std::move(operands)) {}

  int64_t workspaceBytes() const override { return plan.workspaceBytes; }
  Status enqueue(CUdeviceptr workspace) override;

private:
  const Device &device;
  const CudnnPlan &plan;
  CudnnOperands operands;
};

/// Builds the engine that won before, or else races the best few on `operands`.
Expected<CudnnPlan> buildFastest(const Ranking &ranking,
                                 const CudnnOperands &operands,
                                 const Device &device, Tuner &tuner);

} // namespace amp::rt::cuda
