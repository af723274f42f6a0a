// Drives the transfer rules to a fixed point, through control flow.

#include "Ranges/Transfer.h"
#include "Roles.h"
#include "amp/Dialect/Names.h"
#include "amp/Dialect/Ops.h"
#include "mlir/Analysis/DataFlowFramework.h"

using namespace mlir;
using namespace amp;

namespace {
struct RangeState : AnalysisState {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(RangeState)
  using AnalysisState::AnalysisState;

  void print(raw_ostream &os) const override {
    if (range)
      os << "[" << range->bounds.lo << ", " << range->bounds.hi << "]";
  }

  /// Nothing until the analysis reaches the value.
  std::optional<Range> range;
};

/// The sparse analyses that ship with MLIR cannot follow Loop and Scan, whose
/// bodies take and yield other values than their state, nor let a rule read
/// further back than its operands.
class RangePropagation : public DataFlowAnalysis {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(RangePropagation)
  RangePropagation(DataFlowSolver &solver, const ShapeAnalysis &shapes,
                   ConstantRanges &constants)
      : DataFlowAnalysis(solver), shapes(shapes), constants(constants) {}

  LogicalResult initialize(Operation *top) override {
    top->walk([&](Operation *op, const WalkStage &stage) {
      if (stage.isBeforeAllRegions() || stage.isAfterAllRegions())
        (void)visit(getProgramPointAfter(op));
    });
    return success();
  }
  LogicalResult visit(ProgramPoint *point) override;

private:
  std::optional<Range> joinInflow(ProgramPoint *point, Value value,
                                  const Inflow &inflow);
  Range getEntryRange(BlockArgument argument);

  const ShapeAnalysis &shapes;
  ConstantRanges &constants;
};
} // namespace

/// A bound that moves goes to the next of a few thresholds, so loops converge.
static Interval widenBounds(Interval start, Interval next) {
  auto above = [](double from, double to) {
    for (double threshold : {from, 0.0, 1.0})
      if (threshold >= from && to <= threshold)
        return threshold;
    return Interval::kInfinity;
  };
  return {-above(-start.lo, -next.lo), above(start.hi, next.hi)};
}

std::optional<Range> RangePropagation::joinInflow(ProgramPoint *point,
                                                  Value value,
                                                  const Inflow &inflow) {
  auto ranges = llvm::map_to_vector(inflow.values, [&](Value source) {
    return getOrCreateFor<RangeState>(point, source)->range;
  });
  std::optional<Range> start = ranges.front(), next = ranges.back();
  if (!start || (!next && !inflow.isCarried))
    return std::nullopt;
  Range range = join(*start, next.value_or(*start));
  if (!inflow.isCarried)
    return range;
  Range old = getOrCreate<RangeState>(value)->range.value_or(*start);
  range = join(range, old);
  range.bounds = widenBounds(old.bounds, range.bounds);
  // An estimate that went round the loop would never settle.
  range.likely = hull(start->likely, kOrdinaryInterval);
  return range;
}

Range RangePropagation::getEntryRange(BlockArgument argument) {
  if (ElementsAttr elements = getConstantOrDefault(argument))
    return constants.get(elements).range;
  if (auto example = dyn_cast_if_present<DenseFPElementsAttr>(
          getArgumentAttr(argument, kExampleAttr))) {
    // It proves nothing of later calls, and only a buffer stays tiny.
    Range seen = constants.get(example).range;
    bool keepsScale = getRole(argument) == "buffer" && seen.likely.peak() > 0;
    return {.likely =
                keepsScale ? seen.likely : hull(seen.likely, kOrdinaryInterval),
            .hasSentinel = seen.hasSentinel};
  }
  if (isa<LoopOp>(argument.getOwner()->getParentOp()) &&
      argument.getArgNumber() == 0)
    return {kNonNegative, {0, Symbols::kGuess}, Origin::Count, true};
  return getRangeOfType(argument.getType(), getElementType(argument).isInteger()
                                                ? Origin::IntegerInput
                                                : Origin::FloatInput);
}

LogicalResult RangePropagation::visit(ProgramPoint *point) {
  Operation *op = point->getPrevOp();
  auto set = [&](Value value, const std::optional<Range> &range) {
    auto *state = getOrCreate<RangeState>(value);
    if (range && std::exchange(state->range, range) != range)
      propagateIfChanged(state, ChangeResult::Change);
  };
  for (Region &region : op->getRegions())
    for (Block &block : region)
      for (BlockArgument argument : block.getArguments()) {
        Inflow inflow = getInflow(argument);
        set(argument, inflow.values.empty()
                          ? getEntryRange(argument)
                          : joinInflow(point, argument, inflow));
      }

  auto get = [&](Value value) {
    return getOrCreateFor<RangeState>(point, value)->range.value_or(Range());
  };
  for (OpResult result : op->getResults()) {
    Inflow inflow = getInflow(result);
    set(result, inflow.values.empty()
                    ? Transfer{op, get, shapes, constants}.apply(result)
                    : joinInflow(point, result, inflow));
  }
  return success();
}

RangeAnalysis::RangeAnalysis(func::FuncOp function, const ShapeAnalysis &shapes,
                             Type low)
    : constants(std::make_unique<ConstantRanges>(low)),
      solver(std::make_unique<DataFlowSolver>()) {
  solver->load<RangePropagation>(shapes, *constants);
  // No rule fails.
  (void)solver->initializeAndRun(function);
}

RangeAnalysis::~RangeAnalysis() = default;

const Range &RangeAnalysis::get(Value value) const {
  static constexpr Range kUnknown;
  const auto *state = solver->lookupState<RangeState>(value);
  return state && state->range ? *state->range : kUnknown;
}

Fit RangeAnalysis::getFit(ElementsAttr elements) const {
  return constants->get(elements).fit;
}
