// Convolutions through oneDNN.
#include "Cpu/DnnlTask.h"

namespace amp::rt::cpu {
namespace {

using Format = dnnl::memory::format_tag;

DnnlOperand imageOperand(const View &view, DType type) {
  return packedOperand(view, type, view.dims,
                       view.dims.size() == 4 ? Format::nhwc : Format::ndhwc);
}

/// oneDNN gives the groups a dimension of their own.
DnnlOperand filterOperand(const ConvStep &step, DType type) {
  if (step.groups == 1)
    return imageOperand(step.filter, type);
  Dims dims = step.filter.dims;
  dims[0] /= step.groups;
  dims.insert(dims.begin(), step.groups);
  return packedOperand(step.filter, type, dims,
                       dims.size() == 5 ? Format::gohwi : Format::godhwi);
}

/// Null if oneDNN has nothing fast in a low `type`.
std::unique_ptr<Task> tryType(const ConvStep &step, DType type,
                              HostMemory &memory) {
  DnnlOperand input = imageOperand(step.input, type);
  DnnlOperand filter = filterOperand(step, type);
  DnnlOperand out = imageOperand(step.out, type);
  std::optional<DnnlOperand> bias;
  if (step.bias)
    bias = packedOperand(*step.bias, type, step.bias->dims, Format::a);
  // oneDNN counts the gaps between taps, so no dilation is 0.
  Dims gaps = step.dilations;
  for (int64_t &gap : gaps)
    --gap;

  bool isLow = type != DType::F32;
  dnnl::convolution_forward::primitive_desc description(
      dnnlEngine(), dnnl::prop_kind::forward_inference,
      dnnl::algorithm::convolution_direct, input.desc,
      {filter.desc.get_dims(), toDnnl(type), Format::any},
      bias ? bias->desc : dnnl::memory::desc(), out.desc, step.strides, gaps,
      step.padsBefore, step.padsAfter,
      makeAttributes(step.residual ? std::optional(1.0F) : std::nullopt,
                     step.activation),
      /*allow_empty=*/isLow);
  if (isLow && !isOptimised(description))
    return nullptr;

  auto task = std::make_unique<DnnlTask>(description, memory);
  task->bindInput(DNNL_ARG_SRC, input);
  task->bindInput(DNNL_ARG_WEIGHTS, filter);
  if (bias)
    task->bindInput(DNNL_ARG_BIAS, *bias);
  task->bindOutput(out, step.residual ? &*step.residual : nullptr, out.stored);
  return task;
}

} // namespace

TaskOrError prepare(const ConvStep &step, const Plan &, HostMemory &memory) {
  if (auto task = tryType(step, step.input.type, memory))
    return task;
  return tryType(step, DType::F32, memory);
}

} // namespace amp::rt::cpu
