#include "Rewriting.h"

using namespace mlir;
using namespace amp;

namespace {
struct CheckShapesPass : FunctionPass<CheckShapesPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(CheckShapesPass)
  static constexpr StringLiteral kArgument = "amp-check-shapes";
  static constexpr StringLiteral kDescription =
      "Infer shapes, and fail on an op that cannot work";

  LogicalResult run(func::FuncOp function) {
    ShapeAnalysis shapes(function);
    if (failed(shapes.emitErrors()))
      return failure();
    refineTypes(function, shapes);
    return success();
  }
};
} // namespace

std::unique_ptr<Pass> amp::createCheckShapesPass() {
  return std::make_unique<CheckShapesPass>();
}
