// Generated kernels on the CPU.
#include "Cpu/Task.h"
#include "amp/Runtime/Threads.h"

#include <algorithm>

namespace amp::rt::cpu {
namespace {

class KernelTask final : public Task {
public:
  KernelTask(const KernelStep &step, HostKernel kernel, HostMemory &memory)
      : step(step), kernel(kernel) {
    for (const KernelArgument &argument : step.arguments) {
      pointers.push_back(memory.address(argument.buffer, argument.alignment) +
                         argument.byteOffset);
      bytes = std::min<int64_t>(bytes + argument.byteSize, INT32_MAX);
    }
  }

  void run(std::byte *) override {
    parallelFor(step.workItems, bytes, [this](int64_t begin, int64_t end) {
      kernel(pointers.data(), step.scalars.data(), begin, end);
    });
  }

private:
  const KernelStep &step;
  HostKernel kernel;
  std::vector<void *> pointers;
  /// What the kernel touches stands in for its cost.
  int64_t bytes = 0;
};

} // namespace

TaskOrError prepare(const KernelStep &step, const Plan &plan,
                    HostMemory &memory) {
  HostKernel kernel = plan.hostCode->find(step.symbol);
  if (!kernel)
    return Status::error("the plan has no kernel named '" + step.symbol + "'");
  return {std::make_unique<KernelTask>(step, kernel, memory)};
}

} // namespace amp::rt::cpu
