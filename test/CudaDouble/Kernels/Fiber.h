// A stack of its own for one GPU thread.
#pragma once

#include <cstddef>

namespace amp::cudadouble {

class Fiber {
public:
  Fiber();
  ~Fiber();
  Fiber(const Fiber &) = delete;
  Fiber &operator=(const Fiber &) = delete;

  /// Makes the next resume call `entry`, which must suspend instead of
  /// returning. Whatever was on the stack is dropped without being unwound.
  void restart(void (*entry)());
  /// Runs the fiber until it suspends.
  void resume();
  /// Called on the fiber: goes back to whoever resumed it.
  void suspend();

private:
  std::byte *stack, *top;
  void *own = nullptr, *caller = nullptr;
};

} // namespace amp::cudadouble
