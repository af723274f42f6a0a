// Generated kernels on the GPU.
#include "Cuda/Launch.h"

namespace amp::rt::cuda {
namespace {

class KernelLaunch final : public Launch {
public:
  KernelLaunch(const Device &device, KernelCall call)
      : device(device), call(std::move(call)) {}

  Status enqueue(CUdeviceptr) override { return call.enqueue(device); }

private:
  const Device &device;
  KernelCall call;
};

} // namespace

Status prepare(const KernelStep &step, PlanResources &resources,
               PreparedStep &prepared) {
  Expected<CUfunction> function = resources.kernels.find(step.symbol);
  AMP_TRY(function.status());
  KernelCall call{*function, step.grid, step.block};
  for (const KernelArgument &argument : step.arguments)
    call.parameters.push_back(resources.memory.address(argument.buffer) +
                              argument.byteOffset);
  call.parameters.insert(call.parameters.end(), step.scalars.begin(),
                         step.scalars.end());
  prepared.launches.push_back(
      std::make_unique<KernelLaunch>(resources.device, std::move(call)));
  return {};
}

} // namespace amp::rt::cuda
