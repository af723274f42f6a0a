// Matrix products through oneDNN.
#include "Cpu/DnnlTask.h"
#include "Plan/Views.h"

namespace amp::rt::cpu {
namespace {

using Format = dnnl::memory::format_tag;

/// One way to hand a step to oneDNN.
struct Route {
  /// Computes in f32 whatever the step's types, and rounds the result once.
  bool widens;
  /// Copies strided matrices, for layouts that oneDNN is slow on or refuses.
  bool packs;
};

Rows rowsOf(const View &view) {
  MatrixLayout layout = matrixLayout(view);
  int64_t count = view.dims[layout.columnMajor ? 2 : 1];
  int64_t length = view.dims[layout.columnMajor ? 1 : 2];
  return {view.type, view.dims[0],       count,
          length,    layout.batchStride, layout.leading};
}

/// With `broadcasts`, a repeated matrix becomes a batch of one.
DnnlOperand matrixOperand(const View &view, Route route, bool broadcasts) {
  Rows stored = rowsOf(view);
  if (stored.batch == 1 || (broadcasts && stored.batchStride == 0)) {
    stored.batch = 1;
    stored.batchStride = stored.count * stored.rowStride;
  }
  DType type = route.widens ? DType::F32 : view.type;
  View distinct = view;
  distinct.dims[0] = stored.batch;
  bool copies = route.packs || type != view.type || overlapsItself(distinct);
  Rows staged = copies ? stored.packed(type) : stored;

  Dims strides = {staged.batchStride, staged.rowStride, 1};
  if (matrixLayout(view).columnMajor)
    std::swap(strides[1], strides[2]);
  return {&view, stored, staged, {distinct.dims, toDnnl(type), strides}};
}

/// Null if oneDNN has nothing fast for this route, unless it is the `last`.
std::unique_ptr<Task> tryRoute(const MatmulStep &step, Route route, bool last,
                               HostMemory &memory) {
  DnnlOperand rhs = matrixOperand(step.rhs, route, /*broadcasts=*/true);
  // One of the two operands has to span the batch.
  DnnlOperand lhs = matrixOperand(step.lhs, route, rhs.stored.batch > 1);
  DnnlOperand out = matrixOperand(step.out, route, /*broadcasts=*/false);
  std::optional<DnnlOperand> bias;
  if (step.bias)
    bias = packedOperand(*step.bias, out.staged.type, {1, 1, step.out.dims[2]},
                         Format::abc);

  dnnl::primitive_attr attributes = makeAttributes(
      step.residual ? std::optional(step.beta) : std::nullopt, step.activation);
  if (step.alpha != 1)
    attributes.set_scales_mask(DNNL_ARG_WEIGHTS, 0);
  dnnl::memory::desc weights = rhs.desc;
  if (memory.isConstant(step.rhs))
    weights = {rhs.desc.get_dims(), rhs.desc.get_data_type(), Format::any};
  dnnl::matmul::primitive_desc description(
      dnnlEngine(), lhs.desc, weights, bias ? bias->desc : dnnl::memory::desc(),
      out.desc, attributes, /*allow_empty=*/!last);
  if (!last && !isOptimised(description))
    return nullptr;

  auto task = std::make_unique<DnnlTask>(description, memory);
  task->bindInput(DNNL_ARG_SRC, lhs);
  task->bindInput(DNNL_ARG_WEIGHTS, rhs);
  if (bias)
    task->bindInput(DNNL_ARG_BIAS, *bias);
  if (step.alpha != 1)
    task->bindWeightScale(step.alpha);
  task->bindOutput(out, step.residual ? &*step.residual : nullptr,
                   step.residual ? rowsOf(*step.residual) : Rows());
  return task;
}

} // namespace

TaskOrError prepare(const MatmulStep &step, const Plan &, HostMemory &memory) {
  if (step.lhs.type == DType::F64)
    return prepareF64Matmul(step, memory);
  for (bool packs : {false, true})
    if (auto task =
            tryRoute(step, {.widens = false, .packs = packs}, false, memory))
      return task;
  return tryRoute(step, {.widens = true, .packs = true}, true, memory);
}

} // namespace amp::rt::cpu
