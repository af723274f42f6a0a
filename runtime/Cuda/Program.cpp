#include "Cuda/Program.h"

#include "Cuda/Epilogue.h"
#include "Guard.h"
#include "Plan/Verify.h"

#include <algorithm>

namespace amp::rt::cuda {

PlanResources::PlanResources(Device &device, const Plan &plan)
    : device(device), plan(plan), memory(device, plan),
      kernels(device, plan.ptx.c_str()), epilogues(device, kEpiloguePtx),
      convolutions({&device.cudnn, device.cudnnHandle()},
                   plan.tf32 && device.sm >= 80) {}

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
    for (const std::unique_ptr<Launch> &launch : step.launches)
      workspaceBytes = std::max(workspaceBytes, launch->workspaceBytes());
    if (!step.note.empty())
      slowRoutes.push_back(describeStep(plan, i) + ": " + step.note);
  }
  auto allocated =
      resources.device.allocate(workspaceBytes, "the libraries' workspace");
  AMP_TRY(allocated.status());
  workspace = std::move(*allocated);
  return {};
}

Status Program::enqueueStep(const PreparedStep &step) {
  for (const std::unique_ptr<Launch> &launch : step.launches)
    AMP_TRY(launch->enqueue(workspace.get()));
  return syncsSteps ? resources.device.synchronize() : Status();
}

Status Program::enqueueRun() {
  AMP_TRY(resources.memory.enqueueUploads());
  for (size_t i = 0; i < steps.size(); ++i)
    if (Status status = enqueueStep(steps[i]); !status.ok())
      return status.within(describeStep(resources.plan, i));
  return resources.memory.enqueueDownloads();
}

Status Program::capture() {
  const DriverApi &driver = resources.device.driver;
  CUstream stream = resources.device.stream();
  // Thread-local, so that CUDA calls on the host's other threads stay legal.
  AMP_TRY(driver.check(
      driver.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL),
      "starting the capture"));
  Status recorded = guard([&] { return enqueueRun(); });
  // Even after a failure: nothing else takes the stream out of capture.
  DriverOwned<CUgraph> graph;
  CUresult ended =
      driver.cuStreamEndCapture(stream, graph.receive(driver.cuGraphDestroy));
  AMP_TRY(recorded);
  AMP_TRY(driver.check(ended, "ending the capture"));
  return driver.check(
      driver.cuGraphInstantiateWithFlags(
          replay.receive(driver.cuGraphExecDestroy), graph.get(), 0),
      "instantiating the graph");
}

Expected<std::vector<Tensor>> Program::run(std::span<const Tensor> inputs) {
  if (hasRun && !triedCapture && !syncsSteps) {
    triedCapture = true;
    if (Status captured = capture(); !captured.ok())
      slowRoutes.push_back(
          "steps are launched one by one, not as a CUDA Graph: " +
          captured.message());
  }

  Device &device = resources.device;
  resources.memory.stageInputs(inputs);
  Status enqueued =
      replay.get() ? device.driver.check(device.driver.cuGraphLaunch(
                                             replay.get(), device.stream()),
                                         "launching the CUDA Graph")
                   : enqueueRun();
  // Even after a failure, since work on the stream still uses our memory.
  Status finished = device.synchronize();
  // A fault fails whichever call comes next, so the step that `enqueued` names
  // may be innocent.
  if (!finished.ok() && !syncsSteps)
    return Status::error(finished.message() +
                         "; set AMP_CUDA_SYNC=1 to find the step at fault");
  AMP_TRY(enqueued);
  AMP_TRY(finished);
  hasRun = true;
  return resources.memory.stagedOutputs();
}

} // namespace amp::rt::cuda
