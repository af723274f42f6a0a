#include "amp/Passes/LowerIo.h"

#include "Casts.h"
#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Names.h"
#include "amp/Dialect/Ops.h"
#include "llvm/Support/Format.h"

using namespace mlir;
using namespace amp;

static LogicalResult checkDefault(func::FuncOp function, unsigned index,
                                  Type low) {
  auto elements = function.getArgAttrOfType<ElementsAttr>(index, kDefaultAttr);
  if (!elements || elements.getElementType() == low)
    return success();
  Fit fit = checkFit(elements, low);
  if (!fit.overflows && !fit.vanishes)
    return success();
  InFlightDiagnostic error = emitError(function.getArgument(index).getLoc());
  error << "the input '" << getInputName(function, index) << "' cannot be "
        << low << ": its default, whose largest magnitude is "
        << llvm::formatv("{0}", llvm::format("%.3g", fit.largest)).str()
        << ", would " << (fit.overflows ? "overflow" : "vanish");
  error.attachNote() << "help: leave it out of --low-io";
  return error;
}

LogicalResult amp::lowerIo(func::FuncOp function, ArrayRef<unsigned> arguments,
                           ArrayRef<unsigned> results, Type low) {
  for (unsigned index : arguments)
    if (failed(checkDefault(function, index, low)))
      return failure();

  Block &body = function.front();
  auto builder = OpBuilder::atBlockBegin(&body);
  for (unsigned index : arguments) {
    BlockArgument argument = body.getArgument(index);
    Type before = argument.getType();
    if (getElementType(before) == low)
      continue;
    argument.setType(withElementType(before, low));
    auto uses = llvm::to_vector(llvm::make_pointer_range(argument.getUses()));
    Value cast = createCast(builder, argument, getElementType(before),
                            llvm::to_vector(argument.getUsers()));
    for (OpOperand *use : uses)
      use->set(cast);
    if (auto elements =
            function.getArgAttrOfType<ElementsAttr>(index, kDefaultAttr))
      function.setArgAttr(index, kDefaultAttr, convertElements(elements, low));
  }

  Operation *terminator = body.getTerminator();
  builder.setInsertionPoint(terminator);
  for (unsigned index : results)
    if (Value value = terminator->getOperand(index);
        getElementType(value) != low)
      terminator->setOperand(index, createCast(builder, value, low, {}));
  function.setType(builder.getFunctionType(body.getArgumentTypes(),
                                           terminator->getOperandTypes()));
  return success();
}
