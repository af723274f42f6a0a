#include "Measure/Search.h"

#include "Measure/Widening.h"

using namespace mlir;
using namespace amp;
using namespace amp::measure;

static constexpr int64_t kMostRuns = 18;
/// The runs that widening leaves for giving back.
static constexpr int64_t kReservedRuns = 3;
/// Another runtime sums in another order, which moves the error by a few
/// percent, so the search stays within this share of the tolerance.
static constexpr double kMargin = 0.9;
/// The squared error to aim at, as a share of the most that is accepted.
static constexpr double kAim = 0.9;
/// A share of the whole cost that is not worth another run.
static constexpr double kNegligibleCost = 0.005;
/// The factor by which an estimate of error may well be too large.
static constexpr double kDoubt = 4;

namespace {
struct Trial {
  Steps steps;
  Pins pins;
  Score score;
};

struct Searcher {
  /// The squared error, as a share of the most that is accepted.
  double getError(const Trial &trial) const {
    return std::pow(trial.score.excess / margin, 2);
  }
  bool accepts(const Trial &trial) const {
    return trial.score.passes() && getError(trial) <= 1;
  }
  FailureOr<Score> evaluate(const Variant &model);
  FailureOr<Trial> attempt(Steps steps);
  size_t findFewest(size_t from, double weight) const;
  LogicalResult widen();
  LogicalResult narrowDown();
  Steps chooseSpare(const Steps &needed, double mostCost, double scale) const;
  LogicalResult giveBack();

  Workbench &bench;
  const Judge &judge;
  const SampleSet &samples;
  ArrayRef<Evidence> expected;
  const Pins &given;
  int64_t &runs;

  DenseMap<Operation *, double> localErrors{};
  std::optional<Widening> widening;
  /// The widest trial that missed, and the cheapest that passed.
  Trial missed, best;
  double margin = kMargin;
};
} // namespace

FailureOr<Score> Searcher::evaluate(const Variant &model) {
  Progress progress(bench.job, llvm::formatv("searching, run {0}", ++runs),
                    samples.size());
  Score score = judge.startScore();
  for (auto [index, want] : llvm::enumerate(expected))
    if (failed(judge.assess(model, samples, index, want, progress, score)))
      return failure();
  return score;
}

FailureOr<Trial> Searcher::attempt(Steps steps) {
  Pins pins = given;
  auto pin = [&](Operation *op) {
    std::string &reason = pins[*getOpId(op)];
    reason = "widened to meet the tolerance";
    if (double error = localErrors.lookup(op))
      reason += llvm::formatv(": in {0} it alone has a relative error of "
                              "{1:e1} on the samples",
                              bench.getLowType(), error);
  };
  for (unsigned step : steps.set_bits())
    llvm::for_each(widening->getSteps()[step].ops, pin);

  while (true) {
    FailureOr<Variant> model = bench.convert(pins, bench.job.policy);
    if (failed(model))
      return failure();
    // The last resort takes in any op that pinning the others has made low.
    size_t before = pins.size();
    for (auto [id, op] : bench.getReference().ops)
      if (steps.all() && model->getLowType(op) && !model->isPinned(op))
        pin(op);
    if (pins.size() != before)
      continue;
    FailureOr<Score> score = evaluate(*model);
    if (failed(score))
      return failure();
    return Trial{std::move(steps), std::move(pins), std::move(*score)};
  }
}

/// The fewest steps, above `from`, that leave no more than `weight`.
size_t Searcher::findFewest(size_t from, double weight) const {
  auto counts = llvm::seq(from + 1, widening->getSteps().size());
  return *llvm::partition_point(counts, [&](size_t count) {
    return widening->predict(widening->getFirst(count)) > weight;
  });
}

/// Takes as many steps as the profile says are needed, once it is scaled to the
/// error that was last measured. Each miss lowers the aim.
LogicalResult Searcher::widen() {
  static constexpr double kCaution = 0.7, kBlindCut = 0.25;
  size_t all = widening->getSteps().size();
  for (double aim = kAim; !missed.steps.all(); aim *= kCaution) {
    double cut =
        std::isinf(getError(missed)) ? kBlindCut : 1 / getError(missed);
    size_t count =
        runs + 1 + kReservedRuns >= kMostRuns
            ? all
            : findFewest(missed.steps.count(),
                         widening->predict(missed.steps) * cut * aim);
    FailureOr<Trial> trial = attempt(widening->getFirst(count));
    if (failed(trial))
      return failure();
    best = *trial;
    // Low inputs or pins may leave no room for the margin.
    if (!accepts(best) && (missed.score.passes() || best.steps.all()))
      margin = 1;
    if (accepts(best))
      break;
    missed = std::move(*trial);
  }
  return success();
}

/// Interpolates between the two trials, along the profile's weights.
LogicalResult Searcher::narrowDown() {
  static constexpr double kCloseAim = 0.97, kLeastMove = 0.1;
  while (runs + 1 < kMostRuns &&
         best.steps.count() > missed.steps.count() + 1 &&
         widening->getCost(best.steps) - widening->getCost(missed.steps) >
             2 * kNegligibleCost &&
         getError(best) < kAim) {
    double way =
        (kCloseAim - getError(best)) / (getError(missed) - getError(best));
    double weight = std::lerp(widening->predict(best.steps),
                              widening->predict(missed.steps),
                              std::clamp(way, kLeastMove, 1 - kLeastMove));
    size_t count = findFewest(missed.steps.count(), weight);
    if (count >= best.steps.count())
      break;
    FailureOr<Trial> trial = attempt(widening->getFirst(count));
    if (failed(trial))
      return failure();
    (accepts(*trial) ? best : missed) = std::move(*trial);
  }
  return success();
}

/// The steps whose error should fit in what the best trial has to spare, or
/// else the dearest one that might.
Steps Searcher::chooseSpare(const Steps &needed, double mostCost,
                            double scale) const {
  ArrayRef<Step> steps = widening->getSteps();
  SmallVector<std::pair<double, unsigned>> candidates;
  for (unsigned step : best.steps.set_bits())
    if (!needed[step])
      candidates.emplace_back(scale * widening->predictLoss(best.steps, step),
                              step);
  llvm::stable_sort(candidates, [&](auto a, auto b) {
    return a.first / steps[a.second].cost < b.first / steps[b.second].cost;
  });

  Steps spare(steps.size());
  double room = kAim - getError(best), cost = 0;
  for (auto [loss, step] : candidates)
    if (loss <= room && cost + steps[step].cost <= mostCost) {
      spare.set(step);
      room -= loss;
      cost += steps[step].cost;
    }
  if (cost >= kNegligibleCost)
    return spare;
  spare.reset();
  cost = 2 * kNegligibleCost;
  for (auto [loss, step] : candidates)
    if (loss <= kDoubt * (1 - getError(best)) && steps[step].cost > cost) {
      spare.reset().set(step);
      cost = steps[step].cost;
    }
  return spare;
}

/// An early step may be needless once a later one is taken.
LogicalResult Searcher::giveBack() {
  static constexpr int kMostDoubts = 8;
  int doubts = 0;
  Steps needed(best.steps.size());
  if (best.steps.count() == missed.steps.count() + 1)
    needed.set(best.steps.find_last());
  double mostCost = 1;
  double scale =
      (getError(missed) - getError(best)) /
      (widening->predict(missed.steps) - widening->predict(best.steps));
  if (!std::isfinite(scale) || scale <= 0)
    scale = 1;
  while (runs < kMostRuns) {
    Steps spare = chooseSpare(needed, mostCost, scale), rest = best.steps;
    // One step that the profile underrates makes the scale far too large. So
    // while there is much room, trust it less and less.
    if (spare.none() && getError(best) < kAim / 2 && doubts++ < kMostDoubts) {
      scale /= kDoubt;
      continue;
    }
    if (spare.none())
      break;
    // What is left may be no more than a trial that has already missed.
    if (rest.reset(spare).test(missed.steps)) {
      FailureOr<Trial> trial = attempt(rest);
      if (failed(trial))
        return failure();
      if (accepts(*trial)) {
        best = std::move(*trial);
        continue;
      }
    }
    if (spare.count() == 1)
      needed |= spare;
    else
      mostCost = widening->getCost(spare) / 2;
  }
  return success();
}

FailureOr<Score> measure::searchPins(Workbench &bench, const Judge &judge,
                                     const SampleSet &samples,
                                     ArrayRef<Evidence> expected,
                                     const Variant &start, Pins &pins,
                                     int64_t &runs) {
  Searcher search{bench, judge, samples, expected, pins, runs};
  FailureOr<Score> score = search.evaluate(start);
  if (failed(score) || score->passes())
    return score;
  FailureOr<Profile> profile =
      measureProfile(bench, judge, start, samples, *score);
  if (failed(profile))
    return failure();
  runs += profile->runs;
  FailureOr<std::vector<TensorRef>> inputs = samples.read(score->worstSample);
  if (failed(inputs))
    return failure();
  search.localErrors = std::move(profile->localErrors);
  search.widening.emplace(bench, start, *inputs, std::move(profile->roundings));
  search.best = search.missed = {search.widening->getFirst(0), pins, *score};
  if (failed(search.widen()) ||
      (search.best.score.passes() &&
       (failed(search.narrowDown()) || failed(search.giveBack()))))
    return failure();
  pins = std::move(search.best.pins);
  return std::move(search.best.score);
}
