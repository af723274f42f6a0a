// A plan loaded on a GPU. It is made, run and destroyed inside a Device::Scope.
#pragma once

#include "Cuda/Steps.h"

namespace amp::rt::cuda {

class Program {
public:
  /// With `syncsSteps`, every run is eager and waits after each step.
  Program(Device &device, const Plan &plan, bool syncsSteps)
      : resources(device, plan), syncsSteps(syncsSteps), stopwatch(device) {}

  Status load();

  /// The first run is eager, which lets the libraries load their kernels. The
  /// second is captured as a CUDA Graph, and that is launched from then on.
  Expected<std::vector<PlacedTensor>> run(std::span<const RunInput> inputs,
                                          const DeviceIo &io);
  /// The milliseconds of each step in an eager run on inputs from the host.
  Expected<std::vector<double>> profile(std::span<const RunInput> inputs);

  int64_t deviceBytes() const {
    return resources.memory.deviceBytes() + resources.mask.deviceBytes() +
           workspaceBytes;
  }
  const std::vector<std::string> &notes() const { return slowRoutes; }

private:
  Status enqueueStep(size_t index);
  Status enqueueRun(std::span<const RunInput> inputs, const DeviceIo &io);
  Expected<DriverOwned<CUgraphExec>> capture(std::span<const RunInput> inputs,
                                             const DeviceIo &io);
  /// Null if the run has to be eager.
  CUgraphExec findReplay(std::span<const RunInput> inputs, const DeviceIo &io);
  /// Waits for the stream, and gives a fault before any other failure.
  Status finish(const Status &enqueued);

  PlanResources resources;
  bool syncsSteps;
  std::vector<PreparedStep> steps;
  DriverOwned<CUdeviceptr> workspace;
  int64_t workspaceBytes = 0;
  /// A graph holds the copies through pinned memory, so there is one for each
  /// choice of the inputs, and the outputs, that are on the GPU.
  std::map<std::vector<bool>, DriverOwned<CUgraphExec>> replays;
  bool hasRun = false, captureFailed = false;
  Stopwatch stopwatch;
  std::vector<std::string> slowRoutes;
};

} // namespace amp::rt::cuda
