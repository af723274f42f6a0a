// Picks among a library's candidates by timing them, and remembers the winners.
#pragma once

#include "Cuda/Launch.h"
#include "Cuda/Stopwatch.h"
#include "amp/Runtime/DiskCache.h"

#include <span>

namespace amp::rt::cuda {

/// Nothing here fails: where timing does, the library's first choice stands.
class Tuner {
public:
  struct Entrant {
    /// What `recall` gives if it wins.
    std::string name;
    std::unique_ptr<Launch> launch;
  };

  explicit Tuner(Device &device);

  /// False under AMP_CUDA_TUNE=0.
  bool isOn() const { return enabled; }

  /// The name that won on this kind of card, with these libraries. It may come
  /// from a file, so it counts only if it is still among the candidates.
  std::optional<std::string> recall(const std::string &problem);

  /// Runs the entrants, which come best-ranked first, on whatever their
  /// operands hold, and returns the index of the fastest.
  size_t race(const std::string &problem, std::span<const Entrant> entrants);

private:
  Expected<double> time(Launch &launch);
  std::string keyOf(const std::string &problem) const;

  Device &device;
  bool enabled;
  DiskCache cache = DiskCache::fromEnvironment();
  Stopwatch stopwatch;
};

} // namespace amp::rt::cuda
