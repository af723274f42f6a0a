// From the amp dialect to a plan.
#pragma once

#include "amp/Runtime/Plan.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace amp {

struct CodegenOptions {
  rt::Target target;
  /// Round each source op's result to its type, and fuse nothing across a
  /// contraction.
  bool exact = false;
  /// Let f32 contractions use TF32.
  bool tf32 = false;
  /// Append the kernels' LLVM IR, as it stands before libdevice is linked, to
  /// the PTX: each line as a comment that starts with "//ir ". The same kernels
  /// can then be run on a host without a GPU.
  bool embedKernelIR = false;
};

/// Compiles a well-typed function that specializeShapes has made static. Every
/// op that cannot be run is reported, in one go, as an error at its location.
/// The function may be rewritten. The plan's constants may alias its weights,
/// so the plan must not outlive the context.
mlir::FailureOr<rt::Plan> compilePlan(mlir::func::FuncOp function,
                                      const CodegenOptions &options);

/// The first reason that compilePlan would give for refusing the function.
/// Nothing is reported.
std::optional<std::string> findPlanObstacle(mlir::func::FuncOp function);

/// Adds the dialects and translations that compilePlan needs.
void registerCodegenDialects(mlir::DialectRegistry &registry);

/// Registers the passes that show fusion, kernels and plans to lit tests.
void registerCodegenPasses();

} // namespace amp
