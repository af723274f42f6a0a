# A strict stand-in for the CUDA driver, cuBLASLt and cuDNN: see docs/testing-cuda.md.
set(folder ${PROJECT_BINARY_DIR}/test/cuda-double)

add_library(AmpCudaDoubleCore SHARED
  Core/Arithmetic.cpp Core/Array.cpp Core/Calls.cpp Core/Clock.cpp Core/Context.cpp
  Core/Handles.cpp Core/Memory.cpp Core/Stream.cpp
  Kernels/DeviceMath.cpp Kernels/Fiber.cpp Kernels/Grid.cpp Kernels/Program.cpp
  Kernels/Retarget.cpp Kernels/SharedMemory.cpp)
target_include_directories(AmpCudaDoubleCore PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(AmpCudaDoubleCore SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(AmpCudaDoubleCore PUBLIC AmpCudaHeaders PRIVATE LLVM ${CMAKE_DL_LIBS})
target_compile_options(AmpCudaDoubleCore PRIVATE -O2 -fno-semantic-interposition)
set_source_files_properties(Kernels/Program.cpp Kernels/Retarget.cpp
  PROPERTIES COMPILE_OPTIONS -O1)
# Never unloaded, so that its state lasts as long as a driver's.
target_link_options(AmpCudaDoubleCore PRIVATE -Wl,-z,nodelete)
set_target_properties(AmpCudaDoubleCore PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${folder})

add_custom_target(AmpCudaDouble ALL)

# double_library(COMPONENT NAME VERSION SOURCES...) builds libNAME.so.VERSION. Its run path
# names the core's folder in full, so a copy or a link works anywhere.
function(double_library component name version)
  set(target AmpCudaDouble${component})
  add_library(${target}Objects OBJECT ${ARGN})
  target_link_libraries(${target}Objects PUBLIC AmpCudaDoubleCore)
  target_compile_options(${target}Objects PRIVATE -O1)
  add_library(${target} MODULE)
  target_link_libraries(${target} PRIVATE ${target}Objects)
  target_link_options(${target} PRIVATE -Wl,-z,nodelete,-z,defs,-Bsymbolic-functions)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} SUFFIX .so.${version} LIBRARY_OUTPUT_DIRECTORY ${folder})
  add_dependencies(AmpCudaDouble ${target})
endfunction()

double_library(Driver cuda 1
  Driver/Device.cpp Driver/Events.cpp Driver/Memory.cpp Driver/Modules.cpp Driver/Streams.cpp)
double_library(CublasLt cublasLt 13
  CublasLt/Descriptors.cpp CublasLt/Matmul.cpp CublasLt/Product.cpp)
double_library(Cudnn cudnn 9
  Cudnn/Attention.cpp Cudnn/Backend.cpp Cudnn/Descriptor.cpp Cudnn/Engines.cpp
  Cudnn/Graph.cpp Cudnn/Operations.cpp)

# What a profiler would name in NVTX_INJECTION64_PATH.
add_library(AmpCudaDoubleNvtxTool MODULE Nvtx/Tool.cpp)
target_link_libraries(AmpCudaDoubleNvtxTool PRIVATE AmpCudaDoubleCore)
set_target_properties(AmpCudaDoubleNvtxTool PROPERTIES
  OUTPUT_NAME nvtx-tool LIBRARY_OUTPUT_DIRECTORY ${folder})
add_dependencies(AmpCudaDouble AmpCudaDoubleNvtxTool)

# It links the objects, because the toolchain's real libraries have the same names as ours.
amp_unit_test(CudaDoubleTest
  Tests/CublasLtTest.cpp Tests/CudnnTest.cpp Tests/DriverTest.cpp Tests/KernelTest.cpp
  LINK AmpCudaDoubleDriverObjects AmpCudaDoubleCublasLtObjects AmpCudaDoubleCudnnObjects
    ${CMAKE_DL_LIBS})
target_compile_definitions(CudaDoubleTest PRIVATE AMP_DOUBLE_FOLDER="${folder}")
add_dependencies(CudaDoubleTest AmpCudaDouble)
