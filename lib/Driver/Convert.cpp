// amp-opt's job: a model in; the same format, MLIR or a plan out.

#include "Job.h"
#include "Report/ConversionProgress.h"
#include "amp/Formats/TensorFlow.h"
#include "amp/Passes/Passes.h"
#include "amp/Runtime/PlanFiles.h"
#include "amp/Upstream/Upstream.h"
#include "llvm/Support/BuryPointer.h"
#include "llvm/Support/FileSystem.h"

using namespace mlir;
using namespace amp;

static LogicalResult writeMlir(Job &job, StringRef path) {
  raw_ostream *stream = job.files.open(path);
  if (!stream)
    return failure();
  // A file keeps the nodes' names, which are their locations.
  OpPrintingFlags flags;
  if (path != "-")
    flags.enableDebugInfo();
  if (needsGenericSyntax(*job.module))
    flags.printGenericOpForm();
  job.module->print(*stream, flags);
  *stream << "\n";
  return success();
}

static LogicalResult writePlan(Job &job, const ConvertOptions &options) {
  std::error_code ignored;
  std::filesystem::path folder = options.output;
  if (is_directory(folder, ignored) && !is_empty(folder, ignored) &&
      !exists(folder / "plan.json", ignored))
    return job.error(options.output)
           << "cannot write it: it is a folder that holds no plan";
  FailureOr<func::FuncOp> function = job.getEntryToRun();
  if (failed(function) ||
      failed(job.freezeDefaults(*function, [](StringRef) { return false; })))
    return failure();
  FailureOr<rt::Plan> plan =
      job.compile(*function, {rt::DeviceKind::Cuda, options.sm});
  if (failed(plan))
    return failure();
  std::optional<std::string> temporary = job.files.stageFolder(options.output);
  if (!temporary)
    return failure();
  if (rt::Status saved = rt::savePlan(*plan, *temporary); !saved.ok())
    return job.error(options.output) << saved.message();
  return success();
}

/// Replacing a folder loses all that it holds, so it has to be a model's.
static LogicalResult declareSavedModel(Job &job, StringRef model,
                                       StringRef output) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  fs::path folder = output.str(),
           input = fs::weakly_canonical(model.str(), ignored);
  if (!fs::is_directory(input, ignored))
    input = input.parent_path();
  if (fs::weakly_canonical(fs::absolute(folder, ignored), ignored)
          .string()
          .starts_with(input.string() + "/"))
    return job.error(output) << "cannot write it: it is inside the input";
  if (fs::exists(folder, ignored) &&
      !(fs::is_directory(folder, ignored) &&
        (fs::is_empty(folder, ignored) ||
         fs::exists(folder / "saved_model.pb", ignored))))
    return job.error(output)
           << "cannot write it: it exists, and is no SavedModel's folder";
  return job.files.declareOutput(output, /*isFolder=*/true);
}

static LogicalResult writeSource(Job &job, const Edits &edits,
                                 StringRef output) {
  ConversionProgress progress(job, "writing", 1, job.after.ops,
                              job.after.weightBytes);
  progress.finishStep();
  std::optional<std::string> path =
      job.source->isFolder() ? job.files.stageFolder(output) : output.str();
  return success(path &&
                 succeeded(job.source->write(edits, *path, [&](StringRef each) {
                   return job.files.open(each);
                 })));
}

static ExitStatus convertModel(Job &job, const ConvertOptions &options) {
  StringRef output = options.output.empty() ? "-" : StringRef(options.output);
  bool toPlan = isSavedPlan(output);
  bool writes = !options.checkOnly && !options.discardOutput;
  bool toSource =
      writes && !toPlan && output != "-" && !output.ends_with(".mlir");
  // Where nothing runs or prints the weights, they pass through in pieces.
  job.streamsWeights = !options.addPasses && options.calibrate.empty() &&
                       options.verify.empty() && (!writes || toSource);
  if (failed(job.declareReports()) ||
      (writes && failed(toSource && isSavedModel(options.path)
                            ? declareSavedModel(job, options.path, output)
                            : job.files.declareOutput(output))) ||
      failed(job.load(!options.checkOnly && !options.repairOnly &&
                      !options.addPasses)))
    return ExitStatus::BadInput;
  if (options.checkOnly) {
    if (failed(job.check(/*proves=*/true)))
      return ExitStatus::BadInput;
    printProof(job);
    return ExitStatus::Done;
  }

  std::optional<EditRecorder> recorder;
  if (toSource && job.source) {
    for (const std::string &companion : job.source->getCompanions(output)) {
      if (OutputFiles::isStream(output)) {
        job.error(output) << "a model with external data needs a regular file";
        return ExitStatus::BadInput;
      }
      if (failed(job.files.declareOutput(companion)))
        return ExitStatus::BadInput;
    }
    recorder.emplace(*job.getEntry(), job.source->map);
  }
  if (ExitStatus status = job.transform(options.addPasses);
      status != ExitStatus::Done || !writes)
    return status;
  // Whatever passes were named, a model that a runtime would refuse is not
  // written.
  if (options.addPasses && (recorder || toPlan) && failed(job.check()))
    return ExitStatus::BadInput;

  LogicalResult written = failure();
  if (toPlan) {
    written = writePlan(job, options);
  } else if (!recorder) {
    written = writeMlir(job, output);
  } else if (FailureOr<Edits> edits = recorder->finish(); succeeded(edits)) {
    written = writeSource(job, *edits, output);
  }
  return succeeded(written) ? ExitStatus::Done : ExitStatus::BadInput;
}

ExitStatus amp::convert(const ConvertOptions &options) {
  auto job = std::make_unique<Job>(options);
  ExitStatus status = job->finish(convertModel(*job, options));
  // A job that has failed still has its temporary files to remove.
  if (options.endsProcess && status == ExitStatus::Done)
    llvm::BuryPointer(std::move(job));
  return status;
}

ConvertResult amp::convertQuietly(const ConvertOptions &options) {
  auto job = std::make_unique<Job>(options, Caller::Library);
  job->needsReport = true;
  try {
    ConvertResult result{job->finish(convertModel(*job, options))};
    llvm::raw_string_ostream report(result.report);
    writeReport(*job, result.status, /*path=*/"", report);
    result.hasShapeError = job->diagnostics.hasShapeError();
    result.log = job->diagnostics.takeText();
    return result;
  } catch (const std::bad_alloc &) {
    throw;
  } catch (...) {
    // It may have come through LLVM, which does not clean up as it unwinds, so
    // not even destroying the job is safe.
    job->files.discard();
    std::ignore = job.release();
    throw;
  }
}
