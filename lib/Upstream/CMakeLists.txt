amp_mlir_library(AmpUpstream
  Dialects.cpp
  Linalg.cpp
  Models.cpp
  Scf.cpp
  Tensor.cpp
  Tosa.cpp
  LINK AmpDialect MLIRComplexDialect MLIRIndexDialect MLIRLinalgDialect MLIRMLProgramDialect
       MLIRTosaDialect)
