// Convolutions on the GPU: fused if cuDNN can, and in two parts if not.
#include "Cuda/Epilogue.h"

namespace amp::rt::cuda {
namespace {

class ConvLaunch final : public Launch {
public:
  ConvLaunch(const Device &device, const CudnnPlan &engine)
      : device(device), engine(engine) {}

  void bind(int64_t id, CUdeviceptr address) {
    ids.push_back(id);
    pointers.push_back(toPointer(address));
  }

  int64_t workspaceBytes() const override { return engine.workspaceBytes; }

  Status enqueue(CUdeviceptr workspace) override {
    const CudnnApi &api = device.cudnn;
    Descriptor pack(api, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    pack.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids)
        .setArray(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR,
                  pointers.size(), static_cast<const void *>(pointers.data()))
        .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR,
             toPointer(workspace));
    AMP_TRY(pack.finalize("giving cuDNN the convolution's addresses"));
    return api.check(api.cudnnBackendExecute(device.cudnnHandle(),
                                             engine.plan.get(), pack.get()),
                     "running the convolution");
  }

private:
  const Device &device;
  const CudnnPlan &engine;
  std::vector<int64_t> ids;
  std::vector<void *> pointers;
};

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
  Expected<const ConvPlan *> planned = resources.convolutions.plan(step);
  AMP_TRY(planned.status());
  const ConvPlan &plan = **planned;

  const DeviceMemory &memory = resources.memory;
  auto launch = std::make_unique<ConvLaunch>(resources.device, plan.engine);
  launch->bind(kInputId, memory.address(step.input));
  launch->bind(kFilterId, memory.address(step.filter));
  launch->bind(kOutId, memory.address(step.out));
  if (plan.isWholeStep && step.bias)
    launch->bind(kBiasId, memory.address(*step.bias));
  if (plan.isWholeStep && step.residual)
    launch->bind(kResidualId, memory.address(*step.residual));
  prepared.launches.push_back(std::move(launch));
  return plan.isWholeStep ? Status() : addEpilogue(step, resources, prepared);
}

} // namespace amp::rt::cuda
