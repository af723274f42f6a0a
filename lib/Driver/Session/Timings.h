// Whether compiling for shapes that come only once pays.
#pragma once

#include <algorithm>
#include <chrono>
#include <utility>

namespace amp {

/// What runs on new shapes have cost, compiled and interpreted.
class Timings {
public:
  using Clock = std::chrono::steady_clock;

  void addCompiled(Clock::time_point start) { compiled = Clock::now() - start; }
  void addInterpreted(Clock::time_point start) {
    before = std::exchange(interpreted, Clock::now() - start);
  }
  /// It takes two slow runs to lose, since the first also makes the kernels.
  bool favorInterpreter() const {
    return std::min(before, interpreted) <= compiled;
  }

private:
  Clock::duration compiled{}, interpreted{}, before{};
};

} // namespace amp
