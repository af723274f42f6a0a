// What every entry point of the double shares: refusals, injected failures and
// the log.
#pragma once

#include <cuda.h>

#include <mutex>
#include <sstream>
#include <stdexcept>
#include <string>
#include <type_traits>

namespace amp::cudadouble {

template <typename... Parts>
std::string concat(const Parts &...parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

/// Ends a call with a status. It never crosses an entry point.
struct Refusal : std::runtime_error {
  Refusal(int status, bool fromDriver, const std::string &why)
      : std::runtime_error(why), status(status), fromDriver(fromDriver) {}
  int status;
  /// `status` is a CUresult, which a library has to translate.
  bool fromDriver;
};

template <typename Status, typename... Parts>
[[noreturn]] void refuse(Status status, const Parts &...why) {
  throw Refusal(status, std::is_same_v<Status, CUresult>, concat(why...));
}

template <typename Status, typename... Parts>
void require(bool holds, Status status, const Parts &...why) {
  if (!holds)
    refuse(status, why...);
}

/// Stores a result through a pointer that the caller gave.
template <typename T, typename Value>
void give(T *result, Value value) {
  require(result != nullptr, CUDA_ERROR_INVALID_VALUE, "null result pointer");
  *result = value;
}

/// Prints a line that starts with "cuda double: " to stderr.
void complain(const std::string &message);
/// Appends a line to the file that AMP_DOUBLE_LOG names, if any.
void log(const std::string &line);
/// The compute capability: AMP_DOUBLE_SM, or 80.
int deviceSm();
/// What is added to each library's version: AMP_DOUBLE_PATCH, or 0.
int libraryPatch();
/// False under AMP_DOUBLE_NO_FUSION=1.
bool fusionAvailable();
/// Counts a call, and says whether AMP_DOUBLE_FAIL picks it.
bool shouldFail(std::string_view function);
/// Held during every call: the double does one thing at a time.
std::mutex &deviceMutex();

/// Runs the body of an entry point. `injected` is the status of an injected
/// failure, and `translate` turns a CUresult into the library's own status.
template <typename Status, typename Body>
Status enter(const char *function, Status injected,
             Status (*translate)(CUresult), const Body &body) {
  std::lock_guard lock(deviceMutex());
  try {
    require(!shouldFail(function), injected, "injected failure");
    body();
    return Status{};
  } catch (const Refusal &refusal) {
    complain(concat(function, ": ", refusal.what()));
    return refusal.fromDriver ? translate(static_cast<CUresult>(refusal.status))
                              : static_cast<Status>(refusal.status);
  }
}

} // namespace amp::cudadouble
