amp_mlir_library(AmpDialect
  Constants.cpp
  ConstantStreams.cpp
  Dialect.cpp
  FloatConstants.cpp
  Geometry.cpp
  Names.cpp
  Narrowing.cpp
  OpsGenerated.cpp
  Precision.cpp
  Signature.cpp
  StructureOps.cpp
  LINK MLIRIR MLIRFuncDialect MLIRSideEffectInterfaces)
