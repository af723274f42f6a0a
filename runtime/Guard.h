// The boundary at which exceptions become a Status.
#pragma once

#include "amp/Runtime/Status.h"

#include <exception>
#include <new>

namespace amp::rt {

/// Calls `body`, which returns a Status or an Expected, and returns what it
/// throws in the same form. The allocator, oneDNN and the JSON parser throw.
template <typename Body>
auto guard(Body &&body) -> decltype(body()) {
  try {
    return body();
  } catch (const std::bad_alloc &) {
    return Status::error("out of host memory");
  } catch (const std::exception &exception) {
    return Status::error(exception.what());
  }
}

} // namespace amp::rt
