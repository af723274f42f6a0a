// Every rewrite, and the pipeline of them.
#pragma once

#include "amp/Analysis/PaintLog.h"
#include "amp/Analysis/Policy.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"

namespace amp {

struct ShapeProof;

/// --amp-check-shapes: fails on an op that cannot work, and otherwise writes
/// the sizes that it inferred into the types.
std::unique_ptr<mlir::Pass> createCheckShapesPass();
/// The same pass, which also fills in `proof`. That must outlive it.
std::unique_ptr<mlir::Pass> createProvingShapesPass(ShapeProof *proof);

/// --amp-repair: widens operands that must agree and do not.
std::unique_ptr<mlir::Pass> createRepairPass();

/// --amp-paint: marks each op with its list, its type and the reason.
std::unique_ptr<mlir::Pass> createPaintPass(const PolicyOptions &options = {});
/// It also fills in `log`, which must outlive it.
std::unique_ptr<mlir::Pass> createPaintPass(const PolicyOptions &options,
                                            PaintLog *log);

/// --amp-insert-casts: gives ops the types that they are marked with.
std::unique_ptr<mlir::Pass> createInsertCastsPass();

/// --amp-check-types: fails on any op that is ill typed.
std::unique_ptr<mlir::Pass> createCheckTypesPass();

/// --amp-specialize: runs specializeShapes.
std::unique_ptr<mlir::Pass> createSpecializePass();

/// Checks shapes and makes them static as far as the arguments' types allow:
/// shape arithmetic becomes constants, a conditional that it decides becomes
/// its branch, and what is then unused goes.
mlir::LogicalResult specializeShapes(mlir::func::FuncOp function);

/// --auto-mixed-precision: check shapes, repair, paint, insert casts, check
/// types.
void buildMixedPrecisionPipeline(mlir::OpPassManager &manager,
                                 const PolicyOptions &options = {});
void buildMixedPrecisionPipeline(mlir::OpPassManager &manager,
                                 const PolicyOptions &options, PaintLog *log);

/// Registers the names above. Painting starts from what `getDefaults` returns
/// when the pass is made.
void registerPasses(const std::function<PolicyOptions()> &getDefaults = [] {
  return PolicyOptions();
});

} // namespace amp
