find_package(dnnl REQUIRED CONFIG)
find_package(ZLIB REQUIRED)
find_program(AMP_CLANG clang HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)

# amp_embed_ptx(TARGET SOURCE SYMBOL): adds the PTX of SOURCE to TARGET as a string.
function(amp_embed_ptx target source symbol)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/Cuda/EmbedPtx.cmake)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.cpp)
  add_custom_command(OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DCLANG=${AMP_CLANG} -DLIBDEVICE=${AMP_LIBDEVICE}
      -DSOURCE=${source} -DSYMBOL=${symbol} -DOUTPUT=${output} -P ${script}
    DEPENDS ${source} ${script} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/Cuda/KernelTypes.h
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    VERBATIM)
  target_sources(${target} PRIVATE ${output})
endfunction()

amp_library(AmpRuntime
  Convert.cpp
  DiskCache.cpp
  Tensor.cpp
  Cpu/Attention.cpp
  Cpu/Convolution.cpp
  Cpu/CpuBackend.cpp
  Cpu/DnnlTask.cpp
  Cpu/F64Matmul.cpp
  Cpu/HostMemory.cpp
  Cpu/Inventory.cpp
  Cpu/Kernel.cpp
  Cpu/Matmul.cpp
  Cpu/Rows.cpp
  Cpu/Threads.cpp
  Cuda/Attention.cpp
  Cuda/AttentionPlanner.cpp
  Cuda/ConvPlanner.cpp
  Cuda/Convolution.cpp
  Cuda/CublasLtProduct.cpp
  Cuda/CudaBackend.cpp
  Cuda/CudnnDescriptor.cpp
  Cuda/CudnnEngines.cpp
  Cuda/CudnnGraph.cpp
  Cuda/CudnnLaunch.cpp
  Cuda/Device.cpp
  Cuda/DeviceMemory.cpp
  Cuda/Epilogue.cpp
  Cuda/Inventory.cpp
  Cuda/Kernel.cpp
  Cuda/LibrarySearch.cpp
  Cuda/Matmul.cpp
  Cuda/Module.cpp
  Cuda/Nvtx.cpp
  Cuda/Program.cpp
  Cuda/Stopwatch.cpp
  Cuda/Symbols.cpp
  Cuda/TameMask.cpp
  Cuda/Transfers.cpp
  Cuda/Tuner.cpp
  Plan/FileIo.cpp
  Plan/PlanFiles.cpp
  Plan/PlanJson.cpp
  Plan/Safetensors.cpp
  Plan/Verify.cpp
  Plan/VerifySteps.cpp
  Plan/Views.cpp
  Routines/Contractions.cpp
  Routines/Functions.cpp
  Routines/Sampling.cpp
  Routines/Selection.cpp
)
amp_embed_ptx(AmpRuntime Cuda/AttentionKernels.cu kAttentionPtx)
amp_embed_ptx(AmpRuntime Cuda/DelayKernel.cu kDelayPtx)
amp_embed_ptx(AmpRuntime Cuda/EpilogueKernels.cu kEpiloguePtx)
target_include_directories(AmpRuntime PRIVATE .)
# The disk cache tells builds apart by it.
target_link_options(AmpRuntime INTERFACE -Wl,--build-id)
target_link_libraries(AmpRuntime PRIVATE
  $<BUILD_LOCAL_INTERFACE:AmpCudaHeaders> $<BUILD_LOCAL_INTERFACE:nlohmann_json::nlohmann_json>
  DNNL::dnnl Threads::Threads ZLIB::ZLIB amp::gomp ${CMAKE_DL_LIBS})
