amp_mlir_library(AmpDriver
  Convert.cpp
  Diagnostics.cpp
  HiddenFolder.cpp
  Job.cpp
  MlirFile.cpp
  OutputFiles.cpp
  Run.cpp
  Samples.cpp
  StepTimes.cpp
  LINK AmpCodegen AmpNumPy AmpOnnx AmpPasses AmpRuntime AmpTensorFlow AmpTorch MLIRParser
       nlohmann_json::nlohmann_json)
target_include_directories(AmpDriver PRIVATE .)
add_subdirectory(Choices)
add_subdirectory(Execute)
add_subdirectory(Measure)
add_subdirectory(Report)
add_subdirectory(Session)
