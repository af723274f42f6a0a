#include "amp/Analysis/Summary.h"

#include "amp/Analysis/Shapes.h"
#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Names.h"
#include "amp/Dialect/Ops.h"

using namespace mlir;
using namespace amp;

bool amp::isComputation(Operation *op) {
  return isa<PrecisionOpInterface>(op) && !isa<ConstantOp, CastOp>(op);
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

/// Two for each multiplication: each result sums over the right operand's
/// inner axes.
static double countFlops(Operation *op, const ShapeAnalysis &shapes) {
  if (!isa<MatmulOp, GemmOp, ConvOp>(op))
    return 0;
  auto volume = [&](ArrayRef<Dim> dims) {
    double total = 1;
    for (const Dim &dim : dims)
      total *= shapes.getSymbols().estimate(dim);
    return std::max(total, 0.0);
  };
  Shape rhs = shapes.get(op->getOperand(1)).shape.value_or(Shape(2));
  const std::optional<Shape> &result = shapes.get(op->getResult(0)).shape;
  if (!result || rhs.empty())
    return 2 * Symbols::kGuess * volume(rhs);
  auto gemm = dyn_cast<GemmOp>(op);
  size_t inner = rhs.size() < 2 || (gemm && gemm.getTransB()) ? 1 : 2;
  return 2 * volume(*result) *
         volume(isa<ConvOp>(op) ? ArrayRef(rhs).drop_front()
                                : ArrayRef(rhs[rhs.size() - inner]));
}

static int64_t countBytes(ElementsAttr elements) {
  return elements && isPlainElement(elements.getElementType())
             ? elements.getNumElements() *
                   getByteWidth(elements.getElementType())
             : 0;
}

Summary amp::summarize(ModuleOp module) {
  Summary summary;
  for (auto function : module.getOps<func::FuncOp>()) {
    for (unsigned i = 0; i < function.getNumArguments(); ++i)
      summary.weightBytes +=
          countBytes(function.getArgAttrOfType<ElementsAttr>(i, kDefaultAttr));
    ShapeAnalysis shapes(function);
    function.walk([&](Operation *op) {
      if (auto constant = dyn_cast<ConstantOp>(op))
        summary.weightBytes += countBytes(constant.getValue());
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
