set(generated ${PROJECT_BINARY_DIR}/include/amp/Formats/TensorFlow)

# The table of ops ships inside the library.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ops.txt)
file(READ ops.txt ops)
file(CONFIGURE OUTPUT ${generated}/Ops.inc CONTENT "R\"table(@ops@)table\"" @ONLY)

add_custom_command(OUTPUT ${generated}/Schema.pb.cc ${generated}/Schema.pb.h
  COMMAND protobuf::protoc --cpp_out=${generated} -I${CMAKE_CURRENT_SOURCE_DIR} Schema.proto
  DEPENDS Schema.proto)
add_custom_target(amp-tensorflow-schema DEPENDS ${generated}/Schema.pb.h)
add_dependencies(amp-headers amp-tensorflow-schema)
amp_library(AmpTensorFlowSchema ${generated}/Schema.pb.cc LINK protobuf::libprotobuf)
add_dependencies(AmpTensorFlowSchema amp-tensorflow-schema)
target_compile_options(AmpTensorFlowSchema PRIVATE -O1 -w)

amp_mlir_library(AmpTensorFlow
  Body.cpp
  Checkpoint.cpp
  File.cpp
  Frames.cpp
  ImportCalls.cpp
  Importer.cpp
  ImportFrames.cpp
  ImportNodes.cpp
  LowerData.cpp
  Lowering.cpp
  LowerLayers.cpp
  LowerMath.cpp
  LowerSelections.cpp
  Messages.cpp
  OpTable.cpp
  PatchBody.cpp
  PatchLibrary.cpp
  ShapeRule.cpp
  SourceLines.cpp
  Variables.cpp
  Write.cpp
  PRECOMPILE <amp/Formats/TensorFlow/Schema.pb.h>
  LINK AmpAnalysis AmpEdits AmpImport AmpTensorFlowSchema absl::crc32c)
