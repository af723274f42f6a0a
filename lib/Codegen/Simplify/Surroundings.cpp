// Takes the reshapes and pads around a contraction into it.
#include "Simplify/Simplify.h"
#include "amp/Dialect/Constants.h"

using namespace mlir;

namespace amp::codegen {

static void raiseProduct(Operation *op) {
  Value lhs = op->getOperand(0), rhs = op->getOperand(1);
  Operation *user = getOnlyUser(op->getResult(0));
  if (!user || !isReshape(user) || getRank(lhs) != 2 || getRank(rhs) != 2)
    return;
  Value result = user->getResult(0);
  if (getRank(result) < 3 ||
      getShape(result).back() != getShape(op->getResult(0)).back())
    return;
  auto gemm = dyn_cast<GemmOp>(op);
  Value addend = gemm ? gemm.getAddend() : Value();
  if (gemm && (gemm.getTransA() || !gemm.getAlpha().isExactlyValue(1) ||
               !gemm.getBeta().isExactlyValue(1)))
    return;
  if (addend && getRank(addend) == 2 && getShape(addend).front() != 1)
    return;

  Editor b(op);
  rt::Dims rows = getShape(result);
  rows.back() = getShape(lhs).back();
  Value raised = b.make<MatmulOp>(
      result.getType(), {b.reshape(lhs, rows),
                         gemm && gemm.getTransB() ? b.swapLastAxes(rhs) : rhs});
  result.replaceAllUsesWith(addend ? b.combine<AddOp>({raised, addend})
                                   : raised);
}

void raiseProducts(Block &block) {
  for (Operation *op : listOps(block))
    if (isa<MatmulOp, GemmOp>(op) && isLibraryCall(op) &&
        !getElementType(op->getResult(0)).isF64())
      raiseProduct(op);
}

static void foldPad(ConvOp conv, PadOp pad) {
  if (pad.getMode() != "constant" || pad.getAxes() || isEmpty(pad.getInput()) ||
      (pad.getFill() && getUniformReal(pad.getFill()) != 0.0))
    return;
  SmallVector<int64_t> pads = getInts(getConstant(pad.getPads()));
  Shape before = Shape(pads).take_front(pads.size() / 2),
        after = Shape(pads).drop_front(pads.size() / 2);
  if (*llvm::min_element(pads) < 0 ||
      before[0] + before[1] + after[0] + after[1] != 0)
    return;
  SmallVector<WindowAxis> window = resolveWindow(conv);
  rt::Dims total(2 * window.size());
  for (auto [i, axis] : llvm::enumerate(window)) {
    total[i] = axis.padBefore + before[i + 2];
    total[i + window.size()] = axis.padAfter + after[i + 2];
    // The libraries are slow where a window can lie wholly in the padding.
    if (std::max(total[i], total[i + window.size()]) >= axis.getSpan())
      return;
  }
  conv.setPads(Shape(total));
  conv.setAutoPad("NOTSET");
  conv.getInputMutable().set(pad.getInput());
}

void foldPads(Block &block) {
  for (ConvOp conv : block.getOps<ConvOp>())
    if (auto pad = conv.getInput().getDefiningOp<PadOp>())
      foldPad(conv, pad);
}

} // namespace amp::codegen
