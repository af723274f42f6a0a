// Generated kernels on the GPU.
#include "Cuda/Steps.h"

namespace amp::rt::cuda {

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
