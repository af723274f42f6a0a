// Rewrites NVVM IR into IR that the host can run.
#pragma once

#include "Kernels/Grid.h"

namespace llvm {
class Function;
}

namespace amp::cudadouble {

/// Rewrites the module of `kernel`, which holds no other kernel, to use the
/// hooks, and adds a function `entryName` that unpacks the parameters. Returns
/// the kernel's description without its entry. Refuses what it does not model.
HostKernel retarget(llvm::Function &kernel, const std::string &entryName);

} // namespace amp::cudadouble
