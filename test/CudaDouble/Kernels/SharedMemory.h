// A block's shared memory, with a record of who touched it since the last
// barrier.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace amp::cudadouble {

class SharedMemory {
public:
  explicit SharedMemory(const std::vector<size_t> &sizes);

  /// Poisons every variable, for a new block.
  void startBlock();
  void passBarrier() { ++epoch; }

  struct Access {
    std::byte *bytes = nullptr;
    /// Another thread wrote what this one reads, or read what it writes, and no
    /// barrier lies between. Writes alone do not race, since lanes often store
    /// one value together.
    bool races = false;
  };
  /// `bytes` is null if the range is not inside one variable.
  Access access(uint64_t address, uint64_t size, uint32_t thread, bool writes);

private:
  struct Touch {
    uint64_t epoch = 0;
    /// kSeveral once a second thread has done the same.
    uint32_t thread = 0;
  };
  struct Variable {
    std::vector<std::byte> bytes;
    std::vector<Touch> reads, writes;
  };
  static constexpr uint32_t kSeveral = UINT32_MAX;

  std::vector<Variable> variables;
  uint64_t epoch = 0;
};

} // namespace amp::cudadouble
