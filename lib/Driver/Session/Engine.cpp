#include "Session/Engine.h"

#include "Execute/Planning.h"
#include "Session/Unround.h"
#include "amp/Codegen/Codegen.h"
#include "amp/Codegen/SpanKernel.h"
#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Names.h"
#include "amp/Runtime/PlanFiles.h"

using namespace mlir;
using namespace amp;

LogicalResult amp::fitToSample(Job &job, func::FuncOp function,
                               const Sample *sample) {
  if (failed(job.freezeDefaults(function, [&](StringRef name) {
        return sample &&
               (sample->find(name) || sample->refusals.contains(name));
      })))
    return failure();
  if (!sample)
    return success();
  bool fits = true;
  for (unsigned i = 0; i < function.getNumArguments(); ++i) {
    std::string name = getInputName(function, i);
    if (const rt::Tensor *array = sample->find(name)) {
      fits &= succeeded(job.setInputShape(function, i, array->dims));
      continue;
    }
    fits &= succeeded(reportMissing(job, *sample, name));
  }
  return success(fits);
}

LogicalResult Program::load() {
  if (!plan)
    return success();
  auto loaded = backend->load(plan);
  if (!loaded.ok())
    return job->error() << loaded.status().message();
  executable = std::move(*loaded);
  return success();
}

FailureOr<std::vector<TensorRef>> Program::run(ArrayRef<rt::Tensor> given) {
  std::vector<TensorRef> tensors;
  if (!executable) {
    for (const rt::Tensor &input : given)
      tensors.emplace_back(TensorRef(), &input);
    return staged ? staged->run(tensors) : interpreter->run(function, tensors);
  }
  auto results = executable->run(given);
  if (!results.ok())
    return job->error() << results.status().message();
  for (rt::Tensor &result : *results)
    tensors.push_back(std::make_shared<rt::Tensor>(std::move(result)));
  return tensors;
}

FailureOr<std::vector<SessionArray>>
Program::runPlaced(ArrayRef<rt::PlacedTensor> given, const rt::DeviceIo &io) {
  auto results = executable->runPlaced(given, io);
  if (!results.ok())
    return job->error() << results.status().message();
  std::vector<SessionArray> outputs;
  for (auto [name, result] : llvm::zip(outputNames, *results))
    if (llvm::none_of(outputs,
                      [&](auto &output) { return output.name == name; }))
      outputs.push_back({name, std::move(result)});
  return outputs;
}

std::vector<NamedTensor>
Program::nameOutputs(ArrayRef<TensorRef> results) const {
  std::vector<NamedTensor> outputs;
  for (auto [name, result] : llvm::zip(outputNames, results))
    if (!result)
      emitWarning(locateFile(job->context, job->options.path))
          << "the output '" << name << "' is no tensor, so it is left out";
    else if (llvm::none_of(outputs,
                           [&](auto &output) { return output.name == name; }))
      outputs.push_back({name, *result});
  return outputs;
}

std::vector<std::string> Program::getNotes() const {
  if (staged)
    return staged->getNotes();
  return executable ? executable->notes() : std::vector<std::string>();
}

const rt::Backend &Program::getLastBackend() const {
  return staged && staged->ranOnHostAlone() ? *host : *backend;
}

FailureOr<rt::Backend *> Engine::openCpu() {
  if (!cpu) {
    auto created = rt::createCpuBackend(options.threads);
    if (!created.ok())
      return job.error() << created.status().message();
    cpu = std::move(*created);
  }
  return cpu.get();
}

FailureOr<rt::Backend *> Engine::openDevice() {
  if (options.device != rt::DeviceKind::Cpu && !cuda && !excuse) {
    auto created = rt::createCudaBackend();
    if (created.ok())
      cuda = std::move(*created);
    else
      excuse = created.status().message();
  }
  if (excuse &&
      (options.device == rt::DeviceKind::Cuda || isSavedPlan(options.path)))
    return job.error() << "cannot run on CUDA: " << *excuse;
  FailureOr<rt::Backend *> backend = cuda ? cuda.get() : openCpu();
  if (failed(backend))
    return failure();
  std::vector<std::string> notes;
  if (excuse)
    notes.push_back("no GPU can be used: " + *excuse);
  listener(**backend, notes);
  return backend;
}

/// Nothing unless every input is a tensor of numbers with a static shape.
static std::optional<std::vector<rt::Port>> listInputs(func::FuncOp function) {
  std::vector<rt::Port> ports;
  for (auto [index, each] : llvm::enumerate(function.getArgumentTypes())) {
    auto type = dyn_cast<TensorType>(each);
    if (!type || !type.hasStaticShape() ||
        !isPlainElement(getElementType(type)))
      return std::nullopt;
    ports.push_back({getInputName(function, index),
                     codegen::toDType(getElementType(type)), type.getShape()});
  }
  return ports;
}

/// Reports every op that not even the host can run.
FailureOr<Program> Engine::prepareHost(func::FuncOp function,
                                       std::vector<rt::Port> inputs) {
  if (!interpreter) {
    auto created = Interpreter::create(job.context, options.threads);
    if (failed(created))
      return failure();
    interpreter = std::move(*created);
  }
  if (failed(interpreter->checkRunnable(function)) || failed(openCpu()))
    return failure();
  Program program(job);
  program.inputs = std::move(inputs);
  program.host = program.backend = cpu.get();
  program.interpreter = interpreter.get();
  program.function = function;
  for (unsigned i = 0; i < function.getNumResults(); ++i)
    program.outputNames.push_back(getOutputName(function, i));
  return program;
}

FailureOr<Program> Engine::interpret(func::FuncOp function,
                                     std::vector<rt::Port> inputs) {
  FailureOr<Program> program = prepareHost(function, std::move(inputs));
  if (succeeded(program))
    listener(*cpu, {});
  return program;
}

FailureOr<Program> Engine::stage(func::FuncOp function,
                                 std::vector<rt::Port> inputs) {
  FailureOr<Program> program = prepareHost(function, std::move(inputs));
  if (failed(program))
    return failure();
  FailureOr<rt::Backend *> backend = openDevice();
  if (failed(backend))
    return failure();
  if (!stager)
    stager = Stager::create(job.context, **backend,
                            {(*backend)->target(), job.options.exact,
                             job.options.tf32, job.options.embedKernelIR},
                            options.threads);
  program->backend = *backend;
  program->staged = stager->stage(function);
  return program;
}

Program Engine::adopt(rt::Plan plan, rt::Backend *backend) {
  Program program(job);
  program.inputs = plan.inputs;
  program.backend = backend;
  for (const rt::Port &port : plan.outputs)
    program.outputNames.push_back(port.name);
  program.plan = std::make_shared<rt::Plan>(std::move(plan));
  return program;
}

FailureOr<Program> Engine::compile(func::FuncOp function) {
  // Where the inputs are unfit, compiling says why.
  if (auto inputs = listInputs(function)) {
    if (options.interpret)
      return interpret(function, std::move(*inputs));
    if (failed(prepareForPlan(function)))
      return failure();
    if (findPlanObstacle(function))
      return stage(function, std::move(*inputs));
  }
  FailureOr<rt::Backend *> backend = openDevice();
  if (failed(backend))
    return failure();
  FailureOr<rt::Plan> plan = job.compile(function, (*backend)->target());
  if (failed(plan))
    return failure();
  return adopt(std::move(*plan), *backend);
}

FailureOr<Program> Engine::skipCompiling(func::FuncOp function) {
  auto inputs = listInputs(function);
  if (!inputs)
    return compile(function);
  // This drops the branches not taken, whose ops need not be able to run.
  if (failed(prepareForPlan(function)))
    return failure();
  if (!job.options.exact)
    keepIntermediatesWide(function);
  return prepareHost(function, std::move(*inputs));
}

FailureOr<Program> Engine::readSavedPlan() {
  rt::Expected<rt::Plan> saved = rt::loadPlan(options.path);
  if (!saved.ok())
    return job.error() << saved.status().message();
  if (options.device == rt::DeviceKind::Cpu)
    return job.error() << "a saved plan runs on CUDA alone; give the model to "
                          "run on the CPU";
  FailureOr<rt::Backend *> backend = openDevice();
  if (failed(backend))
    return failure();
  return adopt(std::move(*saved), *backend);
}
