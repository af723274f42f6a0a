// amp-run's job: compile a model for its inputs, and run it.

#include "Samples.h"
#include "amp/Dialect/Names.h"
#include "amp/Runtime/Backend.h"
#include "amp/Runtime/PlanFiles.h"

#include <chrono>
#include <nlohmann/json.hpp>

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
  LogicalResult execute(double compileMs);
  LogicalResult benchmark(rt::Executable &executable,
                          ArrayRef<rt::Tensor> inputs, double compileMs);
  LogicalResult report(const rt::Status &status) {
    return status.ok() ? success() : job.error() << status.message();
  }

  Job job;
  const RunOptions &options;
  /// Nothing for random inputs.
  std::optional<Sample> sample;
  std::unique_ptr<rt::Backend> backend;
  std::shared_ptr<rt::Plan> plan;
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
        return sample && sample->find(name);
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
    fits = false;
    auto names = llvm::map_to_vector(sample->arrays,
                                     [](auto &array) { return array.name; });
    job.error(sample->origin)
        << "the input '" << name
        << "' is missing; the arrays are: " << llvm::join(names, ", ");
  }
  return success(fits);
}

ExitStatus Runner::compileModel() {
  if (failed(job.load()))
    return ExitStatus::BadInput;
  FailureOr<func::FuncOp> function = job.getEntry();
  if (failed(function) || failed(fitToSample(*function)))
    return ExitStatus::BadInput;
  if (options.convertFirst || options.repairOnly) {
    if (ExitStatus status = job.transform(); status != ExitStatus::Done)
      return status;
  } else if (failed(job.check())) {
    return ExitStatus::BadInput;
  }
  if ((sample && failed(checkIndices(job, *sample, *function))) ||
      failed(openBackend(options.device)))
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

/// Times whole runs, copies to and from the device included.
LogicalResult Runner::benchmark(rt::Executable &executable,
                                ArrayRef<rt::Tensor> inputs, double compileMs) {
  static constexpr size_t kWarmUps = 2, kLeastRuns = 10, kMostRuns = 1000;
  static constexpr double kBudgetMs = 2000;
  std::vector<double> times;
  for (Clock::time_point begun = Clock::now();
       times.size() < kWarmUps + kLeastRuns ||
       (times.size() < kMostRuns && getMillisecondsSince(begun) < kBudgetMs);) {
    Clock::time_point start = Clock::now();
    if (failed(report(executable.run(inputs).status())))
      return failure();
    times.push_back(getMillisecondsSince(start));
  }
  times.erase(times.begin(), times.begin() + kWarmUps);
  llvm::sort(times);
  double median = times[times.size() / 2];
  bool onGpu = backend->target().kind == rt::DeviceKind::Cuda;
  if (options.json)
    llvm::outs()
        << nlohmann::ordered_json{{"median_ms", median},
                                  {"compile_ms", compileMs},
                                  {"peak_bytes", executable.peakBytes()},
                                  {"device", onGpu ? "cuda" : "cpu"},
                                  {"device_name", backend->description()},
                                  {"runs", times.size()}}
               .dump()
        << "\n";
  else
    llvm::outs() << llvm::formatv(
        "median {0:F3} ms of {1} runs, compiled in {2:F0} ms, {3} bytes held\n",
        median, times.size(), compileMs, executable.peakBytes());
  return success();
}

LogicalResult Runner::execute(double compileMs) {
  if (!sample) {
    llvm::errs() << "the inputs are synthetic: seeded random numbers\n";
    sample = makeRandomSample(plan->inputs);
  }
  FailureOr<std::vector<rt::Tensor>> inputs =
      bindSample(job, *sample, plan->inputs);
  if (failed(inputs))
    return failure();
  Clock::time_point start = Clock::now();
  auto executable = backend->load(plan);
  compileMs += getMillisecondsSince(start);
  if (failed(report(executable.status())))
    return failure();

  std::vector<NamedTensor> outputs;
  for (int i = 0; i < options.repeat; ++i) {
    auto results = (*executable)->run(*inputs);
    if (failed(report(results.status())))
      return failure();
    outputs.clear();
    for (auto [port, result] : llvm::zip(plan->outputs, *results))
      if (llvm::none_of(outputs,
                        [&](auto &output) { return output.name == port.name; }))
        outputs.push_back({port.name, std::move(result)});
  }
  if (options.bench && failed(benchmark(**executable, *inputs, compileMs)))
    return failure();
  for (const std::string &note : (*executable)->notes())
    llvm::errs() << "  note: " << makePrintable(note) << "\n";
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
  if (failed(job.files.declareOutput(options.report)) ||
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
