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

# The passes as a plugin for a stock mlir-opt. Only our archives are linked, as files, so that
# every symbol of MLIR and LLVM is the host's.
amp_mlir_library(AmpPluginEntry Plugin.cpp LINK AmpPasses)
set(archives AmpPasses AmpAnalysis AmpUpstream AmpDialect)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/plugin.map)

add_library(AmpPlugin MODULE $<TARGET_OBJECTS:AmpPluginEntry>)
add_dependencies(AmpPlugin ${archives})
list(TRANSFORM archives REPLACE ".+" "$<TARGET_FILE:\\0>")
target_link_libraries(AmpPlugin PRIVATE ${archives})
# A host that lacks a symbol then says so on loading.
target_link_options(AmpPlugin PRIVATE -Wl,--version-script=${exports} -Wl,-z,now)
set_target_properties(AmpPlugin PROPERTIES PREFIX "" LINK_DEPENDS "${exports};${archives}")
