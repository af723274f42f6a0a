// The index maps of View ops. Kernels emit them, and plans derive strides from
// them.
#include "Graph/OpKinds.h"
#include "Kernels/Index.h"
#include "amp/Dialect/Constants.h"

using namespace mlir;

namespace amp::codegen {
namespace {

Index mapTranspose(TransposeOp op, const Index &index) {
  std::optional<ArrayRef<int64_t>> permutation = op.getPerm();
  if (!permutation)
    return {index.rbegin(), index.rend()};
  Index source(index.size());
  for (auto [expr, axis] : llvm::zip(index, *permutation))
    source[wrapAxis(axis, op.getInput())] = expr;
  return source;
}

Index mapSlice(SliceOp op, Index index) {
  auto read = [](Value operand) {
    return operand && !isEmpty(operand) ? getInts(getConstant(operand))
                                        : SmallVector<int64_t>();
  };
  SmallVector<int64_t> starts = read(op.getStarts()), ends = read(op.getEnds()),
                       axes = read(op.getAxes()), steps = read(op.getSteps());
  for (int64_t i = 0; i < std::ssize(starts); ++i) {
    int64_t axis = axes.empty() ? i : wrapAxis(axes[i], op.getInput());
    SliceRange range = resolveSlice(getShape(op.getInput())[axis], starts[i],
                                    ends[i], steps.empty() ? 1 : steps[i]);
    index[axis] =
        index[axis] * (range.count > 1 ? range.step : 0) + range.start;
  }
  return index;
}

Index mapSplit(SplitOp op, Value result, Index index) {
  int64_t axis = wrapAxis(static_cast<int64_t>(op.getAxis()), result);
  for (Value part :
       op.getParts().take_front(cast<OpResult>(result).getResultNumber()))
    index[axis].constant += getShape(part)[axis];
  return index;
}

} // namespace

Index mapViewIndex(IndexAlgebra &algebra, Value result, const Index &index) {
  Operation *op = result.getDefiningOp();
  Shape from = getShape(op->getOperand(0)), to = getShape(result);
  if (auto transpose = dyn_cast<TransposeOp>(op))
    return mapTranspose(transpose, index);
  if (auto slice = dyn_cast<SliceOp>(op))
    return mapSlice(slice, index);
  if (auto split = dyn_cast<SplitOp>(op))
    return mapSplit(split, result, index);
  if (from == to || isa<ExpandOp>(op))
    return broadcastIndex(index, from);
  if (isa<TileOp>(op)) {
    Index source;
    for (auto [expr, size] : llvm::zip(index, from))
      source.push_back(algebra.divide(expr, size).remainder);
    return source;
  }
  return algebra.delinearize(
      algebra.linearize(index, getPackedStrides(Layout::RowMajor, to)), from);
}

} // namespace amp::codegen
