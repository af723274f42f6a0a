// The CUDA back end's entry points. Each enters the context, on any thread.
#include "Cuda/Program.h"
#include "Guard.h"
#include "Plan/Verify.h"
#include "amp/Runtime/Backend.h"

#include <cstdlib>

namespace amp::rt {
namespace cuda {
namespace {

bool syncRequested() {
  const char *value = std::getenv("AMP_CUDA_SYNC");
  return value && *value != '\0' && std::string_view(value) != "0";
}

class CudaExecutable final : public Executable {
public:
  CudaExecutable(Device &device, std::shared_ptr<const Plan> loaded)
      : device(device), plan(std::move(loaded)),
        program(std::make_unique<Program>(device, *plan, syncRequested())) {}

  ~CudaExecutable() override {
    Device::Scope scope(device);
    program.reset();
  }

  Status load() {
    Device::Scope scope(device);
    AMP_TRY(scope.status());
    return program->load();
  }

  Expected<std::vector<Tensor>> run(std::span<const Tensor> inputs) override {
    AMP_TRY(verifyInputs(*plan, inputs));
    Device::Scope scope(device);
    AMP_TRY(scope.status());
    return guard([&] { return program->run(inputs); });
  }

  int64_t peakBytes() const override { return program->deviceBytes(); }

  std::vector<std::string> notes() const override {
    Device::Scope scope(device);
    return program->notes();
  }

private:
  Device &device;
  std::shared_ptr<const Plan> plan;
  std::unique_ptr<Program> program;
};

class CudaBackend final : public Backend {
public:
  explicit CudaBackend(std::unique_ptr<Device> device)
      : device(std::move(device)) {}

  Target target() const override { return {DeviceKind::Cuda, device->sm}; }

  std::string description() const override {
    return device->name + " (sm_" + std::to_string(device->sm) + ")";
  }

  Expected<std::unique_ptr<Executable>>
  load(std::shared_ptr<const Plan> plan) override {
    if (plan->target.kind != DeviceKind::Cuda)
      return Status::error("the plan was compiled for the CPU, not for CUDA");
    if (plan->target.sm > device->sm)
      return Status::error(
          "the plan was compiled for sm_" + std::to_string(plan->target.sm) +
          ", which is newer than " + description() +
          "; compile it with --target sm_" + std::to_string(device->sm));
    AMP_TRY(verify(*plan));
    return guard([&]() -> Expected<std::unique_ptr<Executable>> {
      auto executable =
          std::make_unique<CudaExecutable>(*device, std::move(plan));
      AMP_TRY(executable->load());
      return {std::move(executable)};
    });
  }

private:
  std::unique_ptr<Device> device;
};

} // namespace
} // namespace cuda

Expected<std::unique_ptr<Backend>> createCudaBackend() {
  Expected<cuda::DriverApi> driver = cuda::DriverApi::open();
  AMP_TRY(driver.status());
  Expected<std::unique_ptr<cuda::Device>> device = cuda::Device::open(*driver);
  AMP_TRY(device.status());
  return {std::make_unique<cuda::CudaBackend>(std::move(*device))};
}

} // namespace amp::rt
