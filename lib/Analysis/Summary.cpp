#include "amp/Analysis/Summary.h"

#include "amp/Analysis/Costs.h"
#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Functions.h"
#include "amp/Dialect/Likeness.h"
#include "amp/Dialect/Names.h"

using namespace mlir;
using namespace amp;

bool amp::isComputation(Operation *op) {
  return isDescribed(op) && !isLike<ConstantOp, CastOp>(op) && !isPart(op);
}

Type amp::getPrecision(Operation *op) {
  for (const TypeGroup &group :
       cast<PrecisionOpInterface>(op).getTypeGroups()) {
    Type type = getElementType(group.getValues().front());
    if (group.painted && toFloatSet(type))
      return type;
  }
  for (Value value :
       llvm::concat<Value>(llvm::to_vector_of<Value>(op->getResults()),
                           llvm::to_vector(op->getOperands())))
    if (toFloatSet(getElementType(value)))
      return getElementType(value);
  return {};
}

static int64_t countStoredBytes(ElementsAttr elements) {
  return elements && isPlainElement(elements.getElementType())
             ? elements.getNumElements() *
                   getByteWidth(elements.getElementType())
             : 0;
}

int64_t amp::countWeightBytes(func::FuncOp function) {
  int64_t bytes = 0;
  for (unsigned i = 0; i < function.getNumArguments(); ++i)
    bytes += countStoredBytes(
        function.getArgAttrOfType<ElementsAttr>(i, kDefaultAttr));
  function.walk([&](Operation *op) {
    if (!isConstant(op) || isPart(op))
      return;
    // One that is filled when it runs stores only a number.
    ElementsAttr elements = getAnyConstant(op->getResult(0));
    if (elements && elements.getType() == op->getResult(0).getType())
      bytes += countStoredBytes(elements);
  });
  return bytes;
}

Summary amp::summarize(ModuleOp module) {
  Summary summary;
  for (func::FuncOp function : getFunctions(module)) {
    summary.weightBytes += countWeightBytes(function);
    ShapeAnalysis shapes(function);
    function.walk([&](Operation *op) {
      summary.casts += isFloatCast(op);
      if (!isComputation(op))
        return;
      Type type = getPrecision(op);
      summary.addOp(isLow(type), toFloatSet(type) ? countFlops(op, shapes) : 0);
    });
  }
  return summary;
}
