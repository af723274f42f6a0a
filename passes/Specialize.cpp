#include "Rewriting.h"
#include "amp/Dialect/Constants.h"
#include "amp/Dialect/Names.h"
#include "amp/Passes/Expand.h"

using namespace mlir;
using namespace amp;

static void foldShapeArithmetic(func::FuncOp function,
                                const ShapeAnalysis &shapes) {
  function.getBody().walk([&](Operation *op) {
    OpBuilder builder(op);
    for (Value result : op->getResults())
      if (DenseElementsAttr elements =
              isa<ConstantOp>(op) ? nullptr : shapes.getElements(result))
        result.replaceAllUsesWith(ConstantOp::create(
            builder, op->getLoc(), elements.getType(), elements));
  });
}

static void inlineTakenBranch(IfOp op) {
  ElementsAttr condition = getConstant(op.getCondition());
  if (!condition || condition.getNumElements() != 1)
    return;
  Block &taken = op->getRegion(getInts(condition).front() ? 0 : 1).front();
  op->replaceAllUsesWith(taken.getTerminator()->getOperands());
  op->getBlock()->getOperations().splice(op->getIterator(),
                                         taken.getOperations(), taken.begin(),
                                         std::prev(taken.end()));
  op->erase();
}

/// A model's nodes have no effect but their results, the foreign ones too.
static void eraseUnused(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
    if (op.use_empty() && !op.hasTrait<OpTrait::IsTerminator>())
      op.erase();
}

LogicalResult amp::specializeShapes(func::FuncOp function) {
  // An expansion needs static shapes, and may give them to the next.
  for (bool expanded = true; std::exchange(expanded, false);) {
    ShapeAnalysis shapes(function);
    // Data may choose the other branch, and the interpreter will find out.
    if (!llvm::all_of(shapes.getErrors(),
                      std::mem_fn(&ShapeError::isAvoidable)) &&
        failed(shapes.emitErrors()))
      return failure();
    refineTypes(function, shapes);
    foldShapeArithmetic(function, shapes);
    function.walk(inlineTakenBranch);
    eraseUnused(function.front());
    for (ForeignOp op :
         llvm::make_early_inc_range(function.front().getOps<ForeignOp>())) {
      if (!canExpand(op))
        continue;
      if (std::optional<std::string> problem = expand(op, /*unroll=*/true))
        return emitError(op.getLoc())
               << "cannot run " << describe(op) << ": " << *problem;
      expanded = true;
    }
  }
  return success();
}

namespace {
struct SpecializePass : FunctionPass<SpecializePass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(SpecializePass)
  static constexpr StringLiteral kArgument = "amp-specialize";
  static constexpr StringLiteral kDescription =
      "Make shapes static, and fold the arithmetic on them";

  LogicalResult run(func::FuncOp function) {
    return specializeShapes(function);
  }
};
} // namespace

std::unique_ptr<Pass> amp::createSpecializePass() {
  return std::make_unique<SpecializePass>();
}
