#include "Measure/Verify.h"

#include "Measure/Blame.h"
#include "Measure/Profile.h"
#include "Measure/Ranges.h"
#include "amp/Analysis/NameMatching.h"
#include "amp/Analysis/TypeGraph.h"
#include "amp/Dialect/Names.h"

using namespace mlir;
using namespace amp;
using namespace amp::measure;

/// More nodes than this are better left to --calibrate.
static constexpr size_t kMostDenied = 6;

/// It is rounded down, so that 100% means every choice.
static std::string printAgreement(double share) {
  return llvm::formatv("{0:P1}", std::floor(share * 1000) / 1000);
}

/// Scores on a large offset pass any usual tolerance, and yet are all ties.
static void warnOfTies(const Score &score) {
  static constexpr double kLeastAgreement = 0.9;
  auto least = std::ranges::min_element(
      score.selections, {}, [](auto &one) { return one.overlap.getShare(); });
  if (!score.passes() || least == score.selections.end() ||
      least->overlap.getShare() >= kLeastAgreement)
    return;
  InFlightDiagnostic warning = emitWarning(least->op->getLoc());
  warning << "only " << printAgreement(least->overlap.getShare())
          << " of the choices of " << describe(least->op)
          << " agree with f32, as the floats that enter it are near ties";
  warning.attachNote() << llvm::formatv(
                              "help: if they matter, use --calibrate with a "
                              "--tolerance well under {0:e1}, their error",
                              least->error)
                              .str();
}

void measure::announceScore(Job &job, const SampleSet &samples,
                            const Score &score) {
  job.findings.verdict = {score.passes(), samples.isSynthetic(),
                          static_cast<int64_t>(samples.size()), score.outputs};
  job.say() << "compared with f32 on " << samples.describe() << ":\n";
  for (const Verdict::Output &output : score.outputs) {
    std::string line = llvm::formatv(
        "output '{0}': relative L2 error {1}, {2} the tolerance {3:e1}",
        output.name,
        std::isinf(output.error) ? "inf"
                                 : llvm::formatv("{0:e2}", output.error).str(),
        output.error > output.tolerance ? "over" : "within", output.tolerance);
    if (output.agreement)
      line += llvm::formatv(
          "; judged at the floats that enter '{0}', whose choices agree {1} "
          "in any order",
          output.judgedAt, printAgreement(*output.agreement));
    job.say() << "  " << makePrintable(line) << "\n";
  }
  warnOfTies(score);
  if (!score.unreplayed.empty())
    emitWarning(locateFile(job.context, job.options.path))
        << "the model cannot run with the choices that f32 made on the sample "
        << samples.getOrigin(score.unreplayed.front())
        << ", so what follows a selection is checked there only for infs and "
           "NaNs";
}

InFlightDiagnostic measure::reportMiss(Job &job, const SampleSet &samples,
                                       const Score &score) {
  const Verdict::Output &output = score.outputs[score.worstOutput];
  InFlightDiagnostic error = job.error()
                             << "the output '" << output.name << "' ";
  if (std::isinf(output.error))
    error << "has an inf, a NaN or a shape that it lacks in f32";
  else
    error << llvm::formatv("has a relative error of {0:e2}, over the tolerance "
                           "{1:e1}",
                           output.error, output.tolerance)
                 .str();
  error << ", on the sample " << samples.getOrigin(score.worstSample);
  return error;
}

void measure::explainFloor(Workbench &bench, const Variant &widest,
                           const Score &score, InFlightDiagnostic &error) {
  static constexpr size_t kMostCauses = 5;
  func::FuncOp function = widest.function;
  SmallVector<std::string> causes, lowered;
  auto addBorder = [&](std::string name, std::string what, Type type) {
    if (!isLow(getElementType(type)))
      return;
    causes.push_back(
        llvm::formatv("the {0} is {1}", what, getElementType(type)));
    if (llvm::any_of(bench.job.options.lowIo, [&](const std::string &pattern) {
          return !matchNames(pattern, name).empty();
        }))
      lowered.push_back("'" + name + "'");
  };
  addBorder(getOutputName(function, score.worstOutput), "output itself",
            function.getResultTypes()[score.worstOutput]);
  for (Value value : findUpstream(score.worstValue)) {
    Operation *op = value.getDefiningOp();
    auto argument = dyn_cast<BlockArgument>(value);
    if (Type low = op ? widest.getLowType(op) : Type())
      causes.push_back(
          llvm::formatv("{0} is pinned to {1}", describe(op), low));
    else if (argument && isa<func::FuncOp>(argument.getOwner()->getParentOp()))
      addBorder(getInputName(function, argument.getArgNumber()),
                describeSource(value),
                function.getArgumentTypes()[argument.getArgNumber()]);
  }

  error.attachNote() << "the tolerance cannot be met, even with every op that "
                        "may be widened in f32";
  for (const std::string &cause : ArrayRef(causes).take_front(kMostCauses))
    error.attachNote() << cause;
  Diagnostic &help = error.attachNote() << "help: ";
  if (!lowered.empty())
    help << "leave "
         << llvm::join(ArrayRef(lowered).take_front(kMostCauses), ", ")
         << (lowered.size() > kMostCauses ? " and the others" : "")
         << " out of --low-io";
  else
    help << (causes.empty() ? "raise the --tolerance" : "leave these in f32");
  if (std::isinf(score.excess) && bench.getLowType().isF16() &&
      !lowered.empty())
    help << ", or use --dtype bf16";
  else if (std::isfinite(score.excess) && !causes.empty())
    help << ", or raise the --tolerance";
}

static std::string quoteForShell(StringRef text) {
  if (llvm::all_of(text, [](char letter) {
        return llvm::isAlnum(letter) || StringRef("_-+=./:,@").contains(letter);
      }))
    return text.str();
  return "'" + llvm::join(llvm::split(text, '\''), "'\\''") + "'";
}

namespace {
struct Verifier {
  FailureOr<Score> evaluate(const Variant &variant, std::string label,
                            Interpreter::Observer ofReference = {});
  FailureOr<bool> isMendedBy(const Pins &more, const PolicyOptions &policy);
  FailureOr<Variant> widenAll();
  FailureOr<std::string> findDenial(const Culprit &culprit);
  FailureOr<std::string> findFix(const Culprit &culprit);
  void describeFault(const Culprit &culprit, InFlightDiagnostic &error);

  Workbench &bench;
  const Judge &judge;
  const Variant &model;
  const SampleSet &samples;
  const Pins &pins;
  Ranges ranges{bench};
  Job &job = bench.job;
};
} // namespace

/// Runs both forms on one sample after another, and so keeps no outputs.
FailureOr<Score> Verifier::evaluate(const Variant &variant, std::string label,
                                    Interpreter::Observer ofReference) {
  Progress progress(job, std::move(label), 2 * samples.size());
  Score score = judge.startScore();
  for (size_t index = 0; index < samples.size(); ++index) {
    FailureOr<Evidence> want =
        judge.runReference(samples, index, progress, ofReference);
    if (failed(want) ||
        failed(judge.assess(variant, samples, index, *want, progress, score)))
      return failure();
  }
  return score;
}

FailureOr<bool> Verifier::isMendedBy(const Pins &more,
                                     const PolicyOptions &policy) {
  FailureOr<Variant> variant = bench.convert(more, policy);
  if (failed(variant))
    return failure();
  FailureOr<Score> score = evaluate(*variant, "trying a fix");
  if (failed(score))
    return failure();
  return score->passes();
}

/// The search's last resort.
FailureOr<Variant> Verifier::widenAll() {
  // Pinning some ops may make others low.
  for (Pins all = pins;;) {
    FailureOr<Variant> variant = bench.convert(all, job.policy);
    if (failed(variant))
      return failure();
    size_t before = all.size();
    for (auto [id, op] : bench.getReference().ops)
      if (variant->getLowType(op) && !variant->isPinned(op))
        all[id] = "widened on trial";
    if (all.size() == before)
      return variant;
  }
}

/// The --deny flags that make the model pass, or empty. It tries the culprit
/// with whatever is unfit, and then with what rounds its operands too.
FailureOr<std::string> Verifier::findDenial(const Culprit &culprit) {
  llvm::SetVector<Operation *> ops;
  ops.insert(culprit.op);
  func::FuncOp function = bench.getReference().function;
  function.walk([&](Operation *op) {
    if (Type low = model.getLowType(op);
        low && !ranges.findUnfit(op, low).empty())
      ops.insert(op);
  });
  size_t tried = 0;
  for (int round = 0; round < 2; ++round) {
    PolicyOptions policy = job.policy;
    SmallVector<std::string> flags;
    for (Operation *op : ops) {
      if (!model.getLowType(op))
        continue;
      std::string name =
          (getNodeName(op).empty() ? getOpType(op) : getNodeName(op)).str();
      policy.deny.push_back(name);
      flags.push_back((name.starts_with('-') ? "--deny=" : "--deny ") +
                      quoteForShell(name));
    }
    if (flags.size() > kMostDenied || findFault(policy))
      break;
    if (std::exchange(tried, flags.size()) != flags.size()) {
      FailureOr<bool> mended = isMendedBy(pins, policy);
      if (failed(mended))
        return failure();
      if (*mended)
        return llvm::join(flags, " ");
    }
    for (Value operand : culprit.op->getOperands())
      ops.insert_range(findSuppliers(bench, operand));
  }
  return std::string();
}

/// The flags to add. All but the last resort, the search, have been tried.
FailureOr<std::string> Verifier::findFix(const Culprit &culprit) {
  FailureOr<std::string> denial = findDenial(culprit);
  if (failed(denial) || !denial->empty())
    return denial;
  SmallVector<std::string> flags;
  for (const std::string &source : job.options.verify)
    if (!llvm::is_contained(job.options.calibrate, source))
      flags.push_back("--calibrate " + quoteForShell(source));
  if (!job.options.tolerances.empty())
    return llvm::join(flags, " ");

  Pins more = pins;
  if (failed(ranges.pinUnfit(more)))
    return failure();
  FailureOr<bool> mended =
      more.size() > pins.size() ? isMendedBy(more, job.policy) : false;
  if (failed(mended))
    return failure();
  if (!*mended)
    flags.push_back("--tolerance 1e-2");
  return llvm::join(flags, " ");
}

void Verifier::describeFault(const Culprit &culprit,
                             InFlightDiagnostic &error) {
  Operation *op = culprit.op;
  Verdict::Fault &fault = job.findings.verdict->fault.emplace(Verdict::Fault{
      getNodeName(op).str(), getOpType(op).str(), culprit.kind.str()});
  Diagnostic &what = error.attachNote(op->getLoc());
  if (culprit.atOutput)
    what << "the result of " << describe(op)
         << " becomes inf in the output's type";
  else if (culprit.kind != "error")
    what << describe(op) << " is the first op to give "
         << (culprit.kind == "inf" ? "an inf" : "a NaN");
  else if (std::isinf(culprit.errorOut))
    what << describe(op) << " is the first op to give another shape";
  else
    what << llvm::formatv("the error jumps at {0}, from about {1:e1} to {2:e1}",
                          describe(op), culprit.errorIn, culprit.errorOut)
                .str();

  Extent results;
  for (Value result : op->getResults())
    if (std::optional<Interval> range = ranges.find(result))
      results.include({*range});
  SmallVector<std::string> spans;
  for (Value operand : op->getOperands())
    if (std::optional<Interval> range = ranges.find(operand)) {
      fault.operandRanges.push_back(*range);
      spans.push_back(printRange(*range));
    }
  if (!results.isEmpty()) {
    fault.resultRange = results.finite;
    spans.push_back("and its result " + printRange(results.finite));
  }
  if (!spans.empty())
    error.attachNote(op->getLoc())
        << "in f32 its operands span " << llvm::join(spans, ", ");
}

ExitStatus measure::verifyModel(Workbench &bench, const Judge &judge,
                                const Variant &model, const SampleSet &samples,
                                const Pins &pins) {
  Job &job = bench.job;
  Verifier verifier{bench, judge, model, samples, pins};
  FailureOr<Score> score = verifier.evaluate(
      model, "verifying", std::bind_front(&Ranges::observe, &verifier.ranges));
  if (failed(score))
    return ExitStatus::BadInput;
  verifier.ranges.publish(model);
  if (job.options.verify != job.options.calibrate) {
    verifier.ranges.warnOfNan();
    verifier.ranges.warnOfIdle(model, "--verify");
  }
  announceScore(job, samples, *score);
  if (score->passes())
    return ExitStatus::Done;

  FailureOr<Culprit> culprit =
      findCulprit(bench, judge, model, samples, *score);
  if (failed(culprit))
    return ExitStatus::BadInput;
  Operation *op = culprit->op;
  // Low inputs and outputs round whatever is widened, so no flag may be enough.
  func::FuncOp function = model.function;
  if (!job.options.repairOnly &&
      llvm::any_of(llvm::concat<const Type>(function.getArgumentTypes(),
                                            function.getResultTypes()),
                   [](Type type) { return isLow(getElementType(type)); })) {
    FailureOr<Variant> widest = verifier.widenAll();
    if (failed(widest))
      return ExitStatus::BadInput;
    FailureOr<Score> best = verifier.evaluate(*widest, "trying all in f32");
    if (failed(best))
      return ExitStatus::BadInput;
    if (!best->passes()) {
      InFlightDiagnostic error = reportMiss(job, samples, *score);
      if (op)
        verifier.describeFault(*culprit, error);
      if (best->worstOutput != score->worstOutput)
        error.attachNote() << "the output '"
                           << best->outputs[best->worstOutput].name
                           << "' misses too, and these notes are about it";
      explainFloor(bench, *widest, *best, error);
      return ExitStatus::Missed;
    }
  }

  std::string fix, help;
  if (!op || culprit->atOutput) {
    help = "keep the model's inputs and outputs in f32, or use --dtype bf16";
  } else if (job.options.repairOnly) {
    help =
        "convert without --repair-only, which widens no op that is well typed";
  } else if (model.isPinned(op) && model.getLowType(op)) {
    help = "it is pinned to a low type; remove the pin";
  } else {
    FailureOr<std::string> found = verifier.findFix(*culprit);
    if (failed(found))
      return ExitStatus::BadInput;
    fix = *found;
    help = fix.empty() ? "raise the --tolerance" : "add " + fix;
  }

  InFlightDiagnostic error = reportMiss(job, samples, *score);
  if (op) {
    verifier.describeFault(*culprit, error);
    job.findings.verdict->fault->fix = fix;
  }
  error.attachNote() << "help: " << help;
  if (StringRef(fix).starts_with("--deny"))
    error.attachNote() << "help: or let --calibrate, with --tolerance, choose "
                          "the ops to keep in f32";
  return ExitStatus::Missed;
}
