amp_mlir_library(AmpDriver
  Convert.cpp
  Diagnostics.cpp
  Job.cpp
  OutputFiles.cpp
  Report.cpp
  Run.cpp
  Samples.cpp
  LINK AmpCodegen AmpNumPy AmpOnnx AmpPasses AmpRuntime MLIRParser
       nlohmann_json::nlohmann_json)
