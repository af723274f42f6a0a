#include "amp/Codegen/Codegen.h"

mlir::FailureOr<amp::rt::Plan> amp::compilePlan(mlir::func::FuncOp function,
                                                const CodegenOptions &) {
  return function.emitError("this build has no code generator");
}

void amp::registerCodegenDialects(mlir::DialectRegistry &) {}

void amp::registerCodegenPasses() {}
