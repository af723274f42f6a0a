#include "Rewriting.h"

using namespace mlir;
using namespace amp;

namespace {
struct TakeSizesPass : FunctionPass<TakeSizesPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(TakeSizesPass)
  static constexpr StringLiteral kArgument = "amp-take-sizes";
  static constexpr StringLiteral kDescription =
      "Hand the sizes that are known to the driver";

  explicit TakeSizesPass(SizesByFunction &taken) : taken(taken) {}

  LogicalResult run(func::FuncOp function) {
    if (std::unique_ptr<ShapeAnalysis> &sizes = keep(function).sizes)
      taken[function] = std::move(sizes);
    return success();
  }

  SizesByFunction &taken;
};
} // namespace

std::unique_ptr<Pass> amp::createTakeSizesPass(SizesByFunction &taken) {
  return std::make_unique<TakeSizesPass>(taken);
}
