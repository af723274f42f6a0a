#include "Measure/Profile.h"

#include "Measure/Numbers.h"
#include "amp/Analysis/TypeGraph.h"
#include "amp/Codegen/SpanKernel.h"
#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Ops.h"

using namespace mlir;
using namespace amp;
using namespace amp::measure;

/// Rounding alone may not trip a comparison or a Floor that the sum of all
/// errors does, so every rounding on the way to an output counts a little.
static constexpr double kLeastGain = 1e-3;

/// The values that an op which rounds nothing passes on as `value`.
static SmallVector<Value> getMoved(Operation *op, Value value) {
  SmallVector<Value> moved;
  if (auto cast = dyn_cast<CastOp>(op))
    moved.push_back(cast.getInput());
  else if (auto known = dyn_cast<PrecisionOpInterface>(op))
    for (TypeGroup &group : known.getTypeGroups())
      if (llvm::is_contained(group.definitions, value))
        for (OpOperand *use : group.uses)
          moved.push_back(use->get());
  llvm::erase_if(moved, [](Value v) { return !toFloatSet(getElementType(v)); });
  return moved;
}

static Operation *getDefiner(Value value) {
  return isa<OpResult>(value) ? value.getDefiningOp()
                              : value.getParentBlock()->getParentOp();
}

llvm::SetVector<Operation *> measure::findSuppliers(const Workbench &bench,
                                                    Value value) {
  llvm::SetVector<Operation *> suppliers;
  llvm::SetVector<Value> values;
  values.insert(value);
  for (size_t i = 0; i < values.size(); ++i) {
    Operation *op = getDefiner(values[i]);
    if (!isComputation(op) && !isa<CastOp>(op))
      continue;
    suppliers.insert(op);
    if (bench.isExact(op))
      values.insert_range(getMoved(op, values[i]));
  }
  return suppliers;
}

namespace {
/// The squared error, in squared tolerances, that an error the size of a
/// value's rounding noise adds to the outputs.
struct Weight {
  /// If it is such noise, which later sums average out.
  double fresh = 0;
  /// If it is like the error that the value carries. So is that of a rounded
  /// constant, which repeats at every position.
  double carried = 0;
};

class Profiler {
public:
  Profiler(Workbench &bench, const Judge &judge, const Variant &model,
           const Score &score);

  void observe(Operation *op, ArrayRef<TensorRef> operands,
               ArrayRef<TensorRef> results);
  /// An observer for a later run of the converted model.
  void compare(Operation *op, ArrayRef<TensorRef>, ArrayRef<TensorRef> results);
  Profile finish();

private:
  struct Facts {
    /// What rounding does to the value, summed over the times it is given.
    Distance noise;
    /// The same by findBulkError, in which gains are measured.
    double bulkNoise = 0;
    Weight weight;
    /// The weight of a relative error of 1 that reaches an output unchanged.
    double reach = 0;
    /// The squared error that it has in the converted model, over its noise.
    double carried = 0;
  };
  /// What rounding some of an op's operands does to each of its results: the
  /// squared distance for f32, the same made relative for f64, and for others
  /// the share that change.
  struct Effect {
    SmallVector<unsigned, 1> operands;
    SmallVector<double, 1> moved;
    /// The same by findBulkError.
    SmallVector<double, 1> bulkMoved;
  };

  bool isMove(Operation *op) const;
  SmallVector<Effect, 3> planEffects(Operation *op) const;
  void measure(Operation *op, Effect &effect, ArrayRef<TensorRef> operands,
               ArrayRef<TensorRef> results);
  double findCarried(ArrayRef<Value> values) const;
  double findCorrection(Value result, double expected) const;
  void share(ArrayRef<Value> values, Weight weight, double reach,
             Operation *reader, double correction = 1);
  void addRounding(Value value, Operation *reader, double weight);
  void visit(Block &block);
  void weigh(Operation *op);

  Workbench &bench;
  const Judge &judge;
  const Variant &model;
  const Score &score;
  rt::DType low;
  llvm::SetVector<Value> upstream;
  DenseMap<Value, Facts> facts;
  DenseMap<Value, Sketch> sketches;
  DenseMap<Operation *, SmallVector<Effect, 3>> effects;
  Profile profile;
};
} // namespace

Profiler::Profiler(Workbench &bench, const Judge &judge, const Variant &model,
                   const Score &score)
    : bench(bench), judge(judge), model(model), score(score),
      low(codegen::toDType(bench.getLowType())),
      upstream(
          findUpstream(llvm::to_vector(llvm::make_first_range(score.missed)))) {
  profile.runs = 2;
}

bool Profiler::isMove(Operation *op) const {
  return op->getNumRegions() ||
         (bench.isExact(op) && llvm::all_of(op->getResults(), [](Value result) {
            return toFloatSet(getElementType(result));
          }));
}

/// The first varying operand, the other varying ones, and the constants.
SmallVector<Profiler::Effect, 3> Profiler::planEffects(Operation *op) const {
  SmallVector<Effect, 3> planned(3);
  auto known = dyn_cast<PrecisionOpInterface>(op);
  // A rounded step would make a Range of any length.
  if (!known || isa<RangeOp>(op))
    return {};
  for (TypeGroup &group : known.getTypeGroups())
    for (OpOperand *use : group.uses) {
      if (!getElementType(use->get()).isF32() ||
          !(group.painted || isa<CastOp>(op)))
        continue;
      bool isConstant = getConstant(skipCasts(use->get())) != nullptr;
      if (!isConstant || model.getLowType(op))
        planned[isConstant ? 2 : !planned[0].operands.empty()]
            .operands.push_back(use->getOperandNumber());
    }
  llvm::erase_if(planned, [](Effect &plan) { return plan.operands.empty(); });
  return planned;
}

void Profiler::measure(Operation *op, Effect &effect,
                       ArrayRef<TensorRef> operands,
                       ArrayRef<TensorRef> results) {
  effect.moved.resize(results.size());
  effect.bulkMoved.resize(results.size());
  SmallVector<TensorRef> changed(operands);
  bool rounds = false;
  for (unsigned index : effect.operands) {
    if (!operands[index])
      continue;
    Rounded rounded = roundDigits(*operands[index], low);
    rounds |= rounded.moved.error > 0;
    changed[index] = std::make_shared<rt::Tensor>(std::move(rounded.tensor));
  }
  if (!rounds)
    return;
  // An op that refuses its rounded operands is as wrong as one can be.
  ScopedDiagnosticHandler quiet(op->getContext(), [](Diagnostic &) {});
  auto again = bench.getInterpreter().evaluate(op, changed);
  for (auto [index, want, moved] : llvm::enumerate(results, effect.moved)) {
    if (!want)
      continue;
    TensorRef got = succeeded(again) ? (*again)[index] : nullptr;
    if (want->type != rt::DType::F32) {
      moved +=
          !got ? 1
          : rt::isFloat(want->type)
              ? std::pow(std::min(findDistance(*got, *want).getRelative(), 1.0),
                         2)
              : findMismatch(*got, *want);
      continue;
    }
    double error = got ? findDistance(*got, *want).error : Interval::kInfinity;
    bool isLost = std::isinf(error);
    if (isLost)
      error = findDistance(*want, *want).norm;
    moved += error;
    effect.bulkMoved[index] += isLost ? error : findBulkError(*got, *want);
  }
}

void Profiler::observe(Operation *op, ArrayRef<TensorRef> operands,
                       ArrayRef<TensorRef> results) {
  auto add = [&](Value value, const TensorRef &tensor) {
    if (!tensor || tensor->type != rt::DType::F32)
      return;
    auto [rounded, more] = roundDigits(*tensor, low);
    sketches.insert_or_assign(value, Sketch(*tensor));
    facts[value].bulkNoise += findBulkError(rounded, *tensor);
    Distance &noise = facts[value].noise;
    noise = {noise.error + more.error, noise.norm + more.norm};
  };
  if (isa<ShapeOp, SizeOp>(op) ||
      llvm::none_of(op->getResults(),
                    [&](Value value) { return upstream.contains(value); }))
    return;
  for (auto [value, tensor] : llvm::zip(op->getResults(), results))
    add(value, tensor);
  if (isMove(op)) {
    for (auto [value, tensor] : llvm::zip(op->getOperands(), operands))
      if (!facts.contains(value))
        add(value, tensor);
    return;
  }
  if (!effects.contains(op))
    effects[op] = planEffects(op);
  for (Effect &effect : effects[op])
    measure(op, effect, operands, results);
  profile.runs = std::max(profile.runs, 2 + std::ssize(effects[op]));
}

void Profiler::compare(Operation *op, ArrayRef<TensorRef>,
                       ArrayRef<TensorRef> results) {
  std::optional<OpId> id = getOpId(op);
  if (!id)
    return;
  for (auto [value, tensor] :
       llvm::zip(bench.getReference().ops.at(*id)->getResults(), results)) {
    auto want = sketches.find(value);
    if (!tensor || want == sketches.end())
      continue;
    Facts &known = facts[value];
    double carried =
        std::pow(Sketch(*tensor).findDistanceFrom(want->second).getRelative() /
                     known.noise.getRelative(),
                 2);
    known.carried = std::isfinite(carried) ? carried : 0;
  }
}

/// The mean error of some values, weighed by their noise.
double Profiler::findCarried(ArrayRef<Value> values) const {
  double error = 0, noise = 0;
  for (Value value : values) {
    double own = facts.lookup(value).noise.error;
    error += own * facts.lookup(skipCasts(value)).carried;
    noise += own;
  }
  return noise ? error / noise : 0;
}

/// Error that has passed through layers is magnified more than fresh rounding
/// is, and a small bias in each gain would compound with depth. So the gains
/// are scaled to give the error that the result really has.
double Profiler::findCorrection(Value result, double expected) const {
  return (findCarried(result) + 1) / (expected + 1);
}

void Profiler::addRounding(Value value, Operation *reader, double weight) {
  llvm::SetVector<Operation *> ops = findSuppliers(bench, value);
  if (reader)
    ops.insert(reader);
  ops.remove_if([&](Operation *op) { return !model.getLowType(op); });
  // What the user has pinned low will round whatever is done.
  if (!ops.empty() &&
      llvm::none_of(ops, [&](Operation *op) { return model.isPinned(op); }))
    profile.roundings.push_back({{ops.begin(), ops.end()}, weight});
}

/// Divides a weight among values by their noise.
void Profiler::share(ArrayRef<Value> values, Weight weight, double reach,
                     Operation *reader, double correction) {
  double total = 0;
  for (Value value : values)
    total += facts[value].noise.error;
  for (Value value : values) {
    Facts &known = facts[value];
    double part = total ? known.noise.error / total
                        : 1.0 / static_cast<double>(values.size());
    known.weight.fresh += part * weight.fresh;
    known.weight.carried += part * weight.carried * correction;
    known.reach = std::max(known.reach, reach);
    double relative = known.noise.getRelative();
    // An activation's noise is fresh at first, and carried after an op or two.
    double own = getConstant(skipCasts(value))
                     ? weight.carried
                     : std::sqrt(weight.fresh * weight.carried);
    if (reader)
      addRounding(value, reader,
                  part * own + kLeastGain * reach * relative * relative);
  }
}

void Profiler::weigh(Operation *op) {
  // The model is given the reference's choices, so no error passes through one.
  if (Value last = op->getResults().back(); judge.isReplayed(last))
    facts[last].reach = 0;
  double reach = 0, local = 0;
  for (Value result : op->getResults()) {
    reach = std::max(reach, facts[result].reach);
    local += std::pow(facts[result].noise.getRelative(), 2);
  }
  share(llvm::to_vector(op->getOperands()), {}, reach, nullptr);
  auto getOperands = [&](const Effect &effect) {
    return llvm::map_to_vector(effect.operands,
                               [&](unsigned i) { return op->getOperand(i); });
  };
  double correction = 1;
  if (double noise = facts[op->getResult(0)].bulkNoise) {
    double own = model.getLowType(op) ? 1 : 0, expected = own;
    for (const Effect &effect : effects.at(op))
      expected += effect.bulkMoved[0] / noise *
                  std::max(findCarried(getOperands(effect)), own);
    correction = findCorrection(op->getResult(0), expected);
  }
  for (const Effect &effect : effects.at(op)) {
    Weight weight;
    for (auto [result, moved, bulk] :
         llvm::zip(op->getResults(), effect.moved, effect.bulkMoved)) {
      Facts known = facts[result];
      double relative = known.noise.norm ? moved / known.noise.norm : moved;
      local += relative;
      auto pass = [&](double from) {
        return known.bulkNoise ? from * bulk / known.bulkNoise
                               : known.reach * relative;
      };
      weight.fresh += pass(known.weight.fresh);
      weight.carried += pass(known.weight.carried);
    }
    share(getOperands(effect), weight, reach, op, correction);
  }
  profile.localErrors[op] = std::sqrt(local);
}

void Profiler::visit(Block &block) {
  for (Operation &op : llvm::reverse(block)) {
    if (!isMove(&op)) {
      if (effects.contains(&op))
        weigh(&op);
      continue;
    }
    auto passBack = [&](ValueRange values) {
      for (Value value : values) {
        Facts known = facts.lookup(value);
        SmallVector<Value> moved = getMoved(&op, value);
        share(moved, known.weight, known.reach, nullptr,
              op.getNumRegions() || !known.noise.error
                  ? 1
                  : findCorrection(value, findCarried(moved)));
        share(getSources(value), {}, known.reach, nullptr);
      }
    };
    passBack(op.getResults());
    for (Region &region : op.getRegions())
      for (Block &body : region) {
        visit(body);
        passBack(body.getArguments());
      }
  }
}

Profile Profiler::finish() {
  for (auto [value, tolerance] : score.missed) {
    Facts &known = facts[value];
    known.reach = 1 / (tolerance * tolerance);
    double weight = known.reach * std::pow(known.noise.getRelative(), 2);
    known.weight = {weight, weight};
    if (!toFloatSet(getElementType(value)))
      continue;
    // A low op rounds the floats that enter it, however wide they come.
    auto entry = llvm::find_if(
        value.getUses(), [&](OpOperand &use) { return judge.isEntry(use); });
    addRounding(value, entry == value.use_end() ? nullptr : entry->getOwner(),
                weight);
  }
  func::FuncOp function = bench.getReference().function;
  visit(function.front());
  return std::move(profile);
}

FailureOr<Profile> measure::measureProfile(Workbench &bench, const Judge &judge,
                                           const Variant &model,
                                           const SampleSet &samples,
                                           const Score &score) {
  Profiler profiler(bench, judge, model, score);
  if (failed(judge.rerun(model, samples, score, "measuring each op's error",
                         std::bind_front(&Profiler::observe, &profiler),
                         std::bind_front(&Profiler::compare, &profiler))))
    return failure();
  return profiler.finish();
}
