// A PTX module, run through the LLVM IR that its comments carry.
#pragma once

#include "Kernels/Grid.h"

#include <memory>
#include <string_view>

namespace amp::cudadouble {

class Program {
public:
  /// Refuses PTX that the device could not load, or that carries no IR.
  explicit Program(std::string_view ptx);
  ~Program();

  /// Compiles a kernel on first use. It lives as long as the program.
  const HostKernel &kernel(const std::string &name);

private:
  struct State;
  std::unique_ptr<State> state;
};

} // namespace amp::cudadouble
