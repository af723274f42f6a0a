// amp-cudnn-check: plans every convolution and attention of a saved plan with
// the real cuDNN, for a described GPU, through the runtime's own planners. It
// shows that cuDNN accepts our graphs and has engines for them. It cannot show
// values or speed.
#include "Cuda/AttentionPlanner.h"
#include "Cuda/ConvPlanner.h"
#include "Plan/FileIo.h"
#include "Plan/Verify.h"
#include "amp/Runtime/PlanFiles.h"

#include <cstdlib>
#include <dlfcn.h>
#include <iostream>

using namespace amp::rt;
using namespace amp::rt::cuda;

namespace {

/// Without the driver, only cuDNN's precompiled engines are left, as on a
/// machine that has no NVRTC.
Expected<CudnnApi> openRealCudnn(bool withDriver) {
  // cuDNN's own dlopen of libcuda.so.1 then finds this one already loaded.
  if (withDriver && !dlopen(AMP_PLANNING_DRIVER, RTLD_NOW | RTLD_GLOBAL))
    return Status::error(dlerror());
  // The caller's setting may well point at the CUDA double.
  setenv("AMP_CUDA_LIBRARY_PATH", AMP_REAL_CUDNN_FOLDER, /*replace=*/1);
  return CudnnApi::open();
}

Expected<Descriptor> describeDevice(const CudnnApi &api,
                                    const std::string &path) {
  Expected<std::string> json = readFile(path);
  AMP_TRY(json.status());
  Descriptor device(api, CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR);
  device.setArray(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR,
                  json->size(), json->data());
  AMP_TRY(device.finalize("reading the device description '" + path + "'"));
  return device;
}

Status planConvolutions(const Plan &plan, ConvPlanner &planner) {
  int total = 0, planned = 0, fused = 0, onTensorCores = 0;
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    const auto *step = std::get_if<ConvStep>(&plan.steps[i].work);
    if (!step)
      continue;
    ++total;
    std::cout << describeStep(plan, i) << ": " << std::flush;
    Expected<const ConvPlan *> result = planner.plan(*step);
    if (!result.ok()) {
      std::cout << "NOT PLANNED: " << result.status().message() << '\n';
      continue;
    }
    const ConvPlan &chosen = **result;
    ++planned;
    fused += chosen.isWholeStep;
    onTensorCores += chosen.built.engine.usesTensorCores;
    std::cout << "planned, " << (chosen.isWholeStep ? "fused" : "unfused")
              << ", "
              << (chosen.built.engine.usesTensorCores ? "tensor cores"
                                                      : "no tensor cores")
              << ", " << chosen.built.workspaceBytes << " bytes of workspace\n";
  }
  std::cout << planned << " of " << total << " convolutions planned, " << fused
            << " fused, " << onTensorCores << " on tensor cores\n";
  return planned == total
             ? Status()
             : Status::error("cuDNN cannot plan every convolution");
}

/// Attention that cuDNN does not take still runs, so that is no failure.
void planAttentions(const Plan &plan, AttentionPlanner &planner) {
  int total = 0, fused = 0;
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    const auto *step = std::get_if<AttentionStep>(&plan.steps[i].work);
    if (!step)
      continue;
    ++total;
    std::cout << describeStep(plan, i) << ": " << std::flush;
    Expected<const CudnnPlan *> result = planner.plan(*step);
    fused += result.ok();
    if (result.ok())
      std::cout << "fused attention, " << (*result)->workspaceBytes
                << " bytes of workspace\n";
    else
      std::cout << "unfused attention: " << result.status().message() << '\n';
  }
  if (total > 0)
    std::cout << fused << " of " << total << " attention steps fused\n";
}

Status check(const std::string &folder, const std::string &devicePath,
             bool withDriver) {
  Expected<Plan> plan = loadPlan(folder);
  AMP_TRY(plan.status());
  Expected<CudnnApi> api = openRealCudnn(withDriver);
  AMP_TRY(api.status());
  Expected<Descriptor> device = describeDevice(*api, devicePath);
  AMP_TRY(device.status());
  CudnnTarget target{.api = &*api, .deviceProperties = &*device};
  AttentionPlanner attentions(target);
  planAttentions(*plan, attentions);
  ConvPlanner planner(target, plan->tf32);
  return planConvolutions(*plan, planner);
}

} // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): a test program may just end.
int main(int argc, char **argv) {
  std::vector<std::string> arguments(argv + 1, argv + argc);
  bool precompiledOnly = std::erase(arguments, "--precompiled-only") > 0;
  if (arguments.size() != 2) {
    std::cerr << "usage: amp-cudnn-check [--precompiled-only] PLAN_FOLDER "
                 "DEVICE.json\n";
    return 2;
  }
  Status status = check(arguments[0], arguments[1], !precompiledOnly);
  if (!status.ok())
    std::cerr << "error: " << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
