# How the project's libraries are declared.

add_compile_options(-Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers
  -ffunction-sections -fdata-sections -fvisibility-inlines-hidden)
add_link_options(-Wl,--gc-sections)
# The MLIR that we link is built without assertions, and inline code must agree with it.
add_compile_definitions(NDEBUG)
include_directories(${PROJECT_SOURCE_DIR}/include)
include_directories(SYSTEM ${PROJECT_BINARY_DIR}/include)

# amp_library(NAME SOURCES... [LINK LIBRARIES...]): a static library without MLIR.
function(amp_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" LINK)
  add_library(${name} STATIC ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PUBLIC ${arg_LINK})
  if(NOT CMAKE_BUILD_TYPE)
    target_compile_options(${name} PRIVATE -O2)
  endif()
endfunction()

# Code that includes MLIR spends its run time inside MLIR, so -O1 costs little and compiles
# much faster.
function(_amp_use_mlir name)
  target_include_directories(${name} SYSTEM PUBLIC "$<BUILD_INTERFACE:${MLIR_INCLUDE_DIRS}>")
  target_compile_options(${name} PRIVATE
    $<$<CONFIG:>:-O1> "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
endfunction()

add_library(AmpPrecompiled OBJECT ${PROJECT_SOURCE_DIR}/cmake/Precompiled.cpp)
_amp_use_mlir(AmpPrecompiled)
target_precompile_headers(AmpPrecompiled PRIVATE ${PROJECT_SOURCE_DIR}/cmake/Precompiled.h)
add_dependencies(AmpPrecompiled amp-headers)

# amp_mlir_library(NAME SOURCES... [LINK LIBRARIES...] [PRECOMPILE HEADERS...]): a static
# library that uses MLIR. It shares one precompiled header, unless it names more to add.
function(amp_mlir_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LINK;PRECOMPILE")
  add_library(${name} STATIC ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PUBLIC ${arg_LINK})
  _amp_use_mlir(${name})
  add_dependencies(${name} amp-headers)
  if(arg_PRECOMPILE)
    target_precompile_headers(${name} PRIVATE
      ${PROJECT_SOURCE_DIR}/cmake/Precompiled.h ${arg_PRECOMPILE})
  else()
    target_precompile_headers(${name} REUSE_FROM AmpPrecompiled)
  endif()
endfunction()
