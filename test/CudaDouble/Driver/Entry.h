// How a driver call starts.
#pragma once

#include "Core/Calls.h"
#include "Core/Context.h"

namespace amp::cudadouble {

template <typename Body>
CUresult enterDriver(const char *function, const Body &body) {
  CUresult injected = std::string_view(function).starts_with("cuMemAlloc")
                          ? CUDA_ERROR_OUT_OF_MEMORY
                          : CUDA_ERROR_UNKNOWN;
  return enter(
      function, injected, +[](CUresult status) { return status; }, body);
}

/// For calls that need a current context and a device that has not faulted.
template <typename Body>
CUresult enterContext(const char *function, const Body &body) {
  return enterDriver(function, [&] {
    requireUsable();
    body();
  });
}

/// For calls that free something. After a fault they report it, as the driver
/// does, but still free, so that leaks on that path stay visible.
template <typename Body>
CUresult enterCleanup(const char *function, const Body &body) {
  return enterDriver(function, [&] {
    requireCurrent();
    body();
    requireUsable();
  });
}

} // namespace amp::cudadouble
