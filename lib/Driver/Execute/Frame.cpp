#include "Execute/Frame.h"

#include "amp/Dialect/Constants.h"

using namespace mlir;

namespace amp::exec {

/// A loop that only its condition can end counts as endless after this many.
static constexpr int64_t kMostTrips = 100'000;

void Frame::findLastUses(Block &block) {
  if (!surveyed.insert(&block).second)
    return;
  DenseSet<Value> seen;
  for (Operation &op : llvm::reverse(block)) {
    auto note = [&](ValueRange used) {
      for (Value value : used)
        if (value.getParentBlock() == &block && seen.insert(value).second)
          expiring[&op].push_back(value);
    };
    note(op.getResults());
    op.walk([&](Operation *inner) { note(inner->getOperands()); });
  }
}

Data Frame::getOperands(Operation &op) const {
  return llvm::map_to_vector<1>(
      op.getOperands(), [&](Value value) { return values.lookup(value); });
}

Data Frame::run(Block &block, ArrayRef<Datum> arguments) {
  findLastUses(block);
  for (auto [argument, datum] : llvm::zip(block.getArguments(), arguments))
    values[argument] = datum;
  Operation *outer = current;
  Data results;
  for (Operation &op : block) {
    current = &op;
    if (&op == &block.back()) {
      results = getOperands(op);
    } else {
      Data operands = getOperands(op);
      results = runOp(op, operands);
      results.resize(op.getNumResults());
      if (watcher && !isa<ConstantOp, NoneOp>(op))
        watcher(&op, operands, results);
      for (auto [result, datum] : llvm::zip(op.getResults(), results))
        values[result] = std::move(datum);
    }
    if (auto found = expiring.find(&op); found != expiring.end())
      for (Value value : found->second)
        values.erase(value);
  }
  current = outer;
  return results;
}

Data Frame::runOp(Operation &op, ArrayRef<Datum> operands) {
  if (auto loop = dyn_cast<LoopOp>(op))
    return runLoop(loop, operands);
  if (auto scan = dyn_cast<ScanOp>(op))
    return runScan(scan, operands);
  if (!isa<IfOp>(op))
    return evaluator.evaluate(&op, operands);
  bool holds = readInt(operands[0].getTensor(), "condition") != 0;
  return run(op.getRegion(holds ? 0 : 1).front(), {});
}

/// Stacks what each trip gave for `yielded`. With no trips, only its type tells
/// the other sizes.
static Array stackTrips(Sequence rows, int64_t axis, Value yielded) {
  if (rows.empty()) {
    if (!isPlainElement(getElementType(yielded)))
      fail("the type of an output that it stacks is not known");
    Dims dims;
    if (auto type = dyn_cast<RankedTensorType>(yielded.getType()))
      for (int64_t size : type.getShape())
        dims.push_back(std::max<int64_t>(size, 0));
    auto rank = static_cast<int64_t>(dims.size());
    dims.insert(dims.begin() + std::clamp<int64_t>(
                                   axis < 0 ? axis + rank + 1 : axis, 0, rank),
                0);
    return allocate(codegen::toDType(getElementType(yielded)), dims);
  }
  axis = checkAxis(axis, rows[0].rank() + 1);
  for (Array &row : rows)
    row = insertAxis(row, std::min(axis, row.rank()));
  return concatenate(rows, axis);
}

/// Whether every trip gives the condition that the first does.
static bool hasFixedCondition(Block &body) {
  Value condition = body.back().getOperand(0);
  while (auto identity = condition.getDefiningOp<IdentityOp>())
    condition = identity.getInput();
  return condition == body.getArgument(1) || getConstant(condition) ||
         condition.getParentBlock() != &body;
}

/// Keeps what a trip gave to be stacked, which is all after the first `count`.
static void collectTrip(Data &yielded, size_t count,
                        MutableArrayRef<Sequence> rows) {
  for (auto [row, datum] : llvm::zip(rows, llvm::drop_begin(yielded, count))) {
    const Array &array = row.emplace_back(datum.getTensor());
    // The stack will lie beside its rows.
    checkSize(array.type, {2, std::ssize(row), array.count()});
  }
  yielded.resize(count);
}

Data Frame::runLoop(LoopOp op, ArrayRef<Datum> operands) {
  Block &body = op.getRegion().front();
  int64_t limit = operands[0].tensor
                      ? readInt(operands[0].getTensor(), "trip count")
                      : INT64_MAX;
  // The condition, and then the state.
  Data carried(operands.drop_front());
  if (!carried[0].tensor)
    carried[0] = makeScalar(1, DType::Bool);
  size_t count = carried.size();
  ValueRange stacked = body.back().getOperands().drop_front(count);
  std::vector<Sequence> rows(stacked.size());
  for (int64_t trip = 0;
       trip < limit && readInt(carried[0].getTensor(), "condition"); ++trip) {
    // Exporters write the largest integer where they mean no limit.
    if (limit >= INT32_MAX && trip == 1 && hasFixedCondition(body))
      fail("it is endless: it has no trip count, and its condition never "
           "changes");
    if (limit >= INT32_MAX && trip == kMostTrips)
      fail("it has not ended after {0} iterations, and seems endless", trip);
    carried.insert(carried.begin(), reshape(makeInts(trip), {}));
    carried = run(body, carried);
    collectTrip(carried, count, rows);
  }
  carried.erase(carried.begin());
  for (auto [row, yielded] : llvm::zip(rows, stacked))
    carried.push_back(stackTrips(std::move(row), 0, yielded));
  return carried;
}

Data Frame::runScan(ScanOp op, ArrayRef<Datum> operands) {
  Block &body = op.getRegion().front();
  auto entry = [](std::optional<ArrayRef<int64_t>> list, size_t index) {
    return list && index < list->size() ? (*list)[index] : 0;
  };
  Data state(operands.drop_back(op.getNumScanInputs()));
  size_t count = state.size();
  // Each with the axis that is scanned first, and in the order of the trips.
  Sequence inputs;
  for (auto [i, operand] : llvm::enumerate(operands.drop_front(count))) {
    Array input = operand.getTensor();
    int64_t axis = checkAxis(entry(op.getScanInputAxes(), i), input.rank());
    int64_t length = input.dims[axis];
    if (entry(op.getScanInputDirections(), i))
      input = slice(input, axis, length - 1, length, -1);
    if (i > 0 && length != inputs[0].dims[0])
      fail("it scans inputs of lengths {0} and {1}", inputs[0].dims[0], length);
    inputs.push_back(moveAxis(input, axis, 0));
  }

  ValueRange stacked = body.back().getOperands().drop_front(count);
  std::vector<Sequence> rows(stacked.size());
  for (int64_t trip = 0; !inputs.empty() && trip < inputs[0].dims[0]; ++trip) {
    for (const Array &input : inputs)
      state.push_back(pickSlice(input, 0, trip));
    state = run(body, state);
    collectTrip(state, count, rows);
  }
  for (auto [i, row, yielded] : llvm::enumerate(rows, stacked)) {
    if (entry(op.getScanOutputDirections(), i))
      std::ranges::reverse(row);
    state.push_back(
        stackTrips(std::move(row), entry(op.getScanOutputAxes(), i), yielded));
  }
  return state;
}

} // namespace amp::exec
