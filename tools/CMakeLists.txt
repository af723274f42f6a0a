amp_mlir_library(AmpTools
  libamp/AmpOpt.cpp
  libamp/AmpRun.cpp
  libamp/ApiVersion.cpp
  libamp/Arguments.cpp
  libamp/CommandLine.cpp
  libamp/Convert.cpp
  libamp/DLPack.cpp
  libamp/Isolation.cpp
  libamp/Json.cpp
  libamp/Reply.cpp
  libamp/Session.cpp
  libamp/Version.cpp
  LINK AmpDriver MLIROptLib MLIRTransforms)
target_compile_definitions(AmpTools PRIVATE AMP_VERSION="${PROJECT_VERSION}")
set_source_files_properties(libamp/Version.cpp PROPERTIES
  COMPILE_DEFINITIONS AMP_ONNX_VERSION="${ONNX_VERSION}")

# Everything links once, here.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/libamp/exports.map)
add_library(amp SHARED $<TARGET_OBJECTS:AmpTools>)
target_link_libraries(amp PRIVATE AmpTools)
# It is never unloaded: protobuf keeps pointers into it, and OpenMP keeps its threads.
target_link_options(amp PRIVATE
  -Wl,--version-script=${exports} -Wl,--no-undefined -Wl,--as-needed -Wl,-z,nodelete)
set_target_properties(amp PROPERTIES LINK_DEPENDS ${exports})

foreach(tool amp-opt amp-run)
  add_executable(${tool} ${tool}/Main.cpp)
  target_link_libraries(${tool} PRIVATE amp)
endforeach()
