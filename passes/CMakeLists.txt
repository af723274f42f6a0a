amp_mlir_library(AmpPasses
  Casts.cpp
  CheckShapes.cpp
  CheckTypes.cpp
  InsertCasts.cpp
  LowerIo.cpp
  Paint.cpp
  Pipeline.cpp
  Repair.cpp
  Rewriting.cpp
  Specialize.cpp
  TakeSizes.cpp
  LINK AmpAnalysis AmpUpstream MLIRPass)
add_subdirectory(Expand)
