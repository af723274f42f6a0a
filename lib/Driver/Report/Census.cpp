#include "Report/Census.h"

#include "amp/Analysis/Summary.h"
#include "amp/Dialect/Functions.h"

using namespace mlir;
using namespace amp;

Census::Census(ModuleOp module) {
  for (func::FuncOp function : getFunctions(module))
    weightBytes += countWeightBytes(function);
  module.walk([&](Operation *op) {
    ++ops;
    bool touchesLow = false;
    auto add = [&](Value value) {
      Type element = getElementType(value);
      touchesLow |= isLow(element);
      types = llvm::hash_combine(types, op->getName(), element);
    };
    llvm::for_each(op->getOperands(), add);
    llvm::for_each(op->getResults(), add);
    if (touchesLow && isComputation(op) && isLow(getPrecision(op)))
      lowOps.insert(op);
  });
}
