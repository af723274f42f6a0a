amp_mlir_library(AmpPasses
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
  LINK AmpAnalysis MLIRPass)
add_subdirectory(Expand)
