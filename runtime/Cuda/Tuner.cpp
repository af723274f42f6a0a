#include "Cuda/Tuner.h"

#include <algorithm>
#include <cmath>

namespace amp::rt::cuda {
namespace {

constexpr int kTimedRuns = 5;
/// A later candidate must be this much faster, or noise would pick the winner.
constexpr double kWinningRatio = 0.98;

} // namespace

Tuner::Tuner(Device &device)
    : device(device), enabled(readSwitch("AMP_CUDA_TUNE", true)),
      stopwatch(device) {}

std::string Tuner::keyOf(const std::string &problem) const {
  return "winner on " + device.name + " sm_" + std::to_string(device.sm) +
         " with cuBLASLt " +
         std::to_string(device.cublasLt.cublasLtGetVersion()) + " and cuDNN " +
         std::to_string(device.cudnn.cudnnGetVersion()) + " of " + problem;
}

std::optional<std::string> Tuner::recall(const std::string &problem) {
  auto found = device.winners.find(problem);
  if (found != device.winners.end())
    return found->second;
  std::optional<std::string> stored = cache.find(keyOf(problem));
  if (stored)
    device.winners[problem] = *stored;
  return stored;
}

Expected<double> Tuner::time(Launch &launch) {
  auto workspace = device.allocate(launch.workspaceBytes(), "a candidate");
  AMP_TRY(workspace.status());
  // The first call loads the kernel.
  Status warmed = launch.enqueue(workspace->get());
  AMP_TRY(device.synchronize());
  AMP_TRY(warmed);
  auto times = stopwatch.time(
      kTimedRuns, [&](size_t) { return launch.enqueue(workspace->get()); });
  AMP_TRY(times.status());
  return std::ranges::min(*times);
}

size_t Tuner::race(const std::string &problem,
                   std::span<const Entrant> entrants) {
  if (entrants.size() == 1)
    return 0;
  size_t winner = 0;
  double best = INFINITY;
  for (size_t i = 0; i < entrants.size(); ++i) {
    Expected<double> taken = time(*entrants[i].launch);
    if (taken.ok() && *taken < best * kWinningRatio) {
      winner = i;
      best = *taken;
    }
  }
  device.winners[problem] = entrants[winner].name;
  if (std::isfinite(best))
    cache.store(keyOf(problem), entrants[winner].name);
  return winner;
}

} // namespace amp::rt::cuda
