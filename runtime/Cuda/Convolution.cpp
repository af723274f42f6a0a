// Convolutions on the GPU: fused if cuDNN can, and in two parts if not.
#include "Cuda/CudnnLaunch.h"
#include "Cuda/Epilogue.h"

namespace amp::rt::cuda {
namespace {

/// A channels-last image is a matrix with one row for each pixel.
View asMatrix(View image) {
  int64_t count = elementCount(image.dims), channels = image.dims[1];
  image.dims = {1, count / channels, channels};
  image.strides = {count, channels, 1};
  return image;
}

Status addEpilogue(const ConvStep &step, PlanResources &resources,
                   PreparedStep &prepared) {
  Epilogue epilogue{.out = asMatrix(step.out),
                    .bias = step.bias,
                    .activation = step.activation};
  if (step.residual)
    epilogue.residual = asMatrix(*step.residual);
  auto launch = prepareEpilogue(epilogue, resources);
  AMP_TRY(launch.status());
  prepared.launches.push_back(std::move(*launch));
  prepared.note =
      "no cuDNN engine takes its epilogue, which runs as a kernel of its own";
  return {};
}

} // namespace

Status prepare(const ConvStep &step, PlanResources &resources,
               PreparedStep &prepared) {
  AMP_TRY(checkLibraryType(step.input.type, resources.device));
  const DeviceMemory &memory = resources.memory;
  CudnnOperands operands{{{kInputId, memory.address(step.input)},
                          {kFilterId, memory.address(step.filter)},
                          {kOutId, memory.address(step.out)}}};
  if (step.bias)
    operands.addresses[kBiasId] = memory.address(*step.bias);
  if (step.residual)
    operands.addresses[kResidualId] = memory.address(*step.residual);
  Expected<const ConvPlan *> planned =
      resources.convolutions.plan(step, [&](const Ranking &ranking) {
        return buildFastest(ranking, operands, resources.device,
                            resources.tuner);
      });
  AMP_TRY(planned.status());
  const ConvPlan &plan = **planned;
  prepared.launches.push_back(std::make_unique<CudnnLaunch>(
      resources.device, plan.built, std::move(operands)));
  return plan.isWholeStep ? Status() : addEpilogue(step, resources, prepared);
}

} // namespace amp::rt::cuda
