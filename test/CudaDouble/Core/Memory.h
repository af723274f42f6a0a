// Device and pinned memory. Device addresses are not host addresses: host code
// that follows one crashes, and the double reaches the bytes through lookups
// that check the range.
#pragma once

#include <cuda.h>

#include <cstddef>
#include <string>

namespace amp::cudadouble {

/// Fills memory that nobody has written. It reads as NaN in every float type.
inline constexpr int kPoison = 0xFF;
inline constexpr size_t kDeviceMemoryBytes = size_t{16} << 30;
/// The distance between the addresses of consecutive device allocations.
inline constexpr CUdeviceptr kAllocationSpacing = CUdeviceptr{1} << 36;

struct Allocation {
  CUdeviceptr address = 0;
  size_t size = 0;
  std::byte *bytes = nullptr;

  bool holds(CUdeviceptr start, size_t count) const {
    return start - address < size && count <= size - (start - address);
  }
};

CUdeviceptr allocateDevice(size_t size);
void freeDevice(CUdeviceptr address);
size_t deviceBytesInUse();

/// The last allocation that starts at or before `address`; empty if none does.
Allocation allocationNear(CUdeviceptr address);
/// Says how a range misses the live allocations.
std::string describeMiss(CUdeviceptr address, size_t size);
/// The bytes of a range, which must lie in one live allocation.
std::byte *deviceBytes(CUdeviceptr address, size_t size, const char *what);

void *allocatePinned(size_t size);
void freePinned(void *pointer);
/// Whether a host range is pinned. Refuses a device address, and a range that
/// leaves its pinned allocation.
bool isPinned(const void *pointer, size_t size);
/// Refuses a device address where a host pointer belongs.
void requireHostPointer(const void *pointer, const char *what);

size_t countAllocations();
/// Reports and frees every allocation.
void reportLeakedMemory();

} // namespace amp::cudadouble
