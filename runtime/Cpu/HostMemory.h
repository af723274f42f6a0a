// Where a CPU plan's buffers lie.
#pragma once

#include "amp/Runtime/Plan.h"

#include <map>
#include <new>

namespace amp::rt::cpu {

struct AlignedDelete {
  void operator()(std::byte *bytes) const {
    ::operator delete(bytes, std::align_val_t{kBufferAlignment});
  }
};
using AlignedBytes = std::unique_ptr<std::byte, AlignedDelete>;

/// Uninitialised memory on a buffer's boundary. Throws std::bad_alloc.
AlignedBytes allocateAligned(int64_t size);

struct PackedConstant;

/// Owns the arena and whatever else the steps keep. Its allocations throw.
class HostMemory {
public:
  explicit HostMemory(const Plan &plan);

  /// The start of a buffer. A constant is used where it lies, unless it is less
  /// aligned than asked for: then it is copied, once.
  std::byte *address(BufferId buffer, int64_t alignment = 1);
  /// A view's first element.
  std::byte *address(const View &view, int64_t alignment = 1);

  bool isConstant(const View &view) const {
    return plan.buffers[view.buffer].constant != nullptr;
  }

  /// Memory that lives as long as this object.
  std::byte *allocate(int64_t size);

  /// The forms that steps have given to the constant that starts at `view`.
  std::vector<std::shared_ptr<PackedConstant>> &packings(const View &view) {
    return packed[{view.buffer, view.offset}];
  }

  /// Everything allocated, and the plan's constants.
  int64_t bytesHeld() const { return held; }

private:
  const Plan &plan;
  std::vector<AlignedBytes> blocks;
  std::map<BufferId, std::byte *> alignedCopies;
  std::map<std::pair<BufferId, int64_t>,
           std::vector<std::shared_ptr<PackedConstant>>>
      packed;
  int64_t held = 0;
  std::byte *arena;
};

} // namespace amp::rt::cpu
