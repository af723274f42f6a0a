#include "Kernels/SharedMemory.h"

#include "Core/Memory.h"
#include "Kernels/Grid.h"

#include <algorithm>

namespace amp::cudadouble {

SharedMemory::SharedMemory(const std::vector<size_t> &sizes) {
  for (size_t size : sizes)
    variables.push_back({std::vector<std::byte>(size), std::vector<Touch>(size),
                         std::vector<Touch>(size)});
}

void SharedMemory::startBlock() {
  ++epoch;
  for (Variable &variable : variables)
    std::ranges::fill(variable.bytes, std::byte{kPoison});
}

SharedMemory::Access SharedMemory::access(uint64_t address, uint64_t size,
                                          uint32_t thread, bool writes) {
  uint64_t index = (address - kSharedBase) / kSharedSpacing;
  uint64_t offset = (address - kSharedBase) % kSharedSpacing;
  if (index >= variables.size() ||
      offset + size > variables[index].bytes.size())
    return {};
  Variable &variable = variables[index];
  bool races = false;
  for (uint64_t byte = offset; byte < offset + size; ++byte) {
    const Touch &opposite = (writes ? variable.reads : variable.writes)[byte];
    races |= opposite.epoch == epoch && opposite.thread != thread;
    Touch &same = (writes ? variable.writes : variable.reads)[byte];
    bool several = same.epoch == epoch && same.thread != thread;
    same = {epoch, several ? kSeveral : thread};
  }
  return {variable.bytes.data() + offset, races};
}

} // namespace amp::cudadouble
