// The JSON that crosses the C API. The headers in amp-c/ list its fields.
#pragma once

#include "Arguments.h"
#include "amp/Driver/Session.h"

namespace amp {

/// Both throw std::invalid_argument, which names the option at fault.
SessionOptions readSessionOptions(llvm::StringRef json);
Arguments readArguments(llvm::StringRef json);

std::string writeSessionState(const SessionState &state);

} // namespace amp
