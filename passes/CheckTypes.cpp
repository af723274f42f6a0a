#include "Rewriting.h"
#include "amp/Dialect/Names.h"
#include "amp/Dialect/Ops.h"
#include "mlir/IR/Verifier.h"

using namespace mlir;
using namespace amp;

static LogicalResult check(Operation *op, const TypeGroup &group) {
  SmallVector<Value> members = group.getValues();
  Type element = getElementType(members.front());
  if ((toFloatSet(element) & group.allowed) &&
      llvm::all_of(members, [&](Value value) {
        return getElementType(value) == element;
      }))
    return success();
  // A loop may start from an optional and go on with what it holds.
  if (llvm::any_of(members, [](Value value) {
        return isa<amp::OpaqueType>(value.getType());
      }))
    return success();
  llvm::SmallSetVector<Type, 2> types;
  for (Value member : members)
    types.insert(getElementType(member));
  FloatSet first = toFloatSet(types.front());
  if (types.size() == 1 && (!first || (first & group.allowed)))
    return success();

  InFlightDiagnostic error = emitError(op->getLoc()) << describe(op);
  if (types.size() > 1)
    error << " needs one type, but has " << types[0] << " and " << types[1];
  else
    error << " cannot take " << types[0];
  for (OpOperand *use : group.uses) {
    Value source = use->get();
    // A cast that a pass inserted has the location of what it converts.
    if (auto cast = source.getDefiningOp<CastOp>();
        cast && cast.getLoc() == cast.getInput().getLoc())
      source = cast.getInput();
    error.attachNote(source.getLoc())
        << describeSource(source) << " gives " << getElementType(use->get());
  }
  if (!llvm::all_of(types, toFloatSet))
    error.attachNote()
        << "help: only float types are repaired; add a Cast to the model";
  return error;
}

namespace {
struct CheckTypesPass : FunctionPass<CheckTypesPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(CheckTypesPass)
  static constexpr StringLiteral kArgument = "amp-check-types";
  static constexpr StringLiteral kDescription =
      "Fail on any op that is ill typed";

  LogicalResult run(func::FuncOp function) {
    markAllAnalysesPreserved();
    bool wellTyped = true, hasOutsideOps = false;
    function.walk([&](PrecisionOpInterface op) {
      hasOutsideOps |= !isa<AmpDialect>(op->getDialect());
      for (const TypeGroup &group : op.getTypeGroups())
        wellTyped &= succeeded(check(op, group));
      if (op->hasAttr(kImpliedAttr)) {
        wellTyped = false;
        emitError(op.getLoc())
            << "the output '" << getNodeName(op) << "' is declared as "
            << getElementType(op->getResult(0)) << ", but is given "
            << getElementType(op->getOperand(0));
      }
    });
    // Only another dialect's verifier knows all that its ops need.
    return success(wellTyped &&
                   (!hasOutsideOps || succeeded(verify(function))));
  }
};
} // namespace

std::unique_ptr<Pass> amp::createCheckTypesPass() {
  return std::make_unique<CheckTypesPass>();
}
