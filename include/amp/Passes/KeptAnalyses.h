// What one pass of the pipeline leaves for the next.
#pragma once

#include "amp/Analysis/Shapes.h"
#include "amp/Analysis/TypeGraph.h"
#include "mlir/Pass/Pass.h"

namespace amp {

/// An analysis of a function. Our passes preserve it and drop the parts that
/// they outdate; any other pass drops it whole.
struct KeptAnalyses {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(KeptAnalyses)
  explicit KeptAnalyses(mlir::Operation *op)
      : function(mlir::cast<mlir::func::FuncOp>(op)) {}

  const ShapeAnalysis &getShapes() {
    if (!shapes)
      shapes = std::make_unique<ShapeAnalysis>(function);
    return *shapes;
  }
  const TypeGraph &getGraph() {
    if (!graph)
      graph = std::make_unique<TypeGraph>(function);
    return *graph;
  }
  void clear() { *this = KeptAnalyses(function); }

  mlir::func::FuncOp function;
  std::unique_ptr<ShapeAnalysis> shapes;
  std::unique_ptr<TypeGraph> graph;
  /// Once casts are placed. Only the sizes still hold.
  std::unique_ptr<ShapeAnalysis> sizes;
};

using SizesByFunction =
    llvm::DenseMap<mlir::Operation *, std::unique_ptr<ShapeAnalysis>>;
/// Moves the `sizes` that earlier passes have left to `taken`.
std::unique_ptr<mlir::Pass> createTakeSizesPass(SizesByFunction &taken);

} // namespace amp
