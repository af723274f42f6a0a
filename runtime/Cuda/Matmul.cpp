// Matrix products on the GPU: fused if cuBLASLt can, and in two parts if not.
#include "Cuda/CublasLtProduct.h"
#include "Cuda/Epilogue.h"
#include "Plan/Views.h"

#include <algorithm>

namespace amp::rt::cuda {
namespace {

/// cuBLASLt's kernels put the batch on the grid's z, which ends at 65535. A
/// multiple of 256 keeps each part as aligned as the first.
constexpr int64_t kMaxBatch = 65280;

class MatmulLaunch final : public Launch {
public:
  /// With `sumBytes`, the result goes to the start of the workspace.
  MatmulLaunch(CublasLtProduct product, const MatmulAddresses &addresses,
               int64_t sumBytes)
      : product(std::move(product)), addresses(addresses), sumBytes(sumBytes) {}

  int64_t workspaceBytes() const override {
    return sumBytes + product.workspaceBytes();
  }

  Status enqueue(CUdeviceptr workspace) override {
    if (sumBytes > 0)
      addresses.out = workspace;
    return product.enqueue(addresses, workspace + sumBytes);
  }

private:
  CublasLtProduct product;
  MatmulAddresses addresses;
  int64_t sumBytes;
};

Status addProduct(const MatmulStep &step, bool intoWorkspace,
                  PlanResources &resources, PreparedStep &prepared) {
  const DeviceMemory &memory = resources.memory;
  Expected<CublasLtProduct> product = CublasLtProduct::create(
      resources.device, step, step.bias ? memory.address(*step.bias) : 0,
      resources.plan.tf32);
  AMP_TRY(product.status());
  MatmulAddresses addresses{memory.address(step.lhs), memory.address(step.rhs),
                            intoWorkspace ? 0 : memory.address(step.out),
                            step.residual ? memory.address(*step.residual) : 0};
  int64_t sumBytes =
      intoWorkspace
          ? alignUp(elementCount(step.out.dims) * byteWidth(step.out.type))
          : 0;
  prepared.launches.push_back(
      std::make_unique<MatmulLaunch>(std::move(*product), addresses, sumBytes));
  return {};
}

/// The sums stay wide until the epilogue, so the result is still rounded once.
Status addUnfused(const MatmulStep &step, PlanResources &resources,
                  PreparedStep &prepared) {
  const Dims &dims = step.out.dims;
  DType wide = step.lhs.type == DType::F64 ? DType::F64 : DType::F32;
  View sums{
      .type = wide, .dims = dims, .strides = {dims[1] * dims[2], dims[2], 1}};
  AMP_TRY(addProduct(
      {.lhs = step.lhs, .rhs = step.rhs, .out = sums, .alpha = step.alpha},
      /*intoWorkspace=*/true, resources, prepared));
  auto epilogue = prepareEpilogue(
      {step.out, step.bias, step.residual, step.beta, step.activation, wide},
      resources);
  AMP_TRY(epilogue.status());
  prepared.launches.push_back(std::move(*epilogue));
  prepared.note = "no cuBLASLt algorithm takes its epilogue, which runs as a "
                  "kernel of its own";
  return {};
}

MatmulStep sliceBatch(MatmulStep step, int64_t first, int64_t count) {
  for (View *view : {&step.lhs, &step.rhs, &step.out,
                     step.residual ? &*step.residual : nullptr}) {
    if (!view)
      continue;
    view->offset += first * view->strides[0];
    view->dims[0] = count;
  }
  return step;
}

} // namespace

Status prepare(const MatmulStep &step, PlanResources &resources,
               PreparedStep &prepared) {
  AMP_TRY(checkLibraryType(step.lhs.type, resources.device));
  // cuBLASLt has no product that narrows its operands' type.
  bool narrows = byteWidth(step.out.type) < byteWidth(step.lhs.type);
  int64_t batch = step.out.dims[0];
  for (int64_t first = 0; first < batch; first += kMaxBatch) {
    MatmulStep part =
        sliceBatch(step, first, std::min(kMaxBatch, batch - first));
    if (narrows ||
        !addProduct(part, /*intoWorkspace=*/false, resources, prepared).ok())
      AMP_TRY(addUnfused(part, resources, prepared));
  }
  return {};
}

} // namespace amp::rt::cuda
