// npu-opt FILE [f16|bf16]: converts a module in a pass manager of its own.

#include "NpuPrecision.h"
#include "amp/Analysis/Summary.h"
#include "amp/Passes/Passes.h"
#include "mlir/Parser/Parser.h"

int main(int argc, char **argv) {
  if (argc < 2) {
    llvm::errs() << "usage: npu-opt FILE [f16|bf16]\n";
    return 2;
  }
  mlir::DialectRegistry registry;
  registry.insert<mlir::func::FuncDialect, npu::NpuDialect>();
  npu::registerPrecision(registry);
  mlir::MLIRContext context(registry);
  auto module = mlir::parseSourceFile<mlir::ModuleOp>(argv[1], &context);
  if (!module)
    return 1;

  mlir::PassManager manager(&context);
  amp::buildMixedPrecisionPipeline(manager,
                                   {.dtype = argc > 2 ? argv[2] : "f16"});
  if (mlir::failed(manager.run(*module)))
    return 1;

  module->print(llvm::outs());
  amp::Summary summary = amp::summarize(*module);
  llvm::errs() << summary.lowOps << " of " << summary.ops << " ops and "
               << int64_t(summary.lowFlops) << " of " << int64_t(summary.flops)
               << " FLOPs are low\n";
}
