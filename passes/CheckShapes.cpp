#include "Rewriting.h"
#include "amp/Analysis/ShapeCheck.h"
#include "amp/Dialect/Names.h"

using namespace mlir;
using namespace amp;

/// What the source said of shapes has been checked, and the types take over.
static void dropAnnotations(func::FuncOp function) {
  auto declared = StringAttr::get(function.getContext(), kDeclaredAttr);
  auto annotated = StringAttr::get(function.getContext(), kAnnotatedAttr);
  for (unsigned i = 0; i < function.getNumArguments(); ++i)
    function.removeArgAttr(i, declared);
  for (unsigned i = 0; i < function.getNumResults(); ++i)
    function.removeResultAttr(i, declared);
  function.walk([&](Operation *op) {
    if (op->hasAttr(annotated))
      op->removeAttr(annotated);
  });
}

namespace {
struct CheckShapesPass : FunctionPass<CheckShapesPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(CheckShapesPass)
  static constexpr StringLiteral kArgument = "amp-check-shapes";
  static constexpr StringLiteral kDescription =
      "Infer shapes, and fail on an op that cannot work";

  explicit CheckShapesPass(ShapeProof *proof) : proof(proof) {}

  LogicalResult run(func::FuncOp function) {
    ShapeAnalysis shapes = analyseForCheck(function);
    if (failed(checkShapes(shapes, proof)))
      return failure();
    refineTypes(function, shapes);
    dropAnnotations(function);
    KeptAnalyses &kept = keep(function);
    kept.clear();
    if (!shapes.getOptions().ignoresNames)
      kept.shapes = std::make_unique<ShapeAnalysis>(std::move(shapes));
    return success();
  }

  ShapeProof *proof;
};
} // namespace

std::unique_ptr<Pass> amp::createCheckShapesPass() {
  return createProvingShapesPass(nullptr);
}

std::unique_ptr<Pass> amp::createProvingShapesPass(ShapeProof *proof) {
  return std::make_unique<CheckShapesPass>(proof);
}
