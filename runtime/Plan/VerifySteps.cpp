// The rules for each kind of step.
#include "Plan/Verify.h"
#include "Plan/Views.h"

#include <bit>

namespace amp::rt {
namespace {

Status require(bool holds, const char *otherwise) {
  return holds ? Status() : Status::error(otherwise);
}

Status verifyView(const Plan &plan, const View &view, size_t rank, DType type) {
  if (view.dims.size() != rank || view.strides.size() != rank)
    return Status::error("needs " + std::to_string(rank) + " dims and strides");
  if (view.type != type)
    return Status::error("has type " + std::string(toString(view.type)) +
                         ", not " + std::string(toString(type)));
  for (size_t i = 0; i < rank; ++i) {
    AMP_TRY(require(view.dims[i] > 0, "has a dimension that is not positive"));
    AMP_TRY(require(view.strides[i] >= 0, "has a negative stride"));
  }
  AMP_TRY(require(view.offset >= 0, "has a negative offset"));
  int64_t span = elementSpan(view).value_or(kMaxPlanBytes);
  int64_t dense = checkedByteSize(type, view.dims).value_or(kMaxPlanBytes);
  AMP_TRY(require(span < kMaxPlanBytes && dense < kMaxPlanBytes &&
                      view.offset < kMaxPlanBytes,
                  "is too large"));
  return verifyExtent(plan, view.buffer, byteOffset(view),
                      span * byteWidth(type));
}

Status verifyDims(const View &view, const Dims &expected) {
  if (view.dims == expected)
    return {};
  return Status::error("has shape " + toString(view.dims) + ", not " +
                       toString(expected));
}

Status verifyOperandMatrix(const Plan &plan, const View &view, DType type) {
  AMP_TRY(verifyView(plan, view, 3, type));
  return require(
      findMatrixLayout(view).has_value(),
      "has neither contiguous rows nor contiguous columns that lie apart");
}

Status verifyResultMatrix(const Plan &plan, const View &view, DType type,
                          const Dims &dims) {
  AMP_TRY(verifyView(plan, view, 3, type));
  AMP_TRY(verifyDims(view, dims));
  std::optional<MatrixLayout> layout = findMatrixLayout(view);
  return require(layout && !layout->columnMajor,
                 "does not have contiguous rows that lie apart");
}

Status verifyImage(const Plan &plan, const View &view, size_t rank,
                   DType type) {
  AMP_TRY(verifyView(plan, view, rank, type));
  Dims packed = channelsLastStrides(view.dims);
  for (size_t i = 0; i < rank; ++i)
    AMP_TRY(require(view.dims[i] == 1 || view.strides[i] == packed[i],
                    "is not packed channels-last"));
  return {};
}

Status verifyBias(const Plan &plan, const View &bias, DType type,
                  int64_t size) {
  AMP_TRY(verifyView(plan, bias, 1, type));
  AMP_TRY(verifyDims(bias, {size}));
  return require(size == 1 || bias.strides[0] == 1, "is not packed");
}

/// Libraries read their operands while they write, so none may alias `out`.
template <typename LibraryStep>
Expected<Accesses> libraryAccesses(const LibraryStep &step, const View &first,
                                   const View &second, const View *third) {
  Accesses accesses{{}, {step.out.buffer}};
  for (const View *view :
       {&first, &second, step.bias ? &*step.bias : nullptr, third}) {
    if (!view)
      continue;
    AMP_TRY(require(!mayOverlap(*view, step.out), "out overlaps an operand"));
    accesses.reads.push_back(view->buffer);
  }
  return accesses;
}

Status verifyActivation(const Plan &plan, Activation activation, DType type) {
  return require(
      activation <= Activation::GeluTanh ||
          (plan.target.kind == DeviceKind::Cpu && type != DType::F64),
      "its activation is for the CPU alone, and not for f64");
}

Expected<Accesses> verifyWork(const Plan &plan, const MatmulStep &step) {
  DType type = step.lhs.type;
  AMP_TRY(require(isFloat(type), "a matmul needs float operands"));
  AMP_TRY(verifyOperandMatrix(plan, step.lhs, type).within("lhs"));
  AMP_TRY(verifyOperandMatrix(plan, step.rhs, type).within("rhs"));
  int64_t batch = step.lhs.dims[0], columns = step.rhs.dims[2];
  AMP_TRY(
      verifyDims(step.rhs, {batch, step.lhs.dims[2], columns}).within("rhs"));

  DType outType = step.out.type == DType::F32 ? DType::F32 : type;
  Dims dims = {batch, step.lhs.dims[1], columns};
  AMP_TRY(verifyResultMatrix(plan, step.out, outType, dims).within("out"));
  AMP_TRY(require(!overlapsItself(step.out), "out overlaps itself"));
  if (step.residual)
    AMP_TRY(verifyResultMatrix(plan, *step.residual, outType, dims)
                .within("residual"));
  if (step.bias)
    AMP_TRY(verifyBias(plan, *step.bias, outType, columns).within("bias"));
  AMP_TRY(verifyActivation(plan, step.activation, type));
  return libraryAccesses(step, step.lhs, step.rhs,
                         step.residual ? &*step.residual : nullptr);
}

Expected<Dims> convolvedDims(const ConvStep &step) {
  size_t spatial = step.input.dims.size() - 2;
  for (const Dims *list :
       {&step.strides, &step.dilations, &step.padsBefore, &step.padsAfter}) {
    AMP_TRY(require(
        list->size() == spatial,
        "needs a stride, a dilation and two pads for each spatial dimension"));
    for (int64_t value : *list)
      AMP_TRY(require(value >= 0 && value <= INT32_MAX,
                      "a stride, dilation or pad is negative or too large"));
  }
  Dims dims = {step.input.dims[0], step.filter.dims[0]};
  for (size_t i = 0; i < spatial; ++i) {
    AMP_TRY(require(step.strides[i] > 0 && step.dilations[i] > 0,
                    "a stride or dilation is zero"));
    int64_t padded =
        step.input.dims[i + 2] + step.padsBefore[i] + step.padsAfter[i];
    int64_t reach = 0;
    bool overflows = __builtin_mul_overflow(step.filter.dims[i + 2] - 1,
                                            step.dilations[i], &reach);
    AMP_TRY(require(!overflows && reach < padded,
                    "the filter is larger than the padded input"));
    dims.push_back((padded - 1 - reach) / step.strides[i] + 1);
  }
  return dims;
}

Expected<Accesses> verifyWork(const Plan &plan, const ConvStep &step) {
  DType type = step.input.type;
  size_t rank = step.input.dims.size();
  AMP_TRY(require(isFloat(type) && type != DType::F64,
                  "a convolution needs f16, bf16 or f32"));
  AMP_TRY(require(rank == 4 || rank == 5,
                  "a convolution needs two or three spatial dimensions"));
  AMP_TRY(verifyImage(plan, step.input, rank, type).within("input"));
  AMP_TRY(verifyImage(plan, step.filter, rank, type).within("filter"));
  AMP_TRY(verifyImage(plan, step.out, rank, type).within("out"));

  // cuDNN infers the groups from the filter, so it cannot notice a wrong one.
  int64_t channels = step.input.dims[1], filters = step.filter.dims[0];
  AMP_TRY(require(step.groups > 0 && channels % step.groups == 0 &&
                      filters % step.groups == 0,
                  "the groups do not divide the channels and the filters"));
  AMP_TRY(require(step.filter.dims[1] == channels / step.groups,
                  "the filter's channels are not those of one group"));

  Expected<Dims> dims = convolvedDims(step);
  AMP_TRY(dims.status());
  AMP_TRY(verifyDims(step.out, *dims).within("out"));
  if (step.residual) {
    AMP_TRY(verifyImage(plan, *step.residual, rank, type).within("residual"));
    AMP_TRY(verifyDims(*step.residual, *dims).within("residual"));
  }
  if (step.bias)
    AMP_TRY(verifyBias(plan, *step.bias, type, filters).within("bias"));
  AMP_TRY(verifyActivation(plan, step.activation, type));
  return libraryAccesses(step, step.input, step.filter,
                         step.residual ? &*step.residual : nullptr);
}

Status verifyHeads(const Plan &plan, const View &view, DType type,
                   bool repeats = false) {
  AMP_TRY(verifyView(plan, view, 4, type));
  return require(
      (view.dims[3] == 1 || view.strides[3] == 1) &&
          (repeats || view.dims[2] == 1 || view.strides[2] >= view.dims[3]),
      "does not have contiguous rows that lie apart");
}

Expected<Accesses> verifyWork(const Plan &plan, const AttentionStep &step) {
  DType type = step.query.type;
  AMP_TRY(require(isFloat(type) && type != DType::F64,
                  "attention needs f16, bf16 or f32"));
  AMP_TRY(verifyHeads(plan, step.query, type).within("query"));
  AMP_TRY(verifyHeads(plan, step.key, type).within("key"));
  AMP_TRY(verifyHeads(plan, step.value, type).within("value"));
  AMP_TRY(verifyHeads(plan, step.out, type).within("out"));
  auto verifyMatrices = [&](const View &view, int64_t rows, int64_t columns) {
    return verifyDims(view,
                      {step.query.dims[0], step.query.dims[1], rows, columns});
  };
  int64_t queries = step.query.dims[2], keys = step.key.dims[2];
  int64_t width = step.value.dims[3];
  AMP_TRY(verifyMatrices(step.key, keys, step.query.dims[3]).within("key"));
  AMP_TRY(verifyMatrices(step.value, keys, width).within("value"));
  AMP_TRY(verifyMatrices(step.out, queries, width).within("out"));
  AMP_TRY(require(!overlapsItself(step.out), "out overlaps itself"));
  if (step.bias) {
    DType biasType = step.bias->type == DType::F32 ? DType::F32 : type;
    AMP_TRY(verifyHeads(plan, *step.bias, biasType, /*repeats=*/true)
                .within("bias"));
    AMP_TRY(verifyMatrices(*step.bias, queries, keys).within("bias"));
  }
  return libraryAccesses(step, step.query, step.key, &step.value);
}

Status verifyLaunch(const KernelStep &step) {
  constexpr std::array<int64_t, 3> kMaxGrid = {INT32_MAX, 65535, 65535};
  constexpr std::array<int64_t, 3> kMaxBlock = {1024, 1024, 64};
  constexpr size_t kMaxParameters = 4096 / sizeof(int64_t);
  for (size_t i = 0; i < 3; ++i) {
    if (step.grid[i] < 1 || step.grid[i] > kMaxGrid[i])
      return Status::error("grid " + toString(step.grid) +
                           " is outside CUDA's limits");
    if (step.block[i] < 1 || step.block[i] > kMaxBlock[i])
      return Status::error("block " + toString(step.block) +
                           " is outside CUDA's limits");
  }
  AMP_TRY(require(elementCount(step.block) <= 1024,
                  "a block has more than 1024 threads"));
  return require(step.arguments.size() + step.scalars.size() <= kMaxParameters,
                 "the kernel's parameters take more than 4096 bytes");
}

Status verifyArgument(const Plan &plan, const KernelArgument &argument) {
  AMP_TRY(verifyExtent(plan, argument.buffer, argument.byteOffset,
                       argument.byteSize));
  AMP_TRY(
      require(std::has_single_bit(static_cast<uint64_t>(argument.alignment)) &&
                  argument.alignment > 0,
              "its alignment is not a power of two"));
  return require(argument.alignment <= alignmentOf(argument.byteOffset),
                 "is less aligned than the kernel assumes");
}

Expected<Accesses> verifyWork(const Plan &plan, const KernelStep &step) {
  AMP_TRY(require(!step.symbol.empty(), "the kernel has no symbol"));
  if (plan.target.kind == DeviceKind::Cuda) {
    AMP_TRY(require(!plan.ptx.empty(), "the plan has no PTX for the kernel"));
    AMP_TRY(verifyLaunch(step));
  } else {
    AMP_TRY(require(plan.hostCode != nullptr,
                    "the plan has no host code for the kernel"));
    AMP_TRY(
        require(step.workItems >= 0, "the count of work items is negative"));
  }
  Accesses accesses;
  for (size_t i = 0; i < step.arguments.size(); ++i) {
    const KernelArgument &argument = step.arguments[i];
    AMP_TRY(
        verifyArgument(plan, argument).within("argument " + std::to_string(i)));
    if (argument.byteSize > 0)
      (argument.writes ? accesses.writes : accesses.reads)
          .push_back(argument.buffer);
  }
  return accesses;
}

} // namespace

Expected<Accesses> verifyStep(const Plan &plan, const Step &step) {
  return std::visit([&](const auto &work) { return verifyWork(plan, work); },
                    step.work);
}

} // namespace amp::rt
