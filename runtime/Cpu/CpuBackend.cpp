// Loads and runs plans on the CPU.
#include "Cpu/Task.h"
#include "Guard.h"
#include "Plan/Verify.h"
#include "amp/Runtime/Backend.h"
#include "amp/Runtime/Threads.h"

#include <algorithm>
#include <chrono>
#include <fstream>
#include <mutex>

namespace amp::rt {
namespace cpu {
namespace {

/// OpenMP ends the process when it cannot start a thread.
constexpr int kMaxThreads = 1024;

class CpuExecutable final : public Executable {
public:
  CpuExecutable(std::shared_ptr<const Plan> loaded, int threads)
      : plan(std::move(loaded)), threads(threads), memory(*plan) {}

  Status prepareSteps() {
    // oneDNN divides its work by the team's size when a primitive is made.
    TeamSize team(threads);
    int64_t workspaceBytes = 0;
    for (size_t i = 0; i < plan->steps.size(); ++i) {
      TaskOrError task = guard([&] {
        return std::visit(
            [&](const auto &work) { return prepare(work, *plan, memory); },
            plan->steps[i].work);
      });
      if (!task.ok())
        return task.status().within(describeStep(*plan, i));
      workspaceBytes = std::max(workspaceBytes, (*task)->workspaceBytes());
      tasks.push_back(std::move(*task));
    }
    workspace = memory.allocate(workspaceBytes);
    return {};
  }

  Expected<std::vector<Tensor>> run(std::span<const Tensor> inputs) override {
    std::scoped_lock lock(running);
    AMP_TRY(runSteps(inputs, [] {}));
    return guard([&] { return Expected(copyOutputs()); });
  }

  Expected<std::vector<double>>
  profile(std::span<const Tensor> inputs) override {
    using Clock = std::chrono::steady_clock;
    std::scoped_lock lock(running);
    std::vector<Clock::time_point> marks;
    AMP_TRY(runSteps(inputs, [&] { marks.push_back(Clock::now()); }));
    std::vector<double> times;
    for (size_t i = 1; i < marks.size(); ++i)
      times.push_back(
          std::chrono::duration<double, std::milli>(marks[i] - marks[i - 1])
              .count());
    return times;
  }

  int64_t peakBytes() const override { return memory.bytesHeld(); }

private:
  /// Calls `mark` before the first step, and after each.
  template <typename Mark>
  Status runSteps(std::span<const Tensor> inputs, Mark mark) {
    AMP_TRY(verifyInputs(*plan, inputs));
    for (size_t i = 0; i < inputs.size(); ++i)
      std::ranges::copy(inputs[i].data, memory.address(plan->inputs[i].buffer));
    TeamSize team(threads);
    mark();
    for (size_t i = 0; i < tasks.size(); ++i) {
      Status status = guard([&] {
        tasks[i]->run(workspace);
        return Status();
      });
      if (!status.ok())
        return status.within(describeStep(*plan, i));
      mark();
    }
    return {};
  }

  std::vector<Tensor> copyOutputs() {
    std::vector<Tensor> outputs;
    for (const Port &port : plan->outputs) {
      const std::byte *bytes = memory.address(port.buffer);
      outputs.push_back(
          {port.type, port.dims, {bytes, bytes + byteSize(port)}});
    }
    return outputs;
  }

  std::shared_ptr<const Plan> plan;
  int threads;
  HostMemory memory;
  std::vector<std::unique_ptr<Task>> tasks;
  std::byte *workspace = nullptr;
  /// Runs share the arena, so they take turns.
  std::mutex running;
};

std::string processorName() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);)
    if (size_t colon = line.find(": ");
        line.starts_with("model name") && colon != std::string::npos)
      return line.substr(colon + 2);
  return "CPU";
}

class CpuBackend final : public Backend {
public:
  explicit CpuBackend(int threads) : threads(threads) {}

  Target target() const override { return {DeviceKind::Cpu}; }

  std::string description() const override {
    return processorName() + " (" + std::to_string(threads) +
           (threads == 1 ? " thread)" : " threads)");
  }

  Expected<std::unique_ptr<Executable>>
  load(std::shared_ptr<const Plan> plan) override {
    if (plan->target.kind != DeviceKind::Cpu)
      return Status::error("the plan was compiled for CUDA, not for the CPU");
    AMP_TRY(verify(*plan));
    return guard([&]() -> Expected<std::unique_ptr<Executable>> {
      auto executable =
          std::make_unique<CpuExecutable>(std::move(plan), threads);
      AMP_TRY(executable->prepareSteps());
      return {std::move(executable)};
    });
  }

private:
  int threads;
};

} // namespace
} // namespace cpu

Expected<std::unique_ptr<Backend>> createCpuBackend(int threads) {
  if (threads < 0 || threads > cpu::kMaxThreads)
    return Status::error(
        "cannot run on " + std::to_string(threads) + " threads: give 1 to " +
        std::to_string(cpu::kMaxThreads) + ", or 0 for every core");
  return {
      std::make_unique<cpu::CpuBackend>(threads ? threads : cpu::coreCount())};
}

} // namespace amp::rt
