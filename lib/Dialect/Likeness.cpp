#include "amp/Dialect/Likeness.h"

#include "amp/Dialect/Constants.h"

using namespace mlir;
using namespace amp;

static unsigned countNeededInputs(StringRef likeness) {
  return llvm::StringSwitch<unsigned>(likeness)
      .Cases("amp.constant", "amp.if", "amp.loop", 0)
      .Cases("amp.add", "amp.sub", "amp.mul", "amp.div", 2)
      .Cases("amp.conv", "amp.gemm", "amp.matmul", 2)
      .Case("amp.where", 3)
      .Default(1);
}

StringRef amp::getLikeness(Operation *op) {
  const PrecisionDialectInterface *describer = getDescriber(op);
  if (!describer || !op->getNumResults())
    return {};
  StringRef name = describer->getLikeness(op);
  return name.empty() || getInputs(op).size() < countNeededInputs(name)
             ? StringRef()
             : name;
}

bool amp::isDescribed(Operation *op) {
  auto isTensor = llvm::IsaPred<TensorType>;
  return isa<PrecisionOpInterface>(op) &&
         (!getDescriber(op) || llvm::any_of(op->getResultTypes(), isTensor) ||
          llvm::any_of(op->getOperandTypes(), isTensor));
}

bool amp::isCast(Operation *op) {
  if (isa<CastOp>(op))
    return true;
  if (!isFloatCast(op))
    return false;
  auto from = cast<TensorType>(op->getOperand(0).getType()),
       to = cast<TensorType>(op->getResult(0).getType());
  // One that also forgets or asserts a size cannot be left out.
  return !from.getElementType().isF64() && !to.getElementType().isF64() &&
         withElementType(from, to.getElementType()) == to;
}

bool amp::isFloatCast(Operation *op) {
  return isLike<CastOp>(op) && isFloatTensor(op->getOperand(0)) &&
         isFloatTensor(op->getResult(0));
}

/// Printers leave out the bytes of large resources if they are asked to.
static bool isReadable(ElementsAttr elements) {
  if (!elements || !isPlainElement(elements.getElementType()))
    return false;
  auto resource = dyn_cast<DenseResourceElementsAttr>(elements);
  return resource ? std::ssize(resource.getData()) ==
                        elements.getNumElements() *
                            getByteWidth(elements.getElementType())
                  : isa<DenseElementsAttr>(elements);
}

ElementsAttr amp::getAnyConstant(Value value) {
  Operation *op = value.getDefiningOp();
  if (!op || !getDescriber(op))
    return getConstant(value);
  auto constant = dyn_cast<PrecisionOpInterface>(op);
  ElementsAttr elements =
      constant && isConstant(op) ? constant.getPayload() : nullptr;
  return isReadable(elements) ? elements : nullptr;
}

OperandRange amp::getInputs(Operation *op) {
  const PrecisionDialectInterface *describer = getDescriber(op);
  return describer ? op->getOperands().take_front(describer->getNumInputs(op))
                   : op->getOperands();
}

bool amp::isAccumulator(Operation *op, const TypeGroup &group) {
  return !group.painted && !group.definitions.empty() && getDescriber(op) &&
         isLike<ConvOp, GemmOp, MatmulOp, ReduceSumOp>(op);
}

Operation *amp::findOutsideOp(Operation *root) {
  Operation *found = nullptr;
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    found = getDescriber(op) ? op : nullptr;
    return found ? WalkResult::interrupt() : WalkResult::advance();
  });
  return found;
}
