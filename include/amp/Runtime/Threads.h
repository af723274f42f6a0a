// Parallel loops on the OpenMP pool that oneDNN uses.
#pragma once

#include <cstdint>
#include <functional>

namespace amp::rt::cpu {

/// The cores that this process may run on.
int coreCount();
/// The calling thread's team size: every core, unless OMP_NUM_THREADS is set.
int currentTeamSize();

/// Sets the size of the calling thread's teams, oneDNN's included, for a while.
class TeamSize {
public:
  explicit TeamSize(int threads);
  ~TeamSize();
  TeamSize(const TeamSize &) = delete;
  TeamSize &operator=(const TeamSize &) = delete;

private:
  int previous;
};

using RangeBody = std::function<void(int64_t begin, int64_t end)>;

/// Covers [0, count) with ranges, at most one a thread. A loop that touches few
/// `bytes` stays on the calling thread.
void parallelFor(int64_t count, int64_t bytes, const RangeBody &body);

/// Calls `work` with each number below `workers`, on the threads. oneDNN starts
/// no more of them inside it. What `work` throws is thrown on.
void shareOut(int64_t workers, const std::function<void(int64_t)> &work);

} // namespace amp::rt::cpu
