find_package(dnnl REQUIRED CONFIG)
# The OpenMP runtime that oneDNN links, which generated kernels share with it.
find_library(AMP_GOMP gomp REQUIRED)
find_program(AMP_CLANG clang HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)

set(epilogue_ptx ${CMAKE_CURRENT_BINARY_DIR}/EpiloguePtx.cpp)
add_custom_command(OUTPUT ${epilogue_ptx}
  COMMAND ${CMAKE_COMMAND} -DCLANG=${AMP_CLANG} -DLIBDEVICE=${AMP_LIBDEVICE}
    -DSOURCE=Cuda/EpilogueKernels.cu -DSYMBOL=kEpiloguePtx -DOUTPUT=${epilogue_ptx}
    -P Cuda/EmbedPtx.cmake
  DEPENDS Cuda/EpilogueKernels.cu Cuda/EmbedPtx.cmake
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  VERBATIM)

amp_library(AmpRuntime
  Convert.cpp
  Tensor.cpp
  Cpu/Convolution.cpp
  Cpu/CpuBackend.cpp
  Cpu/DnnlTask.cpp
  Cpu/F64Matmul.cpp
  Cpu/HostMemory.cpp
  Cpu/Kernel.cpp
  Cpu/Matmul.cpp
  Cpu/Rows.cpp
  Cpu/Threads.cpp
  Cuda/ConvPlanner.cpp
  Cuda/Convolution.cpp
  Cuda/CublasLtProduct.cpp
  Cuda/CudaBackend.cpp
  Cuda/CudnnDescriptor.cpp
  Cuda/CudnnEngines.cpp
  Cuda/CudnnGraph.cpp
  Cuda/Device.cpp
  Cuda/DeviceMemory.cpp
  Cuda/Epilogue.cpp
  Cuda/Kernel.cpp
  Cuda/LibrarySearch.cpp
  Cuda/Matmul.cpp
  Cuda/Module.cpp
  Cuda/Program.cpp
  Cuda/Symbols.cpp
  Plan/FileIo.cpp
  Plan/PlanFiles.cpp
  Plan/PlanJson.cpp
  Plan/Safetensors.cpp
  Plan/Verify.cpp
  Plan/VerifySteps.cpp
  Plan/Views.cpp
  ${epilogue_ptx}
)
target_include_directories(AmpRuntime PRIVATE .)
target_link_libraries(AmpRuntime PRIVATE
  AmpCudaHeaders DNNL::dnnl nlohmann_json::nlohmann_json Threads::Threads
  ${AMP_GOMP} ${CMAKE_DL_LIBS})
