// amp-run's job: compile a model for its inputs, and run it.

#include "Session/Engine.h"
#include "StepTimes.h"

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

static void printPlacement(const rt::Backend &backend,
                           ArrayRef<std::string> notes) {
  bool onGpu = backend.target().kind == rt::DeviceKind::Cuda;
  llvm::errs() << "running on the " << (onGpu ? "GPU, with CUDA" : "CPU")
               << ": " << makePrintable(backend.description()) << "\n";
  for (const std::string &note : notes)
    llvm::errs() << "  note: " << makePrintable(note) << "\n";
}

namespace {
class Runner {
public:
  explicit Runner(const RunOptions &options)
      : job(options), options(options), engine(job, options, printPlacement) {}
  ExitStatus run() { return job.finish(runModel()); }

private:
  ExitStatus runModel();
  ExitStatus compileModel();
  LogicalResult execute(double compileMs);
  LogicalResult benchmark(double compileMs);
  LogicalResult profile();
  LogicalResult saveOutputs(ArrayRef<NamedTensor> outputs);

  Job job;
  const RunOptions &options;
  Engine engine;
  /// Nothing for random inputs.
  std::optional<Sample> sample;
  std::optional<Program> program;
  std::vector<rt::Tensor> inputs;
  /// What --json prints.
  nlohmann::ordered_json timings;
};
} // namespace

ExitStatus Runner::compileModel() {
  if (failed(job.load(options.convertFirst && !options.repairOnly)))
    return ExitStatus::BadInput;
  FailureOr<func::FuncOp> function = job.getEntryToRun();
  auto fit = [&] {
    return fitToSample(job, *function, sample ? &*sample : nullptr);
  };
  // The samples that are measured may have other shapes than the one to run.
  bool fitsFirst = options.calibrate.empty() && options.verify.empty();
  if (failed(function) || (fitsFirst && failed(fit())))
    return ExitStatus::BadInput;
  if (options.convertFirst || options.repairOnly) {
    if (ExitStatus status = job.transform(); status != ExitStatus::Done)
      return status;
  } else if (failed(job.check())) {
    return ExitStatus::BadInput;
  }
  function = job.getEntry();
  if (failed(function) ||
      (!fitsFirst &&
       (failed(fit()) || failed(ShapeAnalysis(*function).emitErrors()))))
    return ExitStatus::BadInput;
  if (sample && failed(checkIndices(job, *sample, *function)))
    return ExitStatus::BadInput;
  program = engine.compile(*function);
  return program ? ExitStatus::Done : ExitStatus::BadInput;
}

/// What is not one plan has no one arena, so the process's memory stands in.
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
    if (failed(program->run(inputs)))
      return failure();
    times.push_back(getMillisecondsSince(start));
  }
  times.erase(times.begin(), times.begin() + kWarmUps);
  llvm::sort(times);
  double median = times[times.size() / 2];
  const rt::Backend &backend = program->getLastBackend();
  bool onGpu = backend.target().kind == rt::DeviceKind::Cuda;
  int64_t peakBytes = program->executable ? program->executable->peakBytes()
                                          : getPeakResidentBytes();
  if (options.json)
    timings = {{"median_ms", median},
               {"compile_ms", compileMs},
               {"peak_bytes", peakBytes},
               {"device", onGpu ? "cuda" : "cpu"},
               {"device_name", backend.description()},
               {"runs", times.size()}};
  else
    llvm::outs() << llvm::formatv(
        "median {0:F3} ms of {1} runs, compiled in {2:F0} ms, {3} bytes held\n",
        median, times.size(), compileMs, peakBytes);
  return success();
}

/// Takes each step's median time.
LogicalResult Runner::profile() {
  static constexpr size_t kRuns = 7;
  if (!program->executable)
    return job.error() << "--profile needs a model that runs as one plan, and "
                          "this one is cut into pieces; --bench times it whole";
  std::vector<std::vector<double>> times(program->plan->steps.size());
  for (size_t i = 0; i < kRuns; ++i) {
    auto measured = program->executable->profile(inputs);
    if (!measured.ok())
      return job.error() << measured.status().message();
    for (auto [known, time] : llvm::zip(times, *measured))
      known.push_back(time);
  }
  std::vector<double> medians;
  for (std::vector<double> &known : times) {
    llvm::sort(known);
    medians.push_back(known[kRuns / 2]);
  }
  if (options.json)
    timings["steps"] = describeStepTimes(*program->plan, medians);
  else
    printStepTimes(llvm::outs(), *program->plan, medians);
  return success();
}

LogicalResult Runner::execute(double compileMs) {
  if (!sample) {
    llvm::errs() << "the inputs are synthetic: seeded random numbers\n";
    sample = makeRandomSample(program->inputs);
  }
  FailureOr<std::vector<rt::Tensor>> bound =
      bindSample(job, *sample, program->inputs);
  if (failed(bound))
    return failure();
  inputs = std::move(*bound);
  Clock::time_point start = Clock::now();
  if (failed(program->load()))
    return failure();
  compileMs += getMillisecondsSince(start);

  FailureOr<std::vector<TensorRef>> results = program->run(inputs);
  for (int i = 1; i < options.repeat && succeeded(results); ++i)
    results = program->run(inputs);
  if (program->staged)
    compileMs += program->staged->getCompileMilliseconds();
  if (failed(results) || (options.bench && failed(benchmark(compileMs))) ||
      (options.profile && failed(profile())))
    return failure();
  // A model's names need not be valid UTF-8.
  if (options.json)
    llvm::outs() << timings.dump(-1, ' ', /*ensure_ascii=*/true,
                                 nlohmann::json::error_handler_t::replace)
                 << "\n";
  for (const std::string &note : program->getNotes())
    llvm::errs() << "  note: " << makePrintable(note) << "\n";
  return saveOutputs(program->nameOutputs(*results));
}

LogicalResult Runner::saveOutputs(ArrayRef<NamedTensor> outputs) {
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
  if (isSavedPlan(options.path)) {
    program = engine.readSavedPlan();
    if (!program)
      return ExitStatus::BadInput;
  } else if (ExitStatus status = compileModel(); status != ExitStatus::Done) {
    return status;
  }
  return succeeded(execute(getMillisecondsSince(start))) ? ExitStatus::Done
                                                         : ExitStatus::BadInput;
}

ExitStatus amp::run(const RunOptions &options) { return Runner(options).run(); }
