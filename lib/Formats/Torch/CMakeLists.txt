find_package(libzip REQUIRED CONFIG)

# The table of ops ships inside the library.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ops.txt)
file(READ ops.txt ops)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/include/amp/Formats/Torch/Ops.inc
  CONTENT "R\"table(@ops@)table\"" @ONLY)

amp_mlir_library(AmpTorch
  Aliases.cpp
  Archive.cpp
  File.cpp
  Importer.cpp
  ImportMutations.cpp
  ImportNodes.cpp
  LowerFactories.cpp
  LowerIndexing.cpp
  Lowering.cpp
  LowerLayers.cpp
  LowerMath.cpp
  LowerNorms.cpp
  LowerRecurrent.cpp
  LowerReductions.cpp
  LowerSizes.cpp
  LowerViews.cpp
  OpTable.cpp
  Patcher.cpp
  Program.cpp
  Weights.cpp
  LINK AmpEdits AmpImport nlohmann_json::nlohmann_json)
target_link_libraries(AmpTorch PRIVATE libzip::zip)
