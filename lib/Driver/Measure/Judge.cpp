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
    for (const Selection &selection : selections) {
      if (!llvm::is_contained(upstream, selection.op))
        continue;
      if (selection.after.empty() || output.first.empty())
        output.first.push_back(&selection);
      output.selections.push_back(&selection);
    }
    blank.outputs.push_back({name, 0, tolerance});
  }
  blank.overlaps.resize(outputs.size());
}

Score Judge::startScore() const { return blank; }

FailureOr<Evidence> Judge::gather(const Variant &variant,
                                  const SampleSet &samples, size_t index,
                                  Progress &progress,
                                  Interpreter::Observer observer) const {
  Evidence evidence;
  auto record = [&](Operation *op, ArrayRef<TensorRef> operands,
                    ArrayRef<TensorRef> results) {
    if (observer)
      observer(op, operands, results);
    std::optional<OpId> id = getOpId(op);
    if (!id)
      return;
    for (unsigned operand : entries.lookup(*id))
      evidence.entries[{*id, operand}].push_back(operands[operand]);
    if (selectors.contains(*id))
      evidence.choices[*id].push_back(results.back());
  };
  auto results = bench.run(variant, samples, index, progress, record);
  if (failed(results))
    return failure();
  for (auto [result, output] : llvm::zip(*results, blank.outputs))
    if (!result)
      return bench.job.error() << "cannot judge the output '" << output.name
                               << "', which is not a tensor";
  evidence.outputs = std::move(*results);
  return evidence;
}

template <typename Map>
static ArrayRef<TensorRef> findTensors(const Map &map,
                                       const typename Map::key_type &key) {
  auto found = map.find(key);
  return found == map.end() ? ArrayRef<TensorRef>() : ArrayRef(found->second);
}

/// How many times an op ran before its choices first differed, or nothing if
/// they never did.
static std::optional<size_t> findParting(Operation *op, const Evidence &got,
                                         const Evidence &want) {
  ArrayRef<TensorRef> a = findTensors(got.choices, *getOpId(op));
  ArrayRef<TensorRef> b = findTensors(want.choices, *getOpId(op));
  for (size_t i = 0; i < std::max(a.size(), b.size()); ++i)
    if (i >= std::min(a.size(), b.size()) || !a[i] || !b[i] ||
        a[i]->dims != b[i]->dims || a[i]->data != b[i]->data)
      return i;
  return std::nullopt;
}

/// Whether `got` has a kind of value that `want` has nowhere.
static bool hasNewInfOrNan(const rt::Tensor &got, const rt::Tensor &want) {
  Extent a = findExtent(got), b = findExtent(want);
  return (a.nans && !b.nans) || (a.infinities && !b.infinities);
}

void Judge::compare(const Evidence &got, const Evidence &want, size_t sample,
                    Score &score) const {
  for (auto [index, output, result, overlap] :
       llvm::enumerate(outputs, score.outputs, score.overlaps)) {
    auto count = [&](Value value, double error, const Selection *at) {
      if (at && (result.judgedAt.empty() || error > result.error))
        result.judgedAt = getNodeName(at->op).empty()
                              ? getOpType(at->op).str()
                              : getNodeName(at->op).str();
      result.error = std::max(result.error, error);
      if (error > result.tolerance) {
        double least = std::max(result.tolerance, kLeastTolerance);
        double &missed = score.missed.try_emplace(value, least).first->second;
        missed = std::min(missed, least);
      }
      double excess = error / std::max(result.tolerance, kLeastTolerance);
      if (excess > score.excess)
        std::tie(score.excess, score.worstSample, score.worstOutput,
                 score.worstValue) = std::tuple(excess, sample, index, value);
    };

    for (const Selection *selection : output.first) {
      // In a loop, the floats no longer correspond after the choices part.
      std::optional<size_t> parting = findParting(selection->op, got, want);
      size_t times = parting ? *parting + 1 : SIZE_MAX;
      count(output.value, 0, selection);
      for (OpOperand *use : selection->entries) {
        std::pair key(*getOpId(use->getOwner()), use->getOperandNumber());
        for (auto [a, b] :
             llvm::zip(findTensors(got.entries, key).take_front(times),
                       findTensors(want.entries, key)))
          if (a && b)
            count(use->get(), findDistance(*a, *b).getRelative(), selection);
      }
      OpId id = *getOpId(selection->op);
      for (auto [a, b] : llvm::zip(findTensors(got.choices, id),
                                   findTensors(want.choices, id))) {
        Overlap more = a && b ? findOverlap(selection->op, *a, *b) : Overlap();
        overlap = {overlap.shared + more.shared, overlap.total + more.total};
      }
      result.agreement = overlap.total ? overlap.shared / overlap.total : 1;
    }

    // Where the choices are the same, floats after them can be judged too.
    const rt::Tensor &a = *got.outputs[index], &b = *want.outputs[index];
    bool corresponds = llvm::none_of(output.selections, [&](auto *selection) {
      return findParting(selection->op, got, want).has_value();
    });
    if (output.selections.empty() || (corresponds && rt::isFloat(b.type)))
      count(output.value, findDistance(a, b).getRelative(), nullptr);
    else if (hasNewInfOrNan(a, b))
      count(output.value, Interval::kInfinity, nullptr);
  }
}
