#include "amp/Analysis/Summary.h"

#include "amp/Analysis/Costs.h"
#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Names.h"
#include "amp/Dialect/Ops.h"

using namespace mlir;
using namespace amp;

bool amp::isComputation(Operation *op) {
  return isa<PrecisionOpInterface>(op) && !isa<ConstantOp, CastOp>(op) &&
         !isPart(op);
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
  function.walk([&](ConstantOp constant) {
    bytes += isPart(constant) ? 0 : countStoredBytes(constant.getValue());
  });
  return bytes;
}

Summary amp::summarize(ModuleOp module) {
  Summary summary;
  for (auto function : module.getOps<func::FuncOp>()) {
    summary.weightBytes += countWeightBytes(function);
    ShapeAnalysis shapes(function);
    function.walk([&](Operation *op) {
      if (auto cast = dyn_cast<CastOp>(op))
        summary.casts += toFloatSet(getElementType(cast)) &&
                         toFloatSet(getElementType(cast.getInput()));
      if (!isComputation(op))
        return;
      Type type = getPrecision(op);
      summary.addOp(isLow(type), toFloatSet(type) ? countFlops(op, shapes) : 0);
    });
  }
  return summary;
}
