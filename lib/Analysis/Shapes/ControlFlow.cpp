// Follows shapes into conditionals and loops.

#include "Rule.h"
#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Geometry.h"
#include "amp/Dialect/Names.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace amp;

/// A loop of known length is followed this far, while its shapes change.
static constexpr int64_t kMostIterations = 64;
/// Loops up to this deep start afresh on each visit.
static constexpr unsigned kMostFreshDepth = 3;

/// What holds for both. Sets `changed` if that is less than `a` says.
static ShapeFacts joinFacts(const ShapeFacts &a, const ShapeFacts &b,
                            bool &changed) {
  if (!a.shape)
    return {};
  if (!b.shape || a.shape->size() != b.shape->size()) {
    changed = true;
    return {};
  }
  Shape common = *a.shape;
  for (auto [dim, other] : llvm::zip(common, *b.shape))
    if (dim.isKnown() && !dim.equals(other)) {
      changed = true;
      dim = {};
    }
  return {common};
}

/// Whether a value depends on nothing but sizes, constants and loop counters.
static bool isStructural(Value value) {
  llvm::SetVector<Value> sources;
  sources.insert(value);
  for (size_t i = 0; i < sources.size(); ++i) {
    Operation *op = sources[i].getDefiningOp();
    if (auto argument = dyn_cast<BlockArgument>(sources[i])) {
      if (argument.getArgNumber() ||
          !isa<LoopOp>(argument.getOwner()->getParentOp()))
        return false;
    } else if (!isa<ShapeOp, SizeOp>(op)) {
      sources.insert_range(op->getOperands());
    }
  }
  return true;
}

/// The one element of a tensor.
static Dim getScalar(const ShapeFacts &facts) {
  return facts.contents && facts.contents->size() == 1
             ? facts.contents->front().integer
             : Dim();
}

/// `a` where `truth` holds, and otherwise `b`.
static ShapeFacts choose(ShapeRule &rule, const Dim &truth, const ShapeFacts &a,
                         const ShapeFacts &b) {
  if (!a.shape || !b.shape || a.shape->size() != b.shape->size())
    return {};
  auto select = [&](const Dim &x, const Dim &y) {
    return x.equals(y) ? x
                       : rule.derive(rule.symbols.select(truth, x, y), {x, y},
                                     "{0} or {1}", x, y);
  };
  ShapeFacts result{Shape()};
  for (auto [x, y] : llvm::zip(*a.shape, *b.shape))
    result.shape->push_back(select(x, y));
  if (a.contents && b.contents && result.getStaticShape()) {
    result.contents.emplace();
    for (auto [x, y] : llvm::zip(*a.contents, *b.contents))
      result.contents->push_back({select(x.integer, y.integer)});
  }
  return result;
}

void ShapeAnalysis::visitIf(Operation *op) {
  Dim truth = getScalar(get(op->getOperand(0)));
  // A test on sizes exists to steer around the branch that would fail.
  bool steers = !truth.getConstant() &&
                (truth.isKnown() || isStructural(op->getOperand(0)));
  SmallVector<Operation *> yields;
  size_t firstError = errors.size(), soundBranches = 0;
  for (Region &region : op->getRegions()) {
    Dim taken = region.getRegionNumber() ? Dim(1) - truth : truth;
    if (taken.is(0))
      continue;
    bool followsData = !steers && !truth.isKnown();
    llvm::SaveAndRestore guarded(guard, followsData ? guard : guard * taken);
    llvm::SaveAndRestore optional(isOptional, isOptional || followsData);
    size_t errorCount = errors.size();
    visit(region.front());
    yields.push_back(region.front().getTerminator());
    soundBranches += errors.size() == errorCount;
    if (!steers || errors.size() == errorCount)
      continue;
    if (options.keepsConditions)
      conditions.push_back({SizeCondition::Kind::Equal, guard, 0,
                            errors[errorCount].op, 1, isOptional});
    errors.resize(errorCount);
  }
  for (ShapeError &error : llvm::drop_begin(errors, firstError))
    error.isAvoidable |= soundBranches != 0;
  ShapeRule rule(op, *this);
  for (auto [index, result] : llvm::enumerate(rule.results)) {
    result = get(yields.front()->getOperand(index));
    if (yields.size() == 2)
      result = choose(rule, truth, result, get(yields[1]->getOperand(index)));
  }
  finish(rule);
}

/// What Loop and Scan share.
struct ShapeAnalysis::Iteration {
  Block &body;
  /// The state: before the loop, on entering the body, and on leaving it.
  ValueRange initial, arguments, next;
  /// What each iteration adds to the stacked results.
  ValueRange rows;
  Dim count;
  /// It stops after this many iterations at the latest.
  int64_t most = INT64_MAX;
};

/// Fails the rule if a shape that must stay the same does not.
static void checkSteady(ShapeRule &rule, const Twine &what,
                        const ShapeFacts &first, const ShapeFacts &later) {
  if (!first.shape || !later.shape)
    return;
  bool steady = first.shape->size() == later.shape->size();
  if (steady)
    for (auto [a, b] : llvm::zip(*first.shape, *later.shape))
      steady &= rule.agree(b, a);
  if (!steady)
    rule.fail("needs one shape for {0}, but its body turns {1} into {2}",
              what.str(), *first.shape, *later.shape);
}

/// Visits the first iterations with the shapes that they really have, so the
/// errors are real too. True if `state` is then the loop's result.
bool ShapeAnalysis::followIterations(ShapeRule &rule, const Iteration &loop,
                                     SmallVectorImpl<ShapeFacts> &state) {
  // A loop of unknown length must at least be able to go round again.
  int64_t most = loopDepth == 1 ? kMostIterations : loopDepth == 2 ? 2 : 1;
  int64_t count = std::clamp<int64_t>(
      std::min(loop.count.getConstant().value_or(2), loop.most), 1, most);
  SmallVector<ShapeFacts, 0> firstRows;
  std::string change;
  for (int64_t iteration = 1; iteration <= count; ++iteration) {
    for (auto [argument, known] : llvm::zip(loop.arguments, state))
      set(argument, known);
    size_t errorCount = errors.size();
    visit(loop.body);
    if (iteration > 1) {
      // A branch may be meant for the first iteration alone.
      errors.erase(std::remove_if(errors.begin() + errorCount, errors.end(),
                                  [&](const ShapeError &error) {
                                    return error.op->getBlock() != &loop.body;
                                  }),
                   errors.end());
      for (ShapeError &error : llvm::drop_begin(errors, errorCount))
        error.circumstance =
            llvm::formatv("this is iteration {0} of {1}, whose {2}", iteration,
                          describe(rule.op), change);
    }
    for (auto [index, row] : llvm::enumerate(loop.rows)) {
      if (iteration == 1)
        firstRows.push_back(get(row));
      checkSteady(rule, "the rows of result " + Twine(state.size() + index),
                  firstRows[index], get(row));
    }
    change.clear();
    for (auto [index, known, value] : llvm::enumerate(state, loop.next)) {
      ShapeFacts next{get(value).shape};
      if (isa<ScanOp>(rule.op))
        checkSteady(rule, "state " + Twine(index), known, next);
      bool changed = !known.shape && next.shape;
      joinFacts(known, next, changed);
      auto show = [&](const ShapeFacts &facts) {
        return facts.shape ? symbols.format(*facts.shape) : "an unknown shape";
      };
      if (changed && change.empty())
        change = llvm::formatv("state {0} has gone from {1} to {2}", index,
                               show(known), show(next));
      known = std::move(next);
    }
    if (errors.size() > errorCount || rule.hasFailed())
      return false;
    if (change.empty())
      return iteration == 1 || loop.count.getConstant() >= iteration;
  }
  return loop.count.is(count);
}

/// Gives the results for the state, and leaves on the body's values what holds
/// in every iteration.
void ShapeAnalysis::iterate(ShapeRule &rule, const Iteration &loop) {
  llvm::SaveAndRestore nested(loopDepth, loopDepth + 1);
  llvm::SaveAndRestore optional(isOptional, true);
  auto state = llvm::map_to_vector<0>(
      loop.initial, [&](Value value) { return ShapeFacts{get(value).shape}; });
  auto widen = [&](ValueRange values) {
    bool changed = false;
    for (auto [known, value] : llvm::zip(state, values))
      known = joinFacts(known, get(value), changed);
    return changed;
  };
  // A deep loop goes on from what its last visit left. Finding again what
  // changes would double the visits at each level.
  if (loopDepth > kMostFreshDepth && !state.empty() &&
      facts.contains(loop.arguments.front().getAsOpaquePointer()))
    widen(loop.arguments);
  SmallVector<ShapeFacts, 0> last = state;
  size_t errorsBefore = errors.size(), conditionsBefore = conditions.size();
  bool isExact = followIterations(rule, loop, last);
  if (!loop.most || loop.count.is(0)) {
    errors.resize(errorsBefore);
    conditions.resize(conditionsBefore);
    llvm::copy(state, rule.results.begin());
    return;
  }
  size_t errorCount = errors.size();
  for (bool changed = widen(loop.arguments); widen(loop.next) || changed;
       changed = false) {
    for (auto [argument, known] : llvm::zip(loop.arguments, state))
      set(argument, known);
    visit(loop.body);
    errors.resize(errorCount);
  }
  llvm::copy(isExact ? last : state, rule.results.begin());
}

static ShapeFacts stack(const ShapeFacts &row, const Dim &count, int64_t axis) {
  if (!row.shape)
    return {};
  Shape shape = *row.shape;
  std::optional<int64_t> at = normalizeAxis(axis, int64_t(shape.size()) + 1);
  if (!at)
    return {};
  shape.insert(shape.begin() + *at, count);
  return {shape};
}

/// How often the body runs, if only the limit ends the loop.
static Dim findTripCount(LoopOp loop, const ShapeAnalysis &shapes) {
  Block &body = loop.getRegion().front();
  Value goesOn = body.getTerminator()->getOperand(0);
  while (auto copy = goesOn.getDefiningOp<IdentityOp>())
    goesOn = copy.getInput();
  auto isTrue = [&](Value value) {
    auto constant = value.getDefiningOp<ConstantOp>();
    return constant && constant.getValue().getNumElements() == 1 &&
           getElementType(value).isInteger() &&
           getInts(constant.getValue()).front() != 0;
  };
  Value starts = loop.getCondition();
  if (!isa<NoneType>(starts.getType()) && !getScalar(shapes.get(starts)).is(1))
    return {};
  Dim limit = getScalar(shapes.get(loop.getLimit()));
  if (goesOn == body.getArgument(1) || isTrue(goesOn))
    return limit.isNonNegative() ? limit : Dim();
  // A constant that is not true ends the loop at once.
  return goesOn.getDefiningOp<ConstantOp>() && limit.getConstant() > 0 &&
                 !isa<NoneType>(starts.getType())
             ? Dim(1)
             : Dim();
}

/// The most iterations that a loop's limit and its first tests leave it.
int64_t ShapeAnalysis::boundTrips(Operation *op) {
  auto loop = cast<LoopOp>(op);
  Block &body = loop.getRegion().front();
  int64_t most =
      getScalar(get(loop.getLimit())).getConstant().value_or(INT64_MAX);
  if (most <= 0 || getScalar(get(loop.getCondition())).is(0))
    return 0;
  if (loopDepth > 1 || isa<NoneType>(loop.getCondition().getType()))
    return most;
  llvm::SaveAndRestore nested(loopDepth, loopDepth + 1);
  size_t errorCount = errors.size(), conditionCount = conditions.size();
  for (Value argument : body.getArguments().take_front(2))
    set(argument,
        {Shape(), {{Element{int64_t{argument == body.getArgument(1)}}}}});
  for (auto [argument, initial] :
       llvm::zip(body.getArguments().drop_front(2), loop.getState()))
    set(argument, get(initial));
  visit(body);
  errors.resize(errorCount);
  conditions.resize(conditionCount);
  return getScalar(get(body.getTerminator()->getOperand(0))).is(0) ? 1 : most;
}

void ShapeAnalysis::visitLoop(Operation *op) {
  auto loop = cast<LoopOp>(op);
  Block &body = loop.getRegion().front();
  Dim trips = findTripCount(loop, *this);
  int64_t most = trips.isKnown() ? INT64_MAX : boundTrips(op);
  set(body.getArgument(0), getFactsOf(body.getArgument(0).getType()));
  ShapeFacts goesOn = getFactsOf(body.getArgument(1).getType());
  set(body.getArgument(1),
      {goesOn.shape ? goesOn.shape : get(loop.getCondition()).shape});
  size_t states = loop.getState().size();
  ValueRange next = body.getTerminator()->getOperands().drop_front();
  ShapeRule rule(op, *this);
  iterate(rule,
          {body, loop.getState(), body.getArguments().drop_front(2),
           next.take_front(states), next.drop_front(states), trips, most});
  if (!trips.isKnown())
    trips = symbols.get();
  for (size_t i = states; i < next.size(); ++i)
    rule.results[i] = stack(get(next[i]), trips, 0);
  finish(rule);
}

void ShapeAnalysis::visitScan(Operation *op) {
  auto scan = cast<ScanOp>(op);
  Block &body = scan.getRegion().front();
  size_t states = scan.getNumOperands() - scan.getNumScanInputs();
  auto axisOf = [&](std::optional<ArrayRef<int64_t>> axes, size_t i) {
    return axes && i - states < axes->size() ? (*axes)[i - states] : 0;
  };
  ShapeRule rule(op, *this);
  Dim length;
  for (size_t i = states; i < scan.getNumOperands(); ++i) {
    std::optional<Shape> slice = get(scan.getOperand(i)).shape;
    std::optional<int64_t> axis =
        slice ? rule.axis(axisOf(scan.getScanInputAxes(), i), slice->size())
              : std::nullopt;
    if (axis) {
      const Dim &size = (*slice)[*axis];
      if (length.isKnown() && !rule.agree(length, size))
        rule.fail("scans inputs whose lengths differ: {0} and {1}", length,
                  size);
      length = length.getConstant() ? length : size;
      slice->erase(slice->begin() + *axis);
    }
    set(body.getArgument(i), {axis ? slice : std::nullopt});
  }
  ValueRange next = body.getTerminator()->getOperands();
  iterate(rule, {body, scan.getOperands().take_front(states),
                 body.getArguments().take_front(states),
                 next.take_front(states), next.drop_front(states), length});
  for (size_t i = states; i < next.size(); ++i)
    rule.results[i] =
        stack(get(next[i]), length, axisOf(scan.getScanOutputAxes(), i));
  finish(rule);
}
