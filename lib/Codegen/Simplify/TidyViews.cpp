#include "Simplify/Simplify.h"
#include "amp/Dialect/Constants.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace amp::codegen {
namespace {

/// A gather of consecutive constant indices is a slice, which costs no step.
Value sliceInstead(Editor &b, GatherOp op) {
  ElementsAttr elements = getConstant(op.getIndices());
  if (!elements)
    return {};
  SmallVector<int64_t> indices = getInts(elements);
  int64_t axis = wrapAxis(static_cast<int64_t>(op.getAxis()), op.getInput());
  int64_t size = getShape(op.getInput())[axis], count = std::ssize(indices);
  for (int64_t &index : indices)
    index += index < 0 ? size : 0;
  int64_t first = indices.front();
  if (first < 0 || first > size - count ||
      !llvm::equal(indices, llvm::seq(first, first + count)))
    return {};
  return b.reshape(b.slice(op.getInput(), axis, first, count),
                   getShape(op.getResult()));
}

/// Where a reshape only splits the axes of transpose(reshape(x)), the first
/// reshape can do that. Strides may then describe what they could not before.
Value splitBeforeTranspose(Editor &b, Value input, Shape shape) {
  auto transpose = input.getDefiningOp<TransposeOp>();
  Operation *source =
      transpose ? transpose.getInput().getDefiningOp() : nullptr;
  if (!source || !isReshape(source) || std::ssize(shape) <= getRank(input))
    return {};
  // For each axis before the transpose, the axes of `shape` that it becomes.
  SmallVector<rt::Dims> pieces(getRank(input));
  int64_t next = 0;
  for (auto [axis, size] : llvm::zip(getOrder(transpose), getShape(input))) {
    int64_t covered = 1;
    for (; covered < size && next < std::ssize(shape); ++next) {
      covered *= shape[next];
      pieces[axis].push_back(next);
    }
    if (covered != size)
      return {};
  }
  if (next != std::ssize(shape))
    return {};
  rt::Dims axes;
  for (const rt::Dims &piece : pieces)
    llvm::append_range(axes, piece);
  return b.transpose(b.reshape(transpose.getInput(), pick(shape, axes)),
                     invertPermutationVector(axes));
}

Value mergeView(Editor &b, Operation *op) {
  Value input = op->getOperand(0), result = op->getResult(0);
  // Behind the view, the cast may meet one that undoes it.
  if (Value narrow = skipWidening(input);
      narrow != input && input.hasOneUse() &&
      (isReshape(op) || isa<TransposeOp>(op)) && !getConstant(narrow)) {
    auto transpose = dyn_cast<TransposeOp>(op);
    return b.cast(transpose ? b.transpose(narrow, getOrder(transpose))
                            : b.reshape(narrow, getShape(result)),
                  getElementType(result));
  }
  if (auto transpose = dyn_cast<TransposeOp>(op))
    return b.transpose(input, getOrder(transpose));
  if (auto gather = dyn_cast<GatherOp>(op))
    return sliceInstead(b, gather);
  if (Value split = isReshape(op)
                        ? splitBeforeTranspose(b, input, getShape(result))
                        : Value())
    return split;
  if (isReshape(op) ||
      (isa<ExpandOp, TileOp>(op) &&
       getCount(getShape(input)) == getCount(getShape(result))))
    return b.reshape(input, getShape(result));
  if (isa<CastOp>(op) && (input.getType() == result.getType() ||
                          skipWidening(input).getType() == result.getType()))
    return b.cast(input, getElementType(result));
  return {};
}

/// Computes each distinct element once, and broadcasts afterwards.
Value sinkBroadcasts(Editor &b, Operation *op) {
  Value result = op->getResult(0);
  SmallVector<Value> operands, present;
  for (Value operand : op->getOperands()) {
    if (auto expand = operand.getDefiningOp<ExpandOp>())
      operand = expand.getInput();
    else if (ElementsAttr uniform = findUniform(operand);
             uniform && getCount(getShape(operand)) > 1)
      operand = b.reshape(b.constant(uniform), {});
    operands.push_back(operand);
    if (!isa<NoneType>(operand.getType()))
      present.push_back(operand);
  }
  rt::Dims shape = Editor::getCommonShape(present);
  if (getCount(shape) == getCount(getShape(result)))
    return {};
  return b.expand(b.remake(op, withShape(result, shape), operands),
                  getShape(result));
}

/// An NHWC model has transposes around each convolution. Moved behind the ops
/// that follow it, they meet the next one's and cancel.
class TransposeSinker {
public:
  void note(Operation *op) {
    if (isa<ConvOp>(op) ||
        (getKind(op) != OpKind::View && op->getNumOperands() > 0 &&
         llvm::any_of(op->getOperands(), [&](Value operand) {
           return afterConv.contains(operand);
         })))
      afterConv.insert_range(op->getResults());
  }

  Value sink(Editor &b, Operation *op) {
    Value result = op->getResult(0);
    auto found = llvm::find_if(op->getOperands(), [&](Value operand) {
      auto transpose = operand.getDefiningOp<TransposeOp>();
      return transpose && afterConv.contains(transpose.getInput()) &&
             getRank(operand) == getRank(result);
    });
    if (found == op->getOperands().end())
      return {};
    rt::Dims order = getOrder((*found).getDefiningOp<TransposeOp>());
    SmallVector<int64_t> inverse = invertPermutationVector(order);
    SmallVector<Value> operands = op->getOperands();
    if (auto pad = dyn_cast<PadOp>(op)) {
      if (pad.getAxes() || *found != pad.getInput())
        return {};
      SmallVector<int64_t> pads = getInts(getConstant(pad.getPads()));
      rt::Dims moved = pick(pads, inverse);
      llvm::append_range(moved,
                         pick(Shape(pads).drop_front(order.size()), inverse));
      operands[0] = b.transpose(operands[0], inverse);
      operands[1] = b.ints(moved);
    } else {
      for (Value &operand : operands)
        if (!isa<NoneType>(operand.getType()) && getRank(operand) > 0)
          operand = b.transpose(b.raiseRank(operand, getRank(result)), inverse);
    }
    Value sunk = b.remake(
        op, withShape(result, pick(getShape(result), inverse)), operands);
    afterConv.insert(sunk);
    return b.transpose(sunk, order);
  }

private:
  DenseSet<Value> afterConv;
};

} // namespace

void tidyViews(Block &block) {
  TransposeSinker sinker;
  for (Operation *op : listOps(block)) {
    if (op->getNumResults() != 1 || op->getNumOperands() == 0 ||
        op->use_empty() || isEmpty(op->getResult(0)))
      continue;
    Editor b(op);
    Value better = mergeView(b, op);
    if (!better && op->hasTrait<Pointwise>())
      better = sinkBroadcasts(b, op);
    if (!better && (op->hasTrait<Pointwise>() || isa<PadOp>(op)))
      better = sinker.sink(b, op);
    if (better)
      op->getResult(0).replaceAllUsesWith(better);
    else
      sinker.note(op);
  }
}

} // namespace amp::codegen
