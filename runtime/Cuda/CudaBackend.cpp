// The CUDA back end's entry points. Each enters the context, on any thread.
#include "Cuda/Nvtx.h"
#include "Cuda/Program.h"
#include "Cuda/Transfers.h"
#include "Guard.h"
#include "Plan/Verify.h"

namespace amp::rt {
namespace cuda {
namespace {

/// Calls `body` in the device's context, and returns what it throws.
template <typename Body>
auto onDevice(Device &device, Body body) -> decltype(body()) {
  Device::Scope scope(device);
  AMP_TRY(scope.status());
  return guard(body);
}

std::vector<RunInput> fromHost(std::span<const Tensor> inputs) {
  std::vector<RunInput> placed;
  for (const Tensor &input : inputs)
    placed.push_back({.host = &input});
  return placed;
}

class CudaExecutable final : public Executable {
public:
  CudaExecutable(Device &device, std::shared_ptr<const Plan> loaded)
      : device(device), plan(std::move(loaded)),
        program(std::make_unique<Program>(device, *plan,
                                          readSwitch("AMP_CUDA_SYNC", false))) {
  }

  ~CudaExecutable() override {
    Device::Scope scope(device);
    program.reset();
  }

  Status load() {
    return onDevice(device, [&] { return program->load(); });
  }

  Expected<std::vector<Tensor>> run(std::span<const Tensor> inputs) override {
    AMP_TRY(verifyInputs(*plan, inputs));
    return onDevice(device, [&]() -> Expected<std::vector<Tensor>> {
      auto placed = program->run(fromHost(inputs), {});
      AMP_TRY(placed.status());
      std::vector<Tensor> outputs;
      for (PlacedTensor &output : *placed)
        outputs.push_back(std::get<Tensor>(std::move(output)));
      return outputs;
    });
  }

  Expected<std::vector<PlacedTensor>>
  runPlaced(std::span<const PlacedTensor> inputs, const DeviceIo &io) override {
    AMP_TRY(verifyInputs(*plan, inputs));
    return onDevice(device, [&] {
      std::vector<RunInput> placed;
      for (const PlacedTensor &input : inputs)
        placed.push_back(
            {std::get_if<Tensor>(&input), std::get_if<DeviceTensor>(&input)});
      return program->run(placed, io);
    });
  }

  Expected<std::vector<double>>
  profile(std::span<const Tensor> inputs) override {
    AMP_TRY(verifyInputs(*plan, inputs));
    return onDevice(device, [&] { return program->profile(fromHost(inputs)); });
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
    return Card{device->ordinal(), device->name, device->sm}.describe();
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

  Expected<Tensor> download(const DeviceTensor &tensor, void *stream) override {
    return onDevice(*device,
                    [&] { return cuda::download(*device, tensor, stream); });
  }

  Expected<DeviceTensor> upload(const Tensor &tensor) override {
    return onDevice(*device, [&] { return cuda::upload(*device, tensor); });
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
  cuda::attachNvtxTool();
  return {std::make_unique<cuda::CudaBackend>(std::move(*device))};
}

} // namespace amp::rt
