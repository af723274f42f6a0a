amp_mlir_library(AmpDialect
  Constants.cpp
  Dialect.cpp
  Geometry.cpp
  Names.cpp
  Narrowing.cpp
  OpsGenerated.cpp
  Precision.cpp
  Signature.cpp
  StructureOps.cpp
  LINK MLIRIR MLIRFuncDialect MLIRSideEffectInterfaces)
