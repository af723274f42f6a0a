// A plan loaded on a GPU. It is made, run and destroyed inside a Device::Scope.
#pragma once

#include "Cuda/Launch.h"

namespace amp::rt::cuda {

class Program {
public:
  /// With `syncsSteps`, every run is eager and waits after each step.
  Program(Device &device, const Plan &plan, bool syncsSteps)
      : resources(device, plan), syncsSteps(syncsSteps) {}

  Status load();

  /// The first run is eager, which lets the libraries load their kernels. The
  /// second is captured as a CUDA Graph, and that is launched from then on.
  Expected<std::vector<Tensor>> run(std::span<const Tensor> inputs);

  int64_t deviceBytes() const {
    return resources.memory.deviceBytes() + workspaceBytes;
  }
  const std::vector<std::string> &notes() const { return slowRoutes; }

private:
  Status enqueueStep(const PreparedStep &step);
  Status enqueueRun();
  Status capture();

  PlanResources resources;
  bool syncsSteps;
  std::vector<PreparedStep> steps;
  DriverOwned<CUdeviceptr> workspace;
  int64_t workspaceBytes = 0;
  DriverOwned<CUgraphExec> replay;
  bool hasRun = false, triedCapture = false;
  std::vector<std::string> slowRoutes;
};

} // namespace amp::rt::cuda
