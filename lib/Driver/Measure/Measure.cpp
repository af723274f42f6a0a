#include "Measure/Measure.h"

#include "Measure/Ranges.h"
#include "Measure/Search.h"
#include "Measure/Verify.h"
#include "amp/Dialect/Names.h"
#include "amp/Passes/Passes.h"

using namespace mlir;
using namespace amp;
using namespace amp::measure;

namespace {
class SampleMeasurer : public Measurer {
public:
  explicit SampleMeasurer(Job &job) : job(job) {}
  ExitStatus calibrate() override;
  ExitStatus verify() override;

private:
  LogicalResult prepare();
  LogicalResult choosePins();
  void printCalibration(const Pins &forRange) const;

  Job &job;
  func::FuncOp function;
  std::optional<SampleSet> toCalibrate, toVerify;
  std::optional<Workbench> bench;
  std::optional<Judge> judge;
  Pins pins;
  /// What the search ended with.
  std::optional<Score> searched;
};
} // namespace

LogicalResult SampleMeasurer::prepare() {
  FailureOr<func::FuncOp> entry = job.getEntryToRun();
  if (failed(entry))
    return failure();
  function = *entry;
  for (auto [sources, samples] :
       {std::pair(&job.options.calibrate, &toCalibrate),
        std::pair(&job.options.verify, &toVerify)}) {
    if (sources->empty())
      continue;
    FailureOr<SampleSet> opened = SampleSet::open(job, function, *sources);
    if (failed(opened))
      return failure();
    *samples = std::move(*opened);
  }
  if (failed(bench.emplace(job, function).prepare()))
    return failure();
  judge.emplace(*bench);
  return success();
}

LogicalResult SampleMeasurer::choosePins() {
  const SampleSet &samples = *toCalibrate;
  bool searches = !job.options.tolerances.empty();
  Ranges ranges(*bench);
  auto observe = std::bind_front(&Ranges::observe, &ranges);
  std::vector<Evidence> expected;
  {
    Progress progress(job, "calibrating", samples.size());
    for (size_t index = 0; index < samples.size(); ++index) {
      if (!searches) {
        if (failed(bench->run(bench->getReference(), samples, index, progress,
                              observe)))
          return failure();
        continue;
      }
      FailureOr<Evidence> evidence =
          judge->runReference(samples, index, progress, observe);
      if (failed(evidence))
        return failure();
      expected.push_back(std::move(*evidence));
    }
  }
  FailureOr<Variant> start = ranges.pinUnfit(pins);
  if (failed(start))
    return failure();
  ranges.warnOfUnfit(*start);
  ranges.warnOfNan();
  ranges.warnOfIdle(*start, "--calibrate");
  Pins forRange = pins;
  int64_t runs = 1;
  if (searches) {
    searched =
        searchPins(*bench, *judge, samples, expected, *start, pins, runs);
    if (!searched)
      return failure();
  }

  Variant model(function);
  model.pin(pins);
  ranges.publish(model);
  job.findings.calibration = {static_cast<int64_t>(samples.size()),
                              samples.isSynthetic(), std::ssize(forRange),
                              std::ssize(pins) - std::ssize(forRange), runs};
  printCalibration(forRange);
  return success();
}

void SampleMeasurer::printCalibration(const Pins &forRange) const {
  static constexpr size_t kMostListed = 5;
  const Calibration &found = *job.findings.calibration;
  job.say() << llvm::formatv(
      "calibrated on {0}: {1} op{2} kept in f32 for range",
      toCalibrate->describe(), found.pinnedForRange,
      found.pinnedForRange == 1 ? "" : "s");
  if (searched)
    job.say() << llvm::formatv(", and {0} for the tolerance, in {1} runs",
                               found.pinnedForError, found.runs);
  job.say() << "\n";
  auto ids = llvm::to_vector(llvm::make_first_range(pins));
  std::ranges::stable_partition(ids,
                                [&](OpId id) { return forRange.contains(id); });
  for (OpId id : ArrayRef(ids).take_front(kMostListed))
    job.say() << "  "
              << makePrintable(describe(bench->getReference().ops.at(id)) +
                               ": " + pins.at(id))
              << "\n";
  if (ids.size() > kMostListed)
    job.say() << "  and " << ids.size() - kMostListed
              << " more, which --report lists\n";
}

ExitStatus SampleMeasurer::calibrate() {
  if (job.options.calibrate.empty() && job.options.verify.empty())
    return ExitStatus::Done;
  return failed(prepare()) || (toCalibrate && failed(choosePins()))
             ? ExitStatus::BadInput
             : ExitStatus::Done;
}

ExitStatus SampleMeasurer::verify() {
  if (!bench)
    return ExitStatus::Done;
  // Named passes may have replaced the function.
  FailureOr<func::FuncOp> entry = job.getEntry();
  if (failed(entry))
    return ExitStatus::BadInput;
  function = *entry;
  Variant model(function);
  if (searched && (!toVerify || !searched->passes())) {
    announceScore(job, *toCalibrate, *searched);
    if (!searched->passes()) {
      InFlightDiagnostic error = reportMiss(job, *toCalibrate, *searched);
      explainFloor(*bench, model, *searched, error);
      return ExitStatus::Missed;
    }
  }
  if (!toVerify)
    return ExitStatus::Done;
  PassManager manager(&job.context);
  manager.addPass(createCheckTypesPass());
  if (failed(manager.run(*job.module)) ||
      failed(bench->getInterpreter().checkRunnable(function)))
    return ExitStatus::BadInput;
  return verifyModel(*bench, *judge, model, *toVerify, pins);
}

std::unique_ptr<Measurer> Measurer::create(Job &job) {
  return std::make_unique<SampleMeasurer>(job);
}
