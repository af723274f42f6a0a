#include "Cuda/Program.h"

#include "Cuda/Epilogue.h"
#include "Cuda/Nvtx.h"
#include "Guard.h"
#include "Plan/Verify.h"

#include <algorithm>

namespace amp::rt::cuda {

PlanResources::PlanResources(Device &device, const Plan &plan)
    : device(device), plan(plan), memory(device, plan),
      kernels(device, plan.ptx.c_str()), epilogues(device, kEpiloguePtx),
      attentionKernels(device, kAttentionPtx),
      convolutions({&device.cudnn, device.cudnnHandle()},
                   plan.tf32 && device.sm >= 80),
      attentions({&device.cudnn, device.cudnnHandle()}),
      mask(device, plan, memory, attentionKernels), tuner(device) {}

Status Program::load() {
  const Plan &plan = resources.plan;
  AMP_TRY(resources.memory.allocate());
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    PreparedStep &step = steps.emplace_back();
    AMP_TRY(
        std::visit(
            [&](const auto &work) { return prepare(work, resources, step); },
            plan.steps[i].work)
            .within(describeStep(plan, i)));
    resources.mask.forgetIfWritten(plan.steps[i]);
    for (const std::unique_ptr<Launch> &launch : step.launches)
      workspaceBytes = std::max(workspaceBytes, launch->workspaceBytes());
    if (!step.note.empty())
      slowRoutes.push_back(describeStep(plan, i) + ": " + step.note);
  }
  // The tuner passes over a candidate that fails, but a fault is for good.
  AMP_TRY(resources.device.synchronize().within(
      "timing the libraries' candidates, which AMP_CUDA_TUNE=0 turns off"));
  auto allocated =
      resources.device.allocate(workspaceBytes, "the libraries' workspace");
  AMP_TRY(allocated.status());
  workspace = std::move(*allocated);
  return {};
}

Status Program::enqueueStep(size_t index) {
  NvtxRange range(resources.plan.steps[index].name);
  Status status;
  for (const std::unique_ptr<Launch> &launch : steps[index].launches)
    if (status.ok())
      status = launch->enqueue(workspace.get());
  if (status.ok() && syncsSteps)
    status = resources.device.synchronize();
  return status.ok() ? status
                     : status.within(describeStep(resources.plan, index));
}

Status Program::enqueueRun(std::span<const RunInput> inputs,
                           const DeviceIo &io) {
  AMP_TRY(resources.memory.enqueueUploads(inputs));
  for (size_t i = 0; i < steps.size(); ++i)
    AMP_TRY(enqueueStep(i));
  return io.keepsOutputs ? Status() : resources.memory.enqueueDownloads();
}

Expected<DriverOwned<CUgraphExec>>
Program::capture(std::span<const RunInput> inputs, const DeviceIo &io) {
  const DriverApi &driver = resources.device.driver;
  CUstream stream = resources.device.stream();
  // Thread-local, so that CUDA calls on the host's other threads stay legal.
  AMP_TRY(driver.check(
      driver.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL),
      "starting the capture"));
  Status recorded = guard([&] { return enqueueRun(inputs, io); });
  // Even after a failure: nothing else takes the stream out of capture.
  DriverOwned<CUgraph> graph;
  CUresult ended =
      driver.cuStreamEndCapture(stream, graph.receive(driver.cuGraphDestroy));
  AMP_TRY(recorded);
  AMP_TRY(driver.check(ended, "ending the capture"));
  DriverOwned<CUgraphExec> replay;
  AMP_TRY(driver.check(
      driver.cuGraphInstantiateWithFlags(
          replay.receive(driver.cuGraphExecDestroy), graph.get(), 0),
      "instantiating the graph"));
  return replay;
}

CUgraphExec Program::findReplay(std::span<const RunInput> inputs,
                                const DeviceIo &io) {
  constexpr size_t kMostReplays = 8;
  if (!hasRun || captureFailed || syncsSteps)
    return nullptr;
  std::vector<bool> onDevice = {io.keepsOutputs};
  for (const RunInput &input : inputs)
    onDevice.push_back(input.device != nullptr);
  if (auto found = replays.find(onDevice); found != replays.end())
    return found->second.get();

  Expected<DriverOwned<CUgraphExec>> captured = capture(inputs, io);
  if (!captured.ok()) {
    captureFailed = true;
    slowRoutes.push_back(
        "steps are launched one by one, not as a CUDA Graph: " +
        captured.status().message());
    return nullptr;
  }
  if (replays.size() == kMostReplays)
    replays.clear();
  return (replays[onDevice] = std::move(*captured)).get();
}

Status Program::finish(const Status &enqueued) {
  // Even after a failure, since work on the stream still uses our memory.
  Status finished = resources.device.synchronize();
  // A fault fails whichever call comes next, so the step that `enqueued` names
  // may be innocent.
  if (!finished.ok() && !syncsSteps)
    return Status::error(finished.message() +
                         "; set AMP_CUDA_SYNC=1 to find the step at fault");
  AMP_TRY(enqueued);
  return finished;
}

Expected<std::vector<PlacedTensor>>
Program::run(std::span<const RunInput> inputs, const DeviceIo &io) {
  Device &device = resources.device;
  DeviceMemory &memory = resources.memory;
  CUgraphExec replay = findReplay(inputs, io);
  Expected<std::vector<DeviceTensor>> kept =
      io.keepsOutputs ? memory.allocateOutputs() : std::vector<DeviceTensor>();
  AMP_TRY(kept.status());
  memory.stageInputs(inputs);
  AMP_TRY(finish(guard([&] {
    AMP_TRY(memory.enqueueImports(inputs, io.stream));
    AMP_TRY(replay ? device.driver.check(
                         device.driver.cuGraphLaunch(replay, device.stream()),
                         "launching the CUDA Graph")
                   : enqueueRun(inputs, io));
    return memory.enqueueExports(*kept);
  })));
  hasRun = true;

  std::vector<PlacedTensor> outputs(kept->begin(), kept->end());
  if (!io.keepsOutputs)
    for (Tensor &output : memory.stagedOutputs())
      outputs.emplace_back(std::move(output));
  return outputs;
}

Expected<std::vector<double>>
Program::profile(std::span<const RunInput> inputs) {
  // The first run loads the kernels, which is no part of a step's time.
  if (!hasRun)
    AMP_TRY(run(inputs, {}).status());
  resources.memory.stageInputs(inputs);
  AMP_TRY(finish(resources.memory.enqueueUploads(inputs)));
  auto times =
      stopwatch.time(steps.size(), [&](size_t i) { return enqueueStep(i); });
  AMP_TRY(finish(times.status()));
  return times;
}

} // namespace amp::rt::cuda
