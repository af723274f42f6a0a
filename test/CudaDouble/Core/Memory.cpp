#include "Core/Memory.h"

#include "Core/Calls.h"

#include <map>
#include <vector>

namespace amp::cudadouble {
namespace {

// Non-canonical on x86-64, so no host mapping can ever be there.
constexpr CUdeviceptr kFirstAddress = 0x0D00'0000'0000'0000;

using Blocks = std::map<CUdeviceptr, std::vector<std::byte>>;

Blocks &deviceBlocks() {
  static auto &blocks = *new Blocks;
  return blocks;
}

Blocks &pinnedBlocks() {
  static auto &blocks = *new Blocks;
  return blocks;
}

Allocation blockNear(Blocks &blocks, CUdeviceptr address) {
  auto after = blocks.upper_bound(address);
  if (after == blocks.begin())
    return {};
  auto &[start, bytes] = *std::prev(after);
  return {start, bytes.size(), bytes.data()};
}

std::vector<std::byte> freshBytes(size_t size, size_t available) {
  require(size != 0, CUDA_ERROR_INVALID_VALUE, "cannot allocate 0 bytes");
  require(size <= available, CUDA_ERROR_OUT_OF_MEMORY, size,
          " bytes do not fit");
  return std::vector<std::byte>(size, std::byte{kPoison});
}

} // namespace

CUdeviceptr allocateDevice(size_t size) {
  // Addresses are never reused, are far apart, and have exactly the 256-byte
  // alignment that the driver promises.
  static CUdeviceptr last = kFirstAddress + 256;
  last += kAllocationSpacing;
  deviceBlocks().emplace(
      last, freshBytes(size, kDeviceMemoryBytes - deviceBytesInUse()));
  return last;
}

void freeDevice(CUdeviceptr address) {
  require(deviceBlocks().erase(address) == 1, CUDA_ERROR_INVALID_VALUE,
          "not the start of a live allocation");
}

size_t deviceBytesInUse() {
  size_t total = 0;
  for (const auto &[address, bytes] : deviceBlocks())
    total += bytes.size();
  return total;
}

Allocation allocationNear(CUdeviceptr address) {
  return blockNear(deviceBlocks(), address);
}

std::string describeMiss(CUdeviceptr address, size_t size) {
  Allocation near = allocationNear(address + kAllocationSpacing / 2);
  auto offset = static_cast<int64_t>(address - near.address);
  if (near.size == 0 || offset > static_cast<int64_t>(kAllocationSpacing / 2))
    return concat(size, " bytes at 0x", std::hex, address,
                  ", which is in no live allocation");
  return concat(size, " bytes at offset ", offset, " of an allocation of ",
                near.size);
}

std::byte *deviceBytes(CUdeviceptr address, size_t size, const char *what) {
  Allocation near = allocationNear(address);
  if (!near.holds(address, size))
    refuse(CUDA_ERROR_INVALID_VALUE, what,
           " is out of bounds: ", describeMiss(address, size));
  return near.bytes + (address - near.address);
}

void *allocatePinned(size_t size) {
  std::vector<std::byte> bytes = freshBytes(size, kDeviceMemoryBytes);
  void *pointer = bytes.data();
  pinnedBlocks().emplace(reinterpret_cast<uintptr_t>(pointer),
                         std::move(bytes));
  return pointer;
}

void freePinned(void *pointer) {
  require(pinnedBlocks().erase(reinterpret_cast<uintptr_t>(pointer)) == 1,
          CUDA_ERROR_INVALID_VALUE, "not the start of a pinned allocation");
}

void requireHostPointer(const void *pointer, const char *what) {
  require(pointer && reinterpret_cast<uintptr_t>(pointer) < kFirstAddress,
          CUDA_ERROR_INVALID_VALUE, what, " is not a host pointer");
}

bool isPinned(const void *pointer, size_t size) {
  requireHostPointer(pointer, "the host side");
  auto address = reinterpret_cast<uintptr_t>(pointer);
  Allocation near = blockNear(pinnedBlocks(), address);
  if (!near.holds(address, 1))
    return false;
  require(near.holds(address, size), CUDA_ERROR_INVALID_VALUE, size,
          " bytes run past the end of a pinned allocation");
  return true;
}

size_t countAllocations() {
  return deviceBlocks().size() + pinnedBlocks().size();
}

void reportLeakedMemory() {
  for (Blocks *blocks : {&deviceBlocks(), &pinnedBlocks()}) {
    for (const auto &[address, bytes] : *blocks) {
      std::string line =
          concat("leak: ", bytes.size(), " bytes of ",
                 blocks == &deviceBlocks() ? "device" : "pinned", " memory");
      complain(line);
      log(line);
    }
    blocks->clear();
  }
}

} // namespace amp::cudadouble
