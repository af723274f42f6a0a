// Keeps a call of the C API and its host's thread from harming each other.
#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"

namespace amp {

/// Calls `work` on this thread, in the state that it would find in a tool:
/// with a deep stack, the C locale, and the default floating-point modes. It
/// cannot be cancelled, and a write that fails raises no signal. The thread is
/// then put back as it was, and what `work` threw is thrown on.
void runIsolated(llvm::function_ref<void()> work);

} // namespace amp
