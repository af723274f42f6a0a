amp_mlir_library(AmpCodegen Codegen.cpp LINK AmpDialect AmpRuntime MLIRFuncDialect)
