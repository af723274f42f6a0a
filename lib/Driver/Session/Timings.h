// Whether compiling for shapes that come only once pays.
#pragma once

#include <algorithm>
#include <chrono>
#include <ctime>
#include <utility>

namespace amp {

/// What runs on new shapes have cost, compiled and interpreted.
class Timings {
public:
  using Time = std::chrono::nanoseconds;

  /// The calling thread's own time, so that other work on the machine does not
  /// decide how a model is run.
  struct Clock {
    static Time now() {
      timespec time = {};
      clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
      return std::chrono::seconds(time.tv_sec) + Time(time.tv_nsec);
    }
  };

  void addCompiled(Time start) { compiled = Clock::now() - start; }
  void addInterpreted(Time start) {
    before = std::exchange(interpreted, Clock::now() - start);
  }
  /// It takes two slow runs to lose, since the first also makes the kernels.
  bool favorInterpreter() const {
    return std::min(before, interpreted) <= compiled;
  }

private:
  Time compiled{}, interpreted{}, before{};
};

} // namespace amp
