#include "Session/PlacedRun.h"

using namespace mlir;
using namespace amp;

static bool isOnGpu(const SessionArray &array) {
  return std::holds_alternative<rt::DeviceTensor>(array.tensor);
}

PlacedRun::PlacedRun(Job &job, rt::Backend *gpu,
                     std::vector<SessionArray> given, const rt::DeviceIo &io)
    : job(job), gpu(gpu), arrays(std::move(given)), io(io),
      shapes{job.options.path} {
  auto dropElements = [](const auto &tensor) {
    return rt::Tensor{tensor.type, tensor.dims};
  };
  for (const SessionArray &array : arrays)
    shapes.arrays.push_back(
        {array.name, std::visit(dropElements, array.tensor)});
}

LogicalResult PlacedRun::checkDevice() const {
  if (gpu)
    return success();
  if (auto found = llvm::find_if(arrays, isOnGpu); found != arrays.end())
    return job.error() << "the input '" << found->name
                       << "' is on a GPU, but the session runs on the CPU";
  if (io.keepsOutputs)
    return job.error() << "the outputs cannot stay on a GPU, since the "
                          "session runs on the CPU";
  return success();
}

FailureOr<rt::Tensor> PlacedRun::fetch(SessionArray &array) const {
  if (!isOnGpu(array))
    return std::get<rt::Tensor>(std::move(array.tensor));
  rt::Expected<rt::Tensor> copy =
      gpu->download(std::get<rt::DeviceTensor>(array.tensor), io.stream);
  if (!copy.ok())
    return job.error() << "input '" << array.name
                       << "': " << copy.status().message();
  return std::move(*copy);
}

FailureOr<std::vector<SessionArray>>
PlacedRun::runFromHost(Program &program, ArrayRef<rt::Tensor> inputs) const {
  FailureOr<std::vector<TensorRef>> results = program.run(inputs);
  if (failed(results))
    return failure();
  std::vector<SessionArray> outputs;
  for (NamedTensor &output : program.nameOutputs(*results)) {
    if (!io.keepsOutputs) {
      outputs.push_back({output.name, std::move(output.tensor)});
      continue;
    }
    rt::Expected<rt::DeviceTensor> copy = gpu->upload(output.tensor);
    if (!copy.ok())
      return job.error() << "output '" << output.name
                         << "': " << copy.status().message();
    outputs.push_back({output.name, std::move(*copy)});
  }
  return outputs;
}

FailureOr<std::vector<SessionArray>>
PlacedRun::run(Program &program, func::FuncOp function,
               std::vector<std::string> &detours) {
  bool isOnePlan = program.executable && program.backend == gpu;
  if (!isOnePlan && (io.keepsOutputs || llvm::any_of(arrays, isOnGpu)))
    detours.emplace_back("arrays on the GPU went through the host, since the "
                         "model did not run as one plan");

  // The array that each input takes where it lies, or null.
  std::vector<const SessionArray *> direct;
  std::vector<rt::Port> hostInputs;
  for (const rt::Port &input : program.inputs) {
    const SessionArray *taken = nullptr;
    for (auto [array, shape] : llvm::zip(arrays, shapes.arrays)) {
      if (!isOnePlan || !isOnGpu(array) ||
          shapes.find(input.name) != &shape.tensor)
        continue;
      if (shape.tensor.type == input.type)
        taken = &array;
      else
        detours.push_back("the input '" + input.name +
                          "' went through the host, to turn from " +
                          std::string(rt::toString(shape.tensor.type)) +
                          " into " + std::string(rt::toString(input.type)));
    }
    direct.push_back(taken);
    if (!taken)
      hostInputs.push_back(input);
  }

  Sample sample{shapes.origin};
  for (SessionArray &array : arrays) {
    if (llvm::is_contained(direct, &array))
      continue;
    FailureOr<rt::Tensor> tensor = fetch(array);
    if (failed(tensor))
      return failure();
    sample.arrays.push_back({array.name, std::move(*tensor)});
  }
  if (function && failed(checkIndices(job, sample, function)))
    return failure();
  FailureOr<std::vector<rt::Tensor>> bound =
      bindSample(job, sample, hostInputs);
  if (failed(bound))
    return failure();
  if (!isOnePlan)
    return runFromHost(program, *bound);

  std::vector<rt::PlacedTensor> inputs;
  inputs.reserve(direct.size());
  auto next = bound->begin();
  for (const SessionArray *array : direct)
    if (array)
      inputs.push_back(array->tensor);
    else
      inputs.emplace_back(std::move(*next++));
  return program.runPlaced(inputs, io);
}
