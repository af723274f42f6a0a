// The boundary of the C API, which lets nothing but a reply out.
#pragma once

#include "amp-c/Reply.h"
#include "amp/Driver/Session.h"

#include <deque>
#include <stdexcept>

namespace amp {

/// An AmpReply, with all that it points to.
struct Reply : AmpReply {
  void fail(AmpStatus cause, llvm::StringRef message);
  /// Points the C fields at what is held here.
  void publish();

  std::string text, jsonText;
  std::vector<SessionArray> tensors;
  std::deque<std::string> types;
  std::vector<AmpTensor> views;
};

/// Where LLVM would have printed a message and ended the process.
struct FatalError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Has `work` fill in a reply, under runIsolated. What it throws becomes the
/// reply's failure.
const AmpReply *answer(llvm::function_ref<void(Reply &)> work) noexcept;

/// Throws std::invalid_argument, which becomes AmpStatusBadArgument.
void require(bool holds, const llvm::Twine &complaint);

/// To the driver "-" is stdin or stdout, but the host's are not ours to use.
inline std::string asFileName(llvm::StringRef path) {
  return path == "-" ? "./-" : path.str();
}

} // namespace amp
