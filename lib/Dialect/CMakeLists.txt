amp_mlir_library(AmpDialect
  Constants.cpp
  ConstantStreams.cpp
  Dialect.cpp
  FloatConstants.cpp
  Geometry.cpp
  Likeness.cpp
  Names.cpp
  Narrowing.cpp
  OpsGenerated.cpp
  Precision.cpp
  PrecisionDialect.cpp
  Signature.cpp
  StructureOps.cpp
  LINK MLIRIR MLIRFuncDialect MLIRSideEffectInterfaces)
