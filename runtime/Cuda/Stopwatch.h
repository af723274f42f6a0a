// Times work on the GPU with events.
#pragma once

#include "Cuda/Module.h"

#include <functional>

namespace amp::rt::cuda {

/// The PTX of DelayKernel.cu, made during the build.
extern const char *const kDelayPtx;

class Stopwatch {
public:
  explicit Stopwatch(Device &device)
      : device(device), delays(device, kDelayPtx) {}

  /// Enqueues `count` laps, waits for them even after a failure, and gives the
  /// milliseconds of each.
  Expected<std::vector<double>>
  time(size_t count, const std::function<Status(size_t)> &enqueueLap);

private:
  Status enqueueDelay(size_t laps);

  Device &device;
  Module delays;
  std::vector<DriverOwned<CUevent>> events;
};

} // namespace amp::rt::cuda
