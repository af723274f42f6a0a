amp_mlir_library(AmpTools
  libamp/AmpOpt.cpp
  libamp/AmpRun.cpp
  libamp/CommandLine.cpp
  libamp/DLPack.cpp
  libamp/Session.cpp
  libamp/SessionJson.cpp
  LINK AmpDriver MLIROptLib MLIRTransforms)
set_source_files_properties(libamp/CommandLine.cpp PROPERTIES
  COMPILE_DEFINITIONS AMP_VERSION="${PROJECT_VERSION}")

# Everything links once, here.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/libamp/exports.map)
add_library(amp SHARED $<TARGET_OBJECTS:AmpTools>)
target_link_libraries(amp PRIVATE AmpTools)
target_link_options(amp PRIVATE
  -Wl,--version-script=${exports} -Wl,--no-undefined -Wl,--as-needed)
set_target_properties(amp PROPERTIES LINK_DEPENDS ${exports})

foreach(tool amp-opt amp-run)
  add_executable(${tool} ${tool}/Main.cpp)
  target_link_libraries(${tool} PRIVATE amp)
endforeach()
