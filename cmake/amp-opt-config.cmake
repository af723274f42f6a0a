# find_package(amp-opt [COMPONENTS runtime passes driver])
#
#   always    amp::amp (the C API), amp::amp-opt and amp::amp-run
#   runtime   amp::Runtime, which runs saved plans. It needs oneDNN and zlib.
#   passes    amp::Passes with amp::Dialect, amp::Analysis and amp::Upstream, and amp::Plugin
#             for mlir-opt. They need MLIR 21.1.
#   driver    those, and amp::Driver with the formats and code generation

include(CMakeFindDependencyMacro)
include(${CMAKE_CURRENT_LIST_DIR}/amp-tools.cmake)

set(_amp_parts ${amp-opt_FIND_COMPONENTS})
if(driver IN_LIST _amp_parts)
  list(APPEND _amp_parts runtime passes)
endif()

if(runtime IN_LIST _amp_parts)
  find_dependency(dnnl CONFIG)
  find_dependency(Threads)
  find_dependency(ZLIB)
  include(${CMAKE_CURRENT_LIST_DIR}/AmpOpenMp.cmake)
  include(${CMAKE_CURRENT_LIST_DIR}/amp-runtime.cmake)
  set(amp-opt_runtime_FOUND TRUE)
endif()

if(passes IN_LIST _amp_parts)
  find_dependency(MLIR 21.1 CONFIG)
  include(${CMAKE_CURRENT_LIST_DIR}/amp-passes.cmake)
  target_include_directories(amp::Dialect INTERFACE ${MLIR_INCLUDE_DIRS} ${LLVM_INCLUDE_DIRS})
  set(amp-opt_passes_FOUND TRUE)
endif()

if(driver IN_LIST _amp_parts)
  foreach(_amp_needed Protobuf ONNX nlohmann_json libzip)
    find_dependency(${_amp_needed} CONFIG)
  endforeach()
  # Code generation links LLVM's archives, and a program cannot hold LLVM twice.
  include(${CMAKE_CURRENT_LIST_DIR}/AmpStaticLlvm.cmake)
  include(${CMAKE_CURRENT_LIST_DIR}/amp-driver.cmake)
  set(amp-opt_driver_FOUND TRUE)
endif()

foreach(_amp_part IN LISTS amp-opt_FIND_COMPONENTS)
  if(amp-opt_FIND_REQUIRED_${_amp_part} AND NOT amp-opt_${_amp_part}_FOUND)
    set(amp-opt_FOUND FALSE)
    set(amp-opt_NOT_FOUND_MESSAGE
      "amp-opt has no component '${_amp_part}': they are runtime, passes and driver")
  endif()
endforeach()
