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

static int64_t countWeightBytes(ElementsAttr elements) {
  return elements && isPlainElement(elements.getElementType())
             ? elements.getNumElements() *
                   getByteWidth(elements.getElementType())
             : 0;
}

Summary amp::summarize(ModuleOp module) {
  Summary summary;
  for (auto function : module.getOps<func::FuncOp>()) {
    for (unsigned i = 0; i < function.getNumArguments(); ++i)
      summary.weightBytes += countWeightBytes(
          function.getArgAttrOfType<ElementsAttr>(i, kDefaultAttr));
    ShapeAnalysis shapes(function);
    function.walk([&](Operation *op) {
      if (auto constant = dyn_cast<ConstantOp>(op); constant && !isPart(op))
        summary.weightBytes += countWeightBytes(constant.getValue());
      if (auto cast = dyn_cast<CastOp>(op))
        summary.casts += toFloatSet(getElementType(cast)) &&
                         toFloatSet(getElementType(cast.getInput()));
      if (!isComputation(op))
        return;
      bool low = isLow(getPrecision(op));
      double flops = toFloatSet(getPrecision(op)) ? countFlops(op, shapes) : 0;
      summary.ops += 1;
      summary.lowOps += low;
      summary.flops += flops;
      summary.lowFlops += low ? flops : 0;
    });
  }
  return summary;
}
