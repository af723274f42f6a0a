#include "Cuda/Stopwatch.h"

namespace amp::rt::cuda {

/// A small kernel takes less time to run than to launch. Behind a delay, the
/// laps are queued before the first starts, so the events time the GPU and not
/// the host.
Status Stopwatch::enqueueDelay(size_t laps) {
  constexpr uint64_t kMicrosecondsToLaunch = 100;
  Expected<CUfunction> function = delays.find("amp_delay");
  AMP_TRY(function.status());
  KernelCall call{.function = *function,
                  .parameters = {laps * kMicrosecondsToLaunch}};
  return call.enqueue(device);
}

Expected<std::vector<double>>
Stopwatch::time(size_t count, const std::function<Status(size_t)> &enqueueLap) {
  const DriverApi &driver = device.driver;
  const std::string doing = "timing the GPU";
  while (events.size() <= count) {
    DriverOwned<CUevent> event;
    AMP_TRY(
        driver.check(driver.cuEventCreate(event.receive(driver.cuEventDestroy),
                                          CU_EVENT_DEFAULT),
                     doing));
    events.push_back(std::move(event));
  }
  auto enqueueAll = [&] {
    AMP_TRY(enqueueDelay(count));
    for (size_t i = 0; i <= count; ++i) {
      AMP_TRY(driver.check(
          driver.cuEventRecord(events[i].get(), device.stream()), doing));
      if (i < count)
        AMP_TRY(enqueueLap(i));
    }
    return Status();
  };
  Status enqueued = enqueueAll();
  AMP_TRY(device.synchronize());
  AMP_TRY(enqueued);

  std::vector<double> times;
  for (size_t i = 0; i < count; ++i) {
    float milliseconds = 0;
    AMP_TRY(
        driver.check(driver.cuEventElapsedTime(&milliseconds, events[i].get(),
                                               events[i + 1].get()),
                     doing));
    times.push_back(milliseconds);
  }
  return times;
}

} // namespace amp::rt::cuda
