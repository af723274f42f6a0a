#include "Graph/Layouts.h"

using namespace mlir;

namespace amp::codegen {
namespace {

using Layouts = DenseMap<Value, Layout>;

/// The layouts that would spare a value's consumers a copy.
Layouts findDemands(Block &block, const Partition &partition) {
  Layouts demands;
  for (Value output : block.getTerminator()->getOperands())
    demands[output] = Layout::RowMajor;
  for (Value root : llvm::make_first_range(partition.groups))
    if (Operation *op = root.getDefiningOp(); isReshape(op))
      demands[op->getOperand(0)] = Layout::RowMajor;
  for (const LibraryCall &call : llvm::make_second_range(partition.calls)) {
    for (Value operand : call.getOperands()) {
      if (isa<ConvOp>(call.getContraction()))
        demands[operand] = Layout::ChannelsLast;
      else
        demands.try_emplace(operand, Layout::RowMajor);
    }
  }
  return demands;
}

/// Whether the op finds its operands' channels next to each other in memory.
bool readsChannelsLast(Value result, const Layouts &layouts) {
  Operation *op = result.getDefiningOp();
  int64_t rank = getRank(result);
  if (auto transpose = dyn_cast<TransposeOp>(op)) {
    Layout source = layouts.lookup(transpose.getInput());
    std::optional<Shape> order = transpose.getPerm();
    return order && (*order)[1] == getAxisOrder(source, rank).back();
  }
  return llvm::any_of(getDataOperands(op), [&](Value operand) {
    return getRank(operand) == rank &&
           layouts.lookup(operand) == Layout::ChannelsLast;
  });
}

} // namespace

Layouts assignLayouts(Block &block, const Partition &partition) {
  Layouts demands = findDemands(block, partition), layouts;
  for (Operation &op : block) {
    if (getKind(&op) == OpKind::Constant)
      continue;
    for (Value result : op.getResults()) {
      if (getRank(result) < 3)
        continue;
      bool channelsLast = false;
      if (auto call = partition.calls.find(result);
          call != partition.calls.end())
        channelsLast = isa<ConvOp>(call->second.getContraction());
      else if (auto demand = demands.find(result); demand != demands.end())
        channelsLast = demand->second == Layout::ChannelsLast;
      else
        channelsLast = readsChannelsLast(result, layouts);
      if (channelsLast)
        layouts[result] = Layout::ChannelsLast;
    }
  }
  return layouts;
}

} // namespace amp::codegen
