// The JSON that crosses the C API. amp-c/Session.h lists its fields.
#pragma once

#include "amp/Driver/Session.h"

namespace amp {

/// Throws std::invalid_argument, which names the option at fault.
SessionOptions readSessionOptions(llvm::StringRef json);

std::string writeSessionState(const SessionState &state);

} // namespace amp
