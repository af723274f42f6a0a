// Convolutions through oneDNN.
#include "Cpu/DnnlTask.h"

#include <algorithm>
#include <utility>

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

/// How many images to convolve at once. What is copied on the way in or out
/// should still be in cache when it is read.
int64_t chooseImages(const ConvStep &step, const HostMemory &memory) {
  constexpr int64_t kCachedElementsPerThread = int64_t{128} * 1024;
  int64_t batch = step.out.dims[0];
  if (memory.isConstant(step.input) || !memory.isConstant(step.filter) ||
      (step.bias && !memory.isConstant(*step.bias)))
    return batch;
  // Large filters are read again for each part, and so call for large parts.
  int64_t most = std::max(kCachedElementsPerThread * currentTeamSize(),
                          4 * elementCount(step.filter.dims));
  int64_t each =
      (elementCount(step.input.dims) + elementCount(step.out.dims)) / batch;
  int64_t images = std::clamp<int64_t>(most / each, 1, batch);
  while (batch % images != 0)
    --images;
  return images;
}

/// Where each pixel depends on one pixel alone, every line of an image can
/// count as an image, so that parts can be smaller than one.
bool isPointwise(const ConvStep &step) {
  auto isOne = [](int64_t size) { return size == 1; };
  return std::all_of(step.filter.dims.begin() + 2, step.filter.dims.end(),
                     isOne) &&
         std::ranges::all_of(step.strides, isOne) &&
         std::equal(step.input.dims.begin() + 2, step.input.dims.end(),
                    step.out.dims.begin() + 2);
}

/// Leaves the step with its first part, and says how many there are.
int64_t cutIntoParts(ConvStep &step, const HostMemory &memory) {
  bool byLines = isPointwise(step);
  for (View *view : {&step.input, &step.out})
    if (byLines)
      view->dims[0] *= std::exchange(view->dims[2], 1);
  int64_t whole = step.out.dims[0], part = chooseImages(step, memory);
  for (View *view : {&step.input, &step.out}) {
    view->dims[0] = byLines ? 1 : part;
    view->dims[2] = byLines ? part : view->dims[2];
  }
  return whole / part;
}

/// Null if oneDNN has nothing fast in a low `type`.
std::unique_ptr<Task> tryType(ConvStep step, DType type, HostMemory &memory) {
  int64_t parts =
      type != step.out.type || step.residual ? cutIntoParts(step, memory) : 1;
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
  task->repeat(parts);
  return task;
}

} // namespace

TaskOrError prepare(const ConvStep &step, const Plan &, HostMemory &memory) {
  if (auto task = tryType(step, step.input.type, memory))
    return task;
  return tryType(step, DType::F32, memory);
}

} // namespace amp::rt::cpu
