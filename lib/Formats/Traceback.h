// Reads the stack traces that PyTorch leaves on nodes.
#pragma once

#include "amp/Dialect/Names.h"

namespace amp {

/// The innermost frame that is not inside the framework.
std::optional<SourceLine> findOwnFrame(llvm::StringRef text);

} // namespace amp
