// A step made ready for the CPU. Tasks throw what oneDNN and the allocator
// throw, and the back end turns that into a Status.
#pragma once

#include "Cpu/HostMemory.h"

namespace amp::rt::cpu {

class Task {
public:
  virtual ~Task() = default;
  /// Scratch memory, which all the tasks of a plan share.
  virtual int64_t workspaceBytes() const { return 0; }
  virtual void run(std::byte *workspace) = 0;
};

using TaskOrError = Expected<std::unique_ptr<Task>>;

TaskOrError prepare(const MatmulStep &step, const Plan &plan,
                    HostMemory &memory);
TaskOrError prepare(const ConvStep &step, const Plan &plan, HostMemory &memory);
TaskOrError prepare(const KernelStep &step, const Plan &plan,
                    HostMemory &memory);
TaskOrError prepare(const AttentionStep &step, const Plan &plan,
                    HostMemory &memory);

/// oneDNN has no f64 on the CPU.
std::unique_ptr<Task> prepareF64Matmul(const MatmulStep &step,
                                       HostMemory &memory);

} // namespace amp::rt::cpu
