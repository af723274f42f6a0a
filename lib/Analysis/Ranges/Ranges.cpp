// Drives the transfer rules to a fixed point, through control flow.

#include "Ranges/Transfer.h"
#include "Roles.h"
#include "amp/Dialect/Names.h"
#include "amp/Dialect/Ops.h"

using namespace mlir;
using namespace amp;

namespace {
/// MLIR's sparse analyses cannot follow Loop and Scan, whose bodies take and
/// yield other values than their state, nor let a rule read further back than
/// its operands. Only what is inside a loop is visited more than once.
struct RangePropagation {
  void run(func::FuncOp function);
  void enter(Operation *op);
  void visit(Operation *op);
  void set(Value value, const std::optional<Range> &range);
  /// Nothing until the analysis reaches the value.
  std::optional<Range> find(Value value) const {
    auto found = ranges.find(value.getAsOpaquePointer());
    return found == ranges.end() ? std::nullopt : std::optional(found->second);
  }
  std::optional<Range> joinInflow(Value value, const Inflow &inflow) const;
  Range getEntryRange(BlockArgument argument);

  const ShapeAnalysis &shapes;
  ConstantRanges &constants;
  DenseMap<const void *, Range> &ranges;
  bool changed = false;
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

std::optional<Range> RangePropagation::joinInflow(Value value,
                                                  const Inflow &inflow) const {
  std::optional<Range> start = find(inflow.values.front()),
                       next = find(inflow.values.back());
  if (!start || (!next && !inflow.isCarried))
    return std::nullopt;
  Range range = join(*start, next.value_or(*start));
  if (!inflow.isCarried)
    return range;
  Range old = find(value).value_or(*start);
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

void RangePropagation::set(Value value, const std::optional<Range> &range) {
  if (!range)
    return;
  auto [entry, isNew] = ranges.try_emplace(value.getAsOpaquePointer(), *range);
  changed |= isNew || std::exchange(entry->second, *range) != *range;
}

void RangePropagation::enter(Operation *op) {
  for (Region &region : op->getRegions())
    for (Block &block : region)
      for (BlockArgument argument : block.getArguments()) {
        Inflow inflow = getInflow(argument);
        set(argument, inflow.values.empty() ? getEntryRange(argument)
                                            : joinInflow(argument, inflow));
      }
}

void RangePropagation::visit(Operation *op) {
  enter(op);
  for (Region &region : op->getRegions())
    for (Operation &inner : region.getOps())
      visit(&inner);
  if (op->getNumRegions())
    enter(op);
  auto get = [&](Value value) { return find(value).value_or(Range()); };
  for (OpResult result : op->getResults()) {
    Inflow inflow = getInflow(result);
    set(result, inflow.values.empty()
                    ? Transfer{op, get, shapes, constants}.apply(result)
                    : joinInflow(result, inflow));
  }
}

void RangePropagation::run(func::FuncOp function) {
  enter(function);
  for (Operation &op : function.getOps())
    do {
      changed = false;
      visit(&op);
    } while (changed && op.getNumRegions());
}

RangeAnalysis::RangeAnalysis(func::FuncOp function, const ShapeAnalysis &shapes,
                             Type low)
    : constants(std::make_unique<ConstantRanges>(low)) {
  ranges.reserve(shapes.countValues());
  RangePropagation{shapes, *constants, ranges}.run(function);
}

RangeAnalysis::~RangeAnalysis() = default;

const Range &RangeAnalysis::get(Value value) const {
  static constexpr Range kUnknown;
  auto found = ranges.find(value.getAsOpaquePointer());
  return found == ranges.end() ? kUnknown : found->second;
}

Fit RangeAnalysis::getFit(ElementsAttr elements) const {
  return constants->get(elements).fit;
}
