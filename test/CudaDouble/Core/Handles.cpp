#include "Core/Handles.h"

#include <bit>
#include <map>

namespace amp::cudadouble {

static std::map<const void *, LiveObject> &objects() {
  static auto &live = *new std::map<const void *, LiveObject>;
  return live;
}

void *addObject(LiveObject live) {
  // Non-canonical on x86-64, so that dereferencing a handle crashes.
  static uintptr_t serial = 0x0B00'0000'0000'0000;
  serial += 16;
  void *handle = std::bit_cast<void *>(serial);
  objects().emplace(handle, std::move(live));
  return handle;
}

std::shared_ptr<Object> findObject(const void *handle) {
  auto found = objects().find(handle);
  return found == objects().end() ? nullptr : found->second.object;
}

void removeObject(const void *handle) { objects().erase(handle); }

size_t countObjects() { return objects().size(); }

void reportLeakedObjects(bool onlyContext) {
  std::erase_if(objects(), [&](const auto &entry) {
    if (onlyContext && !entry.second.ownedByContext)
      return false;
    std::string line = concat("leak: ", entry.second.kind);
    complain(line);
    log(line);
    return true;
  });
}

} // namespace amp::cudadouble
