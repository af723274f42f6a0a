// amp-run's job: compile a model for its inputs, and run it.

#include "Execute/Interpreter.h"
#include "Execute/Planning.h"
#include "Samples.h"
#include "amp/Codegen/Codegen.h"
#include "amp/Codegen/SpanKernel.h"
#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Names.h"
#include "amp/Runtime/Backend.h"
#include "amp/Runtime/PlanFiles.h"

#include <chrono>
#include <nlohmann/json.hpp>
#include <sys/resource.h>

using namespace mlir;
using namespace amp;
using Clock = std::chrono::steady_clock;

static double getMillisecondsSince(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start)
      .count();
}

namespace {
class Runner {
public:
  explicit Runner(const RunOptions &options) : job(options), options(options) {}
  ExitStatus run() { return job.finish(runModel()); }

private:
  ExitStatus runModel();
  LogicalResult openBackend(std::optional<rt::DeviceKind> device);
  LogicalResult fitToSample(func::FuncOp function);
  ExitStatus compileModel();
  LogicalResult loadSavedPlan();
  LogicalResult startInterpreter(func::FuncOp function, StringRef obstacle);
  FailureOr<std::vector<TensorRef>> runOnce();
  LogicalResult execute(double compileMs);
  LogicalResult benchmark(double compileMs);
  LogicalResult saveOutputs(ArrayRef<TensorRef> results);
  LogicalResult report(const rt::Status &status) {
    return status.ok() ? success() : job.error() << status.message();
  }

  Job job;
  const RunOptions &options;
  /// Nothing for random inputs.
  std::optional<Sample> sample;
  std::unique_ptr<rt::Backend> backend;
  std::vector<rt::Port> ports;
  std::vector<std::string> outputNames;
  std::vector<rt::Tensor> inputs;
  /// A model runs as a plan, or else in the interpreter.
  std::shared_ptr<rt::Plan> plan;
  std::unique_ptr<rt::Executable> executable;
  func::FuncOp interpreted;
  std::unique_ptr<Interpreter> interpreter;
};
} // namespace

LogicalResult Runner::openBackend(std::optional<rt::DeviceKind> device) {
  std::string excuse;
  if (device != rt::DeviceKind::Cpu) {
    auto cuda = rt::createCudaBackend();
    if (cuda.ok())
      backend = std::move(*cuda);
    else if (device)
      return job.error() << "cannot run on CUDA: " << cuda.status().message();
    excuse = cuda.status().message();
  }
  bool onGpu = backend != nullptr;
  if (!onGpu) {
    auto cpu = rt::createCpuBackend(options.threads);
    if (failed(report(cpu.status())))
      return failure();
    backend = std::move(*cpu);
  }
  llvm::errs() << makePrintable(llvm::formatv("running on the {0}: {1}",
                                              onGpu ? "GPU, with CUDA" : "CPU",
                                              backend->description())
                                    .str())
               << "\n";
  if (!excuse.empty())
    llvm::errs() << "  note: no GPU can be used: " << makePrintable(excuse)
                 << "\n";
  return success();
}

LogicalResult Runner::fitToSample(func::FuncOp function) {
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

LogicalResult Runner::startInterpreter(func::FuncOp function,
                                       StringRef obstacle) {
  auto created = Interpreter::create(job.context, options.threads);
  if (failed(created) || failed((*created)->checkRunnable(function)) ||
      failed(openBackend(rt::DeviceKind::Cpu)))
    return failure();
  if (!obstacle.empty())
    llvm::errs() << "  note: the model is interpreted op by op, since a plan "
                 << makePrintable(obstacle) << "\n";
  interpreter = std::move(*created);
  interpreted = function;
  for (unsigned i = 0; i < function.getNumResults(); ++i)
    outputNames.push_back(getOutputName(function, i));
  return success();
}

ExitStatus Runner::compileModel() {
  if (failed(job.load(options.convertFirst && !options.repairOnly)))
    return ExitStatus::BadInput;
  FailureOr<func::FuncOp> function = job.getEntry();
  // The samples that are measured may have other shapes than the one to run.
  bool fitsFirst = options.calibrate.empty() && options.verify.empty();
  if (failed(function) || (fitsFirst && failed(fitToSample(*function))))
    return ExitStatus::BadInput;
  if (options.convertFirst || options.repairOnly) {
    if (ExitStatus status = job.transform(); status != ExitStatus::Done)
      return status;
  } else if (failed(job.check())) {
    return ExitStatus::BadInput;
  }
  function = job.getEntry();
  if (failed(function) ||
      (!fitsFirst && (failed(fitToSample(*function)) ||
                      failed(ShapeAnalysis(*function).emitErrors()))))
    return ExitStatus::BadInput;
  if (sample && failed(checkIndices(job, *sample, *function)))
    return ExitStatus::BadInput;
  // Where the inputs are unfit, compiling says why.
  if (auto listed = listInputs(*function);
      listed && options.device != rt::DeviceKind::Cuda) {
    ports = std::move(*listed);
    if (!options.interpret && failed(prepareForPlan(*function)))
      return ExitStatus::BadInput;
    if (auto obstacle = options.interpret ? "" : findPlanObstacle(*function))
      return succeeded(startInterpreter(*function, *obstacle))
                 ? ExitStatus::Done
                 : ExitStatus::BadInput;
  }
  if (failed(openBackend(options.device)))
    return ExitStatus::BadInput;
  FailureOr<rt::Plan> compiled = job.compile(*function, backend->target());
  if (failed(compiled))
    return ExitStatus::BadInput;
  plan = std::make_shared<rt::Plan>(std::move(*compiled));
  return ExitStatus::Done;
}

LogicalResult Runner::loadSavedPlan() {
  rt::Expected<rt::Plan> saved = rt::loadPlan(options.path);
  if (failed(report(saved.status())))
    return failure();
  if (options.device == rt::DeviceKind::Cpu)
    return job.error() << "a saved plan runs on CUDA alone; give the model to "
                          "run on the CPU";
  plan = std::make_shared<rt::Plan>(std::move(*saved));
  return openBackend(rt::DeviceKind::Cuda);
}

FailureOr<std::vector<TensorRef>> Runner::runOnce() {
  std::vector<TensorRef> tensors;
  if (interpreter) {
    for (const rt::Tensor &input : inputs)
      tensors.emplace_back(TensorRef(), &input);
    return interpreter->run(interpreted, tensors);
  }
  auto results = executable->run(inputs);
  if (failed(report(results.status())))
    return failure();
  for (rt::Tensor &result : *results)
    tensors.push_back(std::make_shared<rt::Tensor>(std::move(result)));
  return tensors;
}

/// The interpreter has no arena, so the process's memory stands in for one.
static int64_t getPeakResidentBytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss * 1024;
}

/// Times whole runs, copies to and from the device included.
LogicalResult Runner::benchmark(double compileMs) {
  static constexpr size_t kWarmUps = 2, kLeastRuns = 10, kMostRuns = 1000;
  static constexpr double kBudgetMs = 2000;
  std::vector<double> times;
  for (Clock::time_point begun = Clock::now();
       times.size() < kWarmUps + kLeastRuns ||
       (times.size() < kMostRuns && getMillisecondsSince(begun) < kBudgetMs);) {
    Clock::time_point start = Clock::now();
    if (failed(runOnce()))
      return failure();
    times.push_back(getMillisecondsSince(start));
  }
  times.erase(times.begin(), times.begin() + kWarmUps);
  llvm::sort(times);
  double median = times[times.size() / 2];
  bool onGpu = backend->target().kind == rt::DeviceKind::Cuda;
  int64_t peakBytes =
      executable ? executable->peakBytes() : getPeakResidentBytes();
  if (options.json)
    llvm::outs() << nlohmann::ordered_json{{"median_ms", median},
                                           {"compile_ms", compileMs},
                                           {"peak_bytes", peakBytes},
                                           {"device", onGpu ? "cuda" : "cpu"},
                                           {"device_name",
                                            backend->description()},
                                           {"runs", times.size()}}
                        .dump()
                 << "\n";
  else
    llvm::outs() << llvm::formatv(
        "median {0:F3} ms of {1} runs, compiled in {2:F0} ms, {3} bytes held\n",
        median, times.size(), compileMs, peakBytes);
  return success();
}

LogicalResult Runner::execute(double compileMs) {
  if (plan) {
    ports = plan->inputs;
    for (const rt::Port &port : plan->outputs)
      outputNames.push_back(port.name);
  }
  if (!sample) {
    llvm::errs() << "the inputs are synthetic: seeded random numbers\n";
    sample = makeRandomSample(ports);
  }
  FailureOr<std::vector<rt::Tensor>> bound = bindSample(job, *sample, ports);
  if (failed(bound))
    return failure();
  inputs = std::move(*bound);
  if (plan) {
    Clock::time_point start = Clock::now();
    auto loaded = backend->load(plan);
    compileMs += getMillisecondsSince(start);
    if (failed(report(loaded.status())))
      return failure();
    executable = std::move(*loaded);
  }

  FailureOr<std::vector<TensorRef>> results = runOnce();
  for (int i = 1; i < options.repeat && succeeded(results); ++i)
    results = runOnce();
  if (failed(results) || (options.bench && failed(benchmark(compileMs))))
    return failure();
  if (executable)
    for (const std::string &note : executable->notes())
      llvm::errs() << "  note: " << makePrintable(note) << "\n";
  return saveOutputs(*results);
}

LogicalResult Runner::saveOutputs(ArrayRef<TensorRef> results) {
  std::vector<NamedTensor> outputs;
  for (auto [name, result] : llvm::zip(outputNames, results))
    if (!result)
      emitWarning(locateFile(job.context, options.path))
          << "the output '" << name << "' is no tensor, so it is left out";
    else if (llvm::none_of(outputs,
                           [&](auto &output) { return output.name == name; }))
      outputs.push_back({name, *result});
  for (const auto &[name, tensor] : outputs)
    llvm::errs() << "output '" << makePrintable(name)
                 << "': " << rt::toString(tensor.dims) << " "
                 << rt::toString(tensor.type) << "\n";
  if (options.output.empty())
    return success();
  std::optional<std::string> temporary = job.files.stageFile(options.output);
  if (!temporary)
    return failure();
  rt::Status saved = writeNpz(*temporary, outputs);
  return saved.ok() ? success() : job.error(options.output) << saved.message();
}

ExitStatus Runner::runModel() {
  if (failed(job.declareReports()) ||
      failed(job.files.declareOutput(options.output)))
    return ExitStatus::BadInput;
  if (options.inputs != std::vector<std::string>{"random"}) {
    FailureOr<Sample> read = readSample(job, options.inputs);
    if (failed(read))
      return ExitStatus::BadInput;
    sample = std::move(*read);
  }
  Clock::time_point start = Clock::now();
  if (StringRef(options.path).rtrim('/').ends_with(".plan")) {
    if (failed(loadSavedPlan()))
      return ExitStatus::BadInput;
  } else if (ExitStatus status = compileModel(); status != ExitStatus::Done) {
    return status;
  }
  return succeeded(execute(getMillisecondsSince(start))) ? ExitStatus::Done
                                                         : ExitStatus::BadInput;
}

ExitStatus amp::run(const RunOptions &options) { return Runner(options).run(); }
