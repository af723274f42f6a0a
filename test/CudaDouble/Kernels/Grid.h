// Runs a kernel's grid on the host, and gives retargeted kernels what a GPU
// would: special registers, memory, barriers and shuffles.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace amp::cudadouble {

using Dim3 = std::array<uint32_t, 3>;

/// Shared variable i lies at kSharedBase + i * kSharedSpacing, far from any
/// other memory, so that an overrun cannot land in a neighbour.
inline constexpr uint64_t kSharedBase = 0x0500'0000'0000'0000;
inline constexpr uint64_t kSharedSpacing = uint64_t{1} << 36;

struct Parameter {
  size_t size = 0;
  /// What the kernel assumes of a pointer.
  uint64_t alignment = 1;
};

struct HostKernel {
  std::string name;
  /// Runs one thread. Each parameter has a 64-bit slot.
  void (*entry)(const uint64_t *parameters) = nullptr;
  std::vector<Parameter> parameters;
  /// The size of each shared variable.
  std::vector<size_t> sharedSizes;
  /// It has a barrier or a shuffle, so each thread needs a fiber.
  bool synchronizes = false;
  /// From .maxntid and .reqntid; zero where the kernel states none.
  uint64_t maxThreads = 0;
  Dim3 requiredBlock = {};
};

/// Runs every block. Throws a Refusal if a thread faults.
void runGrid(const HostKernel &kernel, Dim3 grid, Dim3 block,
             const uint64_t *parameters);

enum class Shuffle : uint8_t { Index, Up, Down, Butterfly };

/// What retargeted code reads and calls. A `site` tells one barrier or shuffle
/// instruction from another.
namespace hooks {

struct Registers {
  Dim3 tid, ntid, ctaid, nctaid;
  uint32_t laneid, warpid;
};
extern Registers registers;

/// Checks an access, and returns where its bytes are on the host.
void *access(uint64_t address, uint64_t size, uint64_t alignment,
             uint64_t writes);
void assumeAligned(uint64_t address, uint64_t alignment);
void barrier(uint64_t site);
uint32_t shuffle(uint64_t site, uint64_t mode, uint32_t mask, uint32_t value,
                 uint32_t operand, uint32_t control);
void trap();

} // namespace hooks
} // namespace amp::cudadouble
