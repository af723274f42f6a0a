#include "Measure/Blame.h"

#include "Measure/Numbers.h"
#include "amp/Dialect/Ops.h"

using namespace mlir;
using namespace amp;
using namespace amp::measure;

/// In a long loop, only infs and NaNs are looked for after this many times.
static constexpr size_t kMostSketches = 256;
/// Error that one of this many next ops damps, such as that of a mean near
/// zero, is not to blame.
static constexpr size_t kLastingOps = 3;
/// An op that multiplies the error this much makes a jump.
static constexpr double kJump = 8;

namespace {
/// What one op did in the reference, and then in the converted model.
struct Track {
  std::vector<Sketch> sketches;
  Extent wanted;

  size_t times = 0;
  Extent got;
  double error = 0;
  /// When it first gave an inf or a NaN that the reference lacks, and which.
  size_t spoiltAt = SIZE_MAX;
  StringRef kind;
};

class Tracker {
public:
  void observeReference(Operation *op, ArrayRef<TensorRef>,
                        ArrayRef<TensorRef> results);
  void observeModel(Operation *op, ArrayRef<TensorRef>,
                    ArrayRef<TensorRef> results);
  Culprit blame(const Workbench &bench, const Score &score) const;

private:
  Track *follow(Operation *op, ArrayRef<TensorRef> results,
                function_ref<void(Track &, const rt::Tensor &)> visit);
  const Track &getTrack(Operation *op) const { return tracks.at(*getOpId(op)); }
  llvm::SetVector<Operation *> findProducers(ArrayRef<Value> values) const;
  llvm::SetVector<Operation *> findProducers(Operation *op) const {
    return findProducers(getSources(op->getResult(0)));
  }
  Operation *findFirstSpoilt(Operation *last) const;
  Operation *findWorst(ArrayRef<Operation *> ops) const;

  DenseMap<OpId, Track> tracks;
  size_t clock = 0;
};
} // namespace

/// Visits the tensors that an op gave. Null for an op that has no number.
Track *Tracker::follow(Operation *op, ArrayRef<TensorRef> results,
                       function_ref<void(Track &, const rt::Tensor &)> visit) {
  std::optional<OpId> id = getOpId(op);
  if (!id)
    return nullptr;
  Track &track = tracks[*id];
  for (const TensorRef &result : results)
    if (result)
      visit(track, *result);
  return &track;
}

void Tracker::observeReference(Operation *op, ArrayRef<TensorRef>,
                               ArrayRef<TensorRef> results) {
  follow(op, results, [](Track &track, const rt::Tensor &result) {
    track.wanted.include(findExtent(result));
    if (track.sketches.size() < kMostSketches)
      track.sketches.emplace_back(result);
  });
}

void Tracker::observeModel(Operation *op, ArrayRef<TensorRef>,
                           ArrayRef<TensorRef> results) {
  Track *seen = follow(op, results, [](Track &track, const rt::Tensor &result) {
    track.got.include(findExtent(result));
    if (size_t time = track.times++; time < track.sketches.size())
      track.error = std::max(
          track.error,
          Sketch(result).findDistanceFrom(track.sketches[time]).getRelative());
  });
  if (!seen)
    return;
  Track &track = *seen;
  bool hasNewInf = track.got.infinities > track.wanted.infinities;
  if (track.kind.empty() && (hasNewInf || track.got.nans > track.wanted.nans)) {
    track.spoiltAt = clock++;
    track.kind = hasNewInf ? "inf" : "nan";
    track.error = Interval::kInfinity;
  }
}

/// The ops that give `values` and were tracked, looking through any others.
llvm::SetVector<Operation *>
Tracker::findProducers(ArrayRef<Value> values) const {
  llvm::SetVector<Operation *> producers;
  llvm::SetVector<Value> reached(values.begin(), values.end());
  for (size_t i = 0; i < reached.size(); ++i) {
    Operation *op = reached[i].getDefiningOp();
    std::optional<OpId> id = op ? getOpId(op) : std::nullopt;
    if (id && tracks.contains(*id) && getTrack(op).times)
      producers.insert(op);
    else
      reached.insert_range(getSources(reached[i]));
  }
  return producers;
}

Operation *Tracker::findWorst(ArrayRef<Operation *> ops) const {
  const auto *worst = std::ranges::max_element(
      ops, {}, [&](Operation *op) { return getTrack(op).error; });
  return ops.empty() ? nullptr : *worst;
}

/// The earliest op from which infs or NaNs flow to `last`, which has some.
Operation *Tracker::findFirstSpoilt(Operation *last) const {
  llvm::SetVector<Operation *> spoilt;
  spoilt.insert(last);
  for (size_t i = 0; i < spoilt.size(); ++i)
    for (Operation *op : findProducers(spoilt[i]))
      if (!getTrack(op).kind.empty())
        spoilt.insert(op);
  return *std::ranges::min_element(
      spoilt, {}, [&](Operation *op) { return getTrack(op).spoiltAt; });
}

/// Follows the largest error back from the worst value. The culprit is the
/// first op on that path to be spoilt, or else the first to jump past the
/// tolerance, or else the one that multiplies the error most.
Culprit Tracker::blame(const Workbench &bench, const Score &score) const {
  auto low = cast<FloatType>(bench.getLowType());
  // An op that only rounds its result makes no jump.
  double floor = std::ldexp(1.0, -static_cast<int>(low.getFPMantissaWidth()));
  Operation *last = findWorst(findProducers(score.worstValue).getArrayRef());
  if (!last)
    return {};
  if (std::isinf(score.excess) && std::isfinite(getTrack(last).error))
    return {last, "inf", 0, 0, /*atOutput=*/true};

  Culprit culprit;
  double steepest = 0, tolerance = score.outputs[score.worstOutput].tolerance;
  SmallVector<double> errors;
  SmallPtrSet<Operation *, 16> visited;
  for (Operation *op = last; op && visited.insert(op).second;) {
    Operation *before = findWorst(findProducers(op).getArrayRef());
    const Track &track = getTrack(op);
    double errorIn = before ? getTrack(before).error : 0;
    if (!track.kind.empty()) {
      Operation *first = findFirstSpoilt(op);
      return {first, getTrack(first).kind, 0, track.error};
    }
    errors.push_back(track.error);
    double lasting = std::min(
        errors.front(),
        *llvm::min_element(ArrayRef(errors).take_back(1 + kLastingOps)));
    double jump = lasting / std::max(errorIn, floor);
    bool breaks = jump >= kJump && lasting > tolerance;
    // An op that picks values may expose their error, but adds none to it.
    if (bench.isExact(op) && errorIn > 0 && std::isfinite(track.error)) {
      if (!culprit.op)
        culprit = {op, "error", errorIn, track.error};
    } else if (breaks || jump >= steepest) {
      steepest = breaks ? Interval::kInfinity : jump;
      culprit = {op, "error", errorIn, track.error};
    }
    op = before;
  }
  return culprit;
}

FailureOr<Culprit> measure::findCulprit(Workbench &bench, const Judge &judge,
                                        const Variant &model,
                                        const SampleSet &samples,
                                        const Score &score) {
  Tracker tracker;
  if (failed(judge.rerun(model, samples, score, "finding the fault",
                         std::bind_front(&Tracker::observeReference, &tracker),
                         std::bind_front(&Tracker::observeModel, &tracker))))
    return failure();
  return tracker.blame(bench, score);
}
