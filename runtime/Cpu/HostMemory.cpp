#include "Cpu/HostMemory.h"

#include "Plan/Views.h"

#include <cstring>
#include <sys/mman.h>

namespace amp::rt::cpu {

AlignedBytes allocateAligned(int64_t size) {
  constexpr size_t kHugePage = size_t{2} << 20;
  void *block = ::operator new(size, std::align_val_t{kBufferAlignment});
  // Huge pages spare faults at the start, and misses of the TLB ever after.
  void *first = block;
  if (auto rest = static_cast<size_t>(size);
      std::align(kHugePage, kHugePage, first, rest))
    madvise(first, rest / kHugePage * kHugePage, MADV_HUGEPAGE);
  return AlignedBytes(static_cast<std::byte *>(block));
}

HostMemory::HostMemory(const Plan &plan)
    : plan(plan), arena(allocate(plan.arenaSize)) {
  for (const Buffer &buffer : plan.buffers)
    if (buffer.constant)
      held += buffer.size;
}

std::byte *HostMemory::address(BufferId buffer, int64_t alignment) {
  const Buffer &found = plan.buffers[buffer];
  if (!found.constant)
    return arena + found.offset;
  // The verifier has shown that nothing writes a constant.
  auto *bytes = const_cast<std::byte *>(found.constant.get());
  if (reinterpret_cast<uintptr_t>(bytes) % alignment == 0)
    return bytes;
  if (auto known = alignedCopies.find(buffer); known != alignedCopies.end())
    return known->second;
  std::byte *copy = allocate(found.size);
  std::memcpy(copy, bytes, found.size);
  return alignedCopies[buffer] = copy;
}

std::byte *HostMemory::address(const View &view, int64_t alignment) {
  return address(view.buffer, alignment) + byteOffset(view);
}

std::byte *HostMemory::allocate(int64_t size) {
  blocks.push_back(allocateAligned(size));
  held += size;
  return blocks.back().get();
}

} // namespace amp::rt::cpu
