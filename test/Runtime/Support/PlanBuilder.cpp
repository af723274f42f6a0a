#include "Support/PlanBuilder.h"

#include <algorithm>
#include <utility>

namespace amp::rt::cuda {
extern const char *const kTestPtx;
} // namespace amp::rt::cuda

namespace amp::rt::test {
namespace {

Dims rowMajor(const Dims &dims) {
  Dims strides(dims.size(), 1);
  for (size_t i = dims.size() - 1; i > 0; --i)
    strides[i - 1] = strides[i] * dims[i];
  return strides;
}

Dims channelsLast(Dims dims) {
  std::rotate(dims.begin() + 1, dims.begin() + 2, dims.end());
  Dims strides = rowMajor(dims);
  std::rotate(strides.begin() + 1, strides.end() - 1, strides.end());
  return strides;
}

void scaleOnHost(void *const *arguments, const int64_t *scalars, int64_t begin,
                 int64_t end) {
  for (int64_t i = begin; i < end; ++i)
    static_cast<float *>(arguments[1])[i] =
        static_cast<float *>(arguments[0])[i] * static_cast<float>(scalars[1]);
}

} // namespace

HostKernel KernelTable::find(const std::string &symbol) const {
  auto found = kernels.find(symbol);
  return found == kernels.end() ? nullptr : found->second;
}

PlanBuilder::PlanBuilder(Target target) { plan.target = target; }

Tensor PlanBuilder::randomTensor(DType type, int64_t count) {
  std::vector<double> values(count);
  for (double &value : values)
    value = std::uniform_real_distribution(-1.0, 1.0)(random);
  auto bytes = std::as_bytes(std::span(values));
  return convert({DType::F64, {count}, {bytes.begin(), bytes.end()}}, type);
}

View PlanBuilder::addView(Role role, DType type, const Dims &dims, Dims strides,
                          int64_t offset) {
  if (strides.empty())
    strides = rowMajor(dims);
  int64_t count = offset + 1;
  for (size_t i = 0; i < dims.size(); ++i)
    count += (dims[i] - 1) * strides[i];
  auto id = static_cast<BufferId>(plan.buffers.size());
  Buffer &buffer =
      plan.buffers.emplace_back(Buffer{.size = count * byteWidth(type)});

  if (role == Role::Constant) {
    // At an odd address, as a weight inside a parsed file may be.
    auto storage = std::make_shared<Tensor>(randomTensor(type, count));
    storage->data.insert(storage->data.begin(), std::byte{0});
    buffer.constant = {storage, storage->data.data() + 1};
  } else {
    buffer.offset = plan.arenaSize;
    plan.arenaSize += (buffer.size + kBufferAlignment - 1) / kBufferAlignment *
                      kBufferAlignment;
    (role == Role::Input ? plan.inputs : plan.outputs)
        .push_back({"b" + std::to_string(id), type, {count}, id});
  }
  return {id, type, offset, dims, std::move(strides)};
}

MatmulStep &PlanBuilder::addMatmul(DType type, const MatmulSpec &spec) {
  Role data = spec.swapsConstants ? Role::Constant : Role::Input;
  Role weights = spec.swapsConstants ? Role::Input : Role::Constant;
  DType outType = spec.f32Out ? DType::F32 : type;
  Dims dims = {spec.batch, spec.m, spec.n};
  MatmulStep step{
      .alpha = spec.alpha, .beta = spec.beta, .activation = spec.activation};
  step.lhs = addView(data, type, {spec.batch, spec.m, spec.k}, spec.lhsStrides,
                     spec.offset);
  step.rhs = addView(weights, type, {spec.batch, spec.k, spec.n},
                     spec.rhsStrides, spec.offset);
  step.out = addView(Role::Output, outType, dims, spec.outStrides, spec.offset);
  if (spec.bias)
    step.bias = addView(weights, outType, {spec.n}, {}, spec.offset);
  if (spec.residual)
    step.residual =
        addView(data, outType, dims, spec.residualStrides, spec.offset);
  plan.steps.push_back({"dense", step});
  return std::get<MatmulStep>(plan.steps.back().work);
}

ConvStep &PlanBuilder::addConv(DType type, const ConvSpec &spec) {
  auto filled = [&](const Dims &given, int64_t otherwise) {
    return given.empty() ? Dims(spec.input.size() - 2, otherwise) : given;
  };
  ConvStep step{.strides = filled(spec.strides, 1),
                .dilations = filled(spec.dilations, 1),
                .padsBefore = filled(spec.padsBefore, 0),
                .padsAfter = filled(spec.padsAfter, 0),
                .groups = spec.input[1] / spec.filter[1],
                .activation = spec.activation};
  Dims dims = {spec.input[0], spec.filter[0]};
  for (size_t i = 0; i < step.strides.size(); ++i) {
    int64_t window = (spec.filter[i + 2] - 1) * step.dilations[i] + 1;
    int64_t padded = step.padsBefore[i] + spec.input[i + 2] + step.padsAfter[i];
    dims.push_back((padded - window) / step.strides[i] + 1);
  }
  auto addImage = [&](Role role, const Dims &shape) {
    return addView(role, type, shape, channelsLast(shape), spec.offset);
  };
  Role data = spec.swapsConstants ? Role::Constant : Role::Input;
  Role weights = spec.swapsConstants ? Role::Input : Role::Constant;
  step.input = addImage(data, spec.input);
  step.filter = addImage(weights, spec.filter);
  step.out = addImage(Role::Output, dims);
  if (spec.bias)
    step.bias = addView(weights, type, {dims[1]}, {}, spec.offset);
  if (spec.residual)
    step.residual = addImage(data, dims);
  plan.steps.push_back({"conv", step});
  return std::get<ConvStep>(plan.steps.back().work);
}

View PlanBuilder::addBias(DType type, const AttentionSpec &spec) {
  Dims dims = {spec.batch, spec.heads, spec.queries, spec.keys}, stored = dims;
  for (size_t axis = 0; axis < 3; ++axis)
    if (!spec.biasVaries[axis])
      stored[axis] = 1;
  View bias =
      addView(spec.mask ? Role::Constant : Role::Input,
              spec.lowBias ? type : DType::F32, stored, {}, spec.offset);
  bias.dims = dims;
  for (size_t axis = 0; axis < 3; ++axis)
    bias.strides[axis] *= spec.biasVaries[axis];
  if (!spec.mask)
    return bias;
  std::vector<float> values(spec.offset);
  for (int64_t i = 0; i < elementCount(stored); ++i)
    values.push_back(spec.mask(i / spec.keys, i % spec.keys));
  auto bytes = std::as_bytes(std::span(values));
  auto storage = std::make_shared<Tensor>(
      convert({DType::F32, {std::ssize(values)}, {bytes.begin(), bytes.end()}},
              bias.type));
  plan.buffers[bias.buffer].constant = {storage, storage->data.data()};
  return bias;
}

AttentionStep &PlanBuilder::addAttention(DType type,
                                         const AttentionSpec &spec) {
  AttentionStep step{.scale = spec.scale};
  int64_t pitch = spec.heads * (2 * spec.depth + spec.width), column = 0;
  int64_t length = std::max(spec.queries, spec.keys);
  View merged;
  if (spec.isMerged)
    merged = addView(Role::Input, type, {spec.batch, length, pitch}, {},
                     spec.offset);
  auto addOperand = [&](int64_t rows, int64_t size) {
    Dims dims = {spec.batch, spec.heads, rows, size};
    if (!spec.isMerged)
      return addView(Role::Input, type, dims, {}, spec.offset);
    int64_t first = std::exchange(column, column + spec.heads * size);
    return View{merged.buffer,
                type,
                spec.offset + first,
                dims,
                {length * pitch, size, pitch, 1}};
  };
  step.query = addOperand(spec.queries, spec.depth);
  step.key = addOperand(spec.keys, spec.depth);
  step.value = addOperand(spec.keys, spec.width);
  if (spec.sharesKeys)
    step.key.strides[1] = step.value.strides[1] = 0;
  int64_t row = spec.heads * spec.width;
  step.out = addView(
      Role::Output, type, {spec.batch, spec.heads, spec.queries, spec.width},
      spec.isMerged ? Dims{spec.queries * row, spec.width, row, 1} : Dims(),
      spec.offset);
  if (!spec.biasVaries.empty())
    step.bias = addBias(type, spec);
  plan.steps.push_back({"attention", step});
  return std::get<AttentionStep>(plan.steps.back().work);
}

KernelStep &PlanBuilder::addScale(const View &in, int64_t factor) {
  if (plan.target.kind == DeviceKind::Cuda) {
    plan.ptx = cuda::kTestPtx;
  } else {
    auto table = std::make_shared<KernelTable>();
    table->kernels["scale"] = scaleOnHost;
    plan.hostCode = table;
  }
  int64_t count = elementCount(in.dims);
  KernelStep step{.symbol = "scale",
                  .scalars = {count, factor},
                  .grid = {(count + 63) / 64, 1, 1},
                  .block = {64, 1, 1},
                  .workItems = count};
  BufferId out = addView(Role::Output, DType::F32, {count}).buffer;
  step.arguments = {{in.buffer, in.offset * 4, count * 4, 4, false},
                    {out, 0, count * 4, 4, true}};
  plan.steps.push_back({"scale", step});
  return std::get<KernelStep>(plan.steps.back().work);
}

std::vector<Tensor> PlanBuilder::randomInputs() {
  std::vector<Tensor> inputs;
  inputs.reserve(plan.inputs.size());
  for (const Port &port : plan.inputs)
    inputs.push_back(randomTensor(port.type, elementCount(port.dims)));
  return inputs;
}

} // namespace amp::rt::test
