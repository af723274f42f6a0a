#include "Measure/Judge.h"

#include "Measure/Numbers.h"
#include "amp/Analysis/NameMatching.h"
#include "amp/Dialect/Names.h"

using namespace mlir;
using namespace amp;
using namespace amp::measure;

static constexpr double kDefaultTolerance = 1e-2;
/// Stands for a tolerance of 0 as a divisor.
static constexpr double kLeastTolerance = 1e-12;

/// An exact name wins over a glob, and a later glob over an earlier one.
static std::vector<double> findTolerances(Job &job,
                                          ArrayRef<std::string> names) {
  std::vector<double> tolerances(names.size(), kDefaultTolerance);
  std::vector<int> closest(names.size());
  for (const auto &[pattern, tolerance] : job.options.tolerances) {
    SmallVector<unsigned> matched =
        pattern.empty() ? llvm::to_vector(llvm::seq<unsigned>(names.size()))
                        : matchNames(pattern, names);
    if (matched.empty() && !pattern.empty()) {
      InFlightDiagnostic warning =
          emitWarning(locateFile(job.context, job.options.path))
          << "--tolerance '" << pattern << "' matches no output";
      suggestNearestNames(warning, pattern, names);
    }
    for (unsigned i : matched) {
      int closeness = pattern.empty() ? 0 : pattern == names[i] ? 2 : 1;
      if (closeness < closest[i])
        continue;
      closest[i] = closeness;
      tolerances[i] = tolerance;
    }
  }
  return tolerances;
}

Judge::Judge(Workbench &bench) : bench(bench) {
  func::FuncOp function = bench.getReference().function;
  selections = findSelections(function);
  for (const Selection &selection : selections) {
    selectors.insert(*getOpId(selection.op));
    blank.selections.push_back({selection.op});
    for (OpOperand *use : selection.entries)
      entries[*getOpId(use->getOwner())].insert(use->getOperandNumber());
  }

  auto names =
      llvm::map_to_vector(llvm::seq(function.getNumResults()), [&](unsigned i) {
        return getOutputName(function, i);
      });
  for (auto [value, name, tolerance] :
       llvm::zip(function.front().getTerminator()->getOperands(), names,
                 findTolerances(bench.job, names))) {
    Output &output = outputs.emplace_back(Output{value});
    SmallVector<Operation *, 1> upstream;
    if (!selections.empty())
      upstream = findSelectors(value);
    for (auto [index, selection] : llvm::enumerate(selections))
      if (llvm::is_contained(upstream, selection.op))
        output.selections.push_back(index);
    blank.outputs.push_back({name, 0, tolerance});
  }
}

bool Judge::isReplayed(Value value) const {
  Operation *op = value.getDefiningOp();
  std::optional<OpId> id = op ? getOpId(op) : std::nullopt;
  return id && selectors.contains(*id) && value == op->getResults().back();
}

bool Judge::isEntry(OpOperand &use) const {
  std::optional<OpId> id = getOpId(use.getOwner());
  return id && entries.lookup(*id).contains(use.getOperandNumber());
}

template <typename Key, typename Item>
static ArrayRef<Item> findTimes(const std::map<Key, std::vector<Item>> &map,
                                const Key &key) {
  auto found = map.find(key);
  return found == map.end() ? ArrayRef<Item>() : ArrayRef(found->second);
}

FailureOr<Evidence> Judge::gather(const Variant &variant,
                                  const SampleSet &samples, size_t index,
                                  Progress &progress, const Evidence *script,
                                  Interpreter::Observer observer) const {
  Evidence evidence;
  evidence.isReplay = script != nullptr;
  auto choose = [&](Operation *op, ArrayRef<TensorRef> operands,
                    MutableArrayRef<TensorRef> results) {
    std::optional<OpId> id = getOpId(op);
    if (!id || !selectors.contains(*id) || !results.back())
      return;
    size_t time = evidence.choices[*id].size();
    Choice &own = evidence.choices[*id].emplace_back();
    own.indices = results.back();
    for (const TensorRef &operand : operands)
      own.among.push_back(operand ? operand->dims : rt::Dims());
    if (!script)
      return;
    // Indices into a tensor of another shape would mean nothing.
    if (ArrayRef<Choice> given = findTimes(script->choices, *id);
        time < given.size() && given[time].among == own.among)
      imposeChoice(op, given[time].indices, operands, results);
  };
  auto record = [&](Operation *op, ArrayRef<TensorRef> operands,
                    ArrayRef<TensorRef> results) {
    if (observer)
      observer(op, operands, results);
    if (std::optional<OpId> id = getOpId(op))
      for (unsigned operand : entries.lookup(*id))
        evidence.entries[{*id, operand}].push_back(operands[operand]);
  };
  auto results = bench.run(variant, samples, index, progress, record, choose);
  if (failed(results))
    return failure();
  for (auto [result, output] : llvm::zip(*results, blank.outputs))
    if (!result)
      return bench.job.error() << "cannot judge the output '" << output.name
                               << "', which is not a tensor";
  evidence.outputs = std::move(*results);
  return evidence;
}

FailureOr<Evidence> Judge::runReference(const SampleSet &samples, size_t index,
                                        Progress &progress,
                                        Interpreter::Observer observer) const {
  return gather(bench.getReference(), samples, index, progress, nullptr,
                observer);
}

LogicalResult Judge::assess(const Variant &model, const SampleSet &samples,
                            size_t index, const Evidence &want,
                            Progress &progress, Score &score) const {
  FailureOr<Evidence> got = failure();
  if (!selections.empty()) {
    // A model that also counts NonZero's mask by other means gets two sizes
    // that disagree. That is the replay's fault, so it then runs on its own.
    ScopedDiagnosticHandler quiet(&bench.job.context, [](Diagnostic &) {});
    got = gather(model, samples, index, progress, &want);
    if (failed(got))
      score.unreplayed.insert(index);
  }
  if (failed(got))
    got = gather(model, samples, index, progress, nullptr);
  if (failed(got))
    return failure();
  compare(*got, want, index, score);
  return success();
}

LogicalResult Judge::rerun(const Variant &model, const SampleSet &samples,
                           const Score &score, std::string label,
                           Interpreter::Observer ofReference,
                           Interpreter::Observer ofModel) const {
  Progress progress(bench.job, std::move(label), 2);
  size_t index = score.worstSample;
  FailureOr<Evidence> want =
      runReference(samples, index, progress, ofReference);
  if (failed(want))
    return failure();
  return gather(model, samples, index, progress,
                score.unreplayed.contains(index) ? nullptr : &*want, ofModel);
}

/// Whether `got` has a kind of value that `want` has nowhere.
static bool hasNewInfOrNan(const rt::Tensor &got, const rt::Tensor &want) {
  Extent a = findExtent(got), b = findExtent(want);
  return (a.nans && !b.nans) || (a.infinities && !b.infinities);
}

void Judge::compare(const Evidence &got, const Evidence &want, size_t sample,
                    Score &score) const {
  std::vector<SmallVector<std::pair<Value, double>, 2>> errors(
      selections.size());
  for (auto [selection, found, tally] :
       llvm::zip(selections, errors, score.selections)) {
    // Without a replay, only what comes before any choice compares.
    if (!got.isReplay && !selection.after.empty())
      continue;
    size_t times = got.isReplay ? SIZE_MAX : 1;
    for (OpOperand *use : selection.entries) {
      std::pair key(*getOpId(use->getOwner()), use->getOperandNumber());
      double error = 0;
      for (auto [a, b] :
           llvm::zip(findTimes(got.entries, key).take_front(times),
                     findTimes(want.entries, key)))
        if (a && b)
          error = std::max(error, findDistance(*a, *b).getRelative());
      found.emplace_back(use->get(), error);
      tally.error = std::max(tally.error, error);
    }
    OpId id = *getOpId(selection.op);
    for (auto [a, b] :
         llvm::zip(findTimes(got.choices, id), findTimes(want.choices, id))) {
      Overlap more = findOverlap(selection.op, *a.indices, *b.indices);
      tally.overlap.shared += more.shared;
      tally.overlap.total += more.total;
    }
  }

  for (auto [index, output, result] : llvm::enumerate(outputs, score.outputs)) {
    auto count = [&](Value value, double error) {
      result.error = std::max(result.error, error);
      double least = std::max(result.tolerance, kLeastTolerance);
      if (error > result.tolerance) {
        double &missed = score.missed.try_emplace(value, least).first->second;
        missed = std::min(missed, least);
      }
      if (double excess = error / least; excess > score.excess)
        std::tie(score.excess, score.worstSample, score.worstOutput,
                 score.worstValue) = std::tuple(excess, sample, index, value);
    };
    for (size_t selection : output.selections)
      for (auto [value, error] : errors[selection])
        count(value, error);
    const rt::Tensor &a = *got.outputs[index], &b = *want.outputs[index];
    if (output.selections.empty() || got.isReplay)
      count(output.value, findDistance(a, b).getRelative());
    else if (hasNewInfOrNan(a, b))
      count(output.value, Interval::kInfinity);
    if (output.selections.empty())
      continue;

    size_t worst =
        *std::ranges::max_element(output.selections, {}, [&](size_t i) {
          return score.selections[i].error;
        });
    Operation *op = selections[worst].op;
    result.judgedAt =
        (getNodeName(op).empty() ? getOpType(op) : getNodeName(op)).str();
    result.agreement = score.selections[worst].overlap.getShare();
  }
}
