// The objects behind handles. A handle is a serial number, never an address, so
// a stale one is always caught.
#pragma once

#include "Core/Calls.h"

#include <memory>
#include <vector>

namespace amp::cudadouble {

struct Object {
  virtual ~Object() = default;
};

struct LiveObject {
  std::shared_ptr<Object> object;
  const char *kind;
  /// It dies with the context, as opposed to a library's host-side descriptor.
  bool ownedByContext;
};

void *addObject(LiveObject live);
/// Null if the handle is not live.
std::shared_ptr<Object> findObject(const void *handle);
void removeObject(const void *handle);
size_t countObjects();
/// Reports and destroys what is still live, or only what the context owns.
void reportLeakedObjects(bool onlyContext);

/// Makes a T and stores its handle. T names itself in kKind and
/// kOwnedByContext.
template <typename T, typename Handle>
std::shared_ptr<T> create(Handle *handle, T value = {}) {
  give(handle, nullptr);
  auto object = std::make_shared<T>(std::move(value));
  *handle =
      static_cast<Handle>(addObject({object, T::kKind, T::kOwnedByContext}));
  return object;
}

template <typename T>
std::shared_ptr<T> lookup(const void *handle) {
  auto object = std::dynamic_pointer_cast<T>(findObject(handle));
  require(object != nullptr, CUDA_ERROR_INVALID_HANDLE, "not a live ",
          T::kKind);
  return object;
}

template <typename T>
void destroy(const void *handle) {
  lookup<T>(handle);
  removeObject(handle);
}

} // namespace amp::cudadouble
