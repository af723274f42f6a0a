// Matrix products on the GPU: fused if cuBLASLt can, and in two parts if not.
#include "Cuda/CublasLtProduct.h"
#include "Cuda/Epilogue.h"
#include "Plan/Views.h"

#include <algorithm>

namespace amp::rt::cuda {
namespace {

class MatmulLaunch final : public Launch {
public:
  MatmulLaunch(std::shared_ptr<const CublasLtProduct> product, size_t rank,
               MatmulStep step, const DeviceMemory &memory,
               int64_t reservedBytes)
      : product(std::move(product)),
        algorithm(this->product->algorithms()[rank]), step(std::move(step)),
        memory(memory), reservedBytes(reservedBytes) {}

  int64_t workspaceBytes() const override {
    return reservedBytes + static_cast<int64_t>(algorithm.workspaceSize);
  }

  Status enqueue(CUdeviceptr workspace) override {
    auto place = [&](const View &view) {
      return view.buffer < 0 ? workspace + byteOffset(view)
                             : memory.address(view);
    };
    return product->enqueue(algorithm,
                            {place(step.lhs), place(step.rhs), place(step.out),
                             step.residual ? place(*step.residual) : 0},
                            workspace + reservedBytes);
  }

private:
  std::shared_ptr<const CublasLtProduct> product;
  const CublasLtProduct::Algorithm &algorithm;
  MatmulStep step;
  const DeviceMemory &memory;
  int64_t reservedBytes;
};

/// The sums stay wide until the epilogue, so the result is still rounded once.
Status addUnfused(const MatmulStep &step, PlanResources &resources,
                  PreparedStep &prepared) {
  const Dims &dims = step.out.dims;
  DType wide = step.lhs.type == DType::F64 ? DType::F64 : DType::F32;
  View sums{
      .type = wide, .dims = dims, .strides = {dims[1] * dims[2], dims[2], 1}};
  AMP_TRY(addProduct(
      {.lhs = step.lhs, .rhs = step.rhs, .out = sums, .alpha = step.alpha},
      alignUp(elementCount(dims) * byteWidth(wide)), resources, prepared));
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

Status addProduct(const MatmulStep &step, int64_t reservedBytes,
                  PlanResources &resources, PreparedStep &prepared) {
  const DeviceMemory &memory = resources.memory;
  Expected<CublasLtProduct> created = CublasLtProduct::create(
      resources.device, step, step.bias ? memory.address(*step.bias) : 0,
      resources.plan.tf32);
  AMP_TRY(created.status());
  auto product = std::make_shared<CublasLtProduct>(std::move(*created));

  Tuner &tuner = resources.tuner;
  std::vector<Tuner::Entrant> entrants(
      tuner.isOn() ? product->algorithms().size() : 1);
  // The ranks are the same for one problem, card and version of the library.
  for (size_t rank = 0; rank < entrants.size(); ++rank)
    entrants[rank] = {"rank " + std::to_string(rank),
                      std::make_unique<MatmulLaunch>(product, rank, step,
                                                     memory, reservedBytes)};
  auto winner = entrants.begin();
  if (entrants.size() > 1) {
    const std::string &problem = product->signature();
    winner = std::ranges::find(entrants, tuner.recall(problem).value_or(""),
                               &Tuner::Entrant::name);
    if (winner == entrants.end())
      winner = entrants.begin() + tuner.race(problem, entrants);
  }
  prepared.launches.push_back(std::move(winner->launch));
  return {};
}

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
        !addProduct(part, /*reservedBytes=*/0, resources, prepared).ok())
      AMP_TRY(addUnfused(part, resources, prepared));
  }
  return {};
}

} // namespace amp::rt::cuda
