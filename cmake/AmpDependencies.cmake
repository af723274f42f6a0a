# Finds everything that amp-opt builds with.

find_program(AMP_CCACHE ccache)
if(AMP_CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${AMP_CCACHE})
endif()
find_program(AMP_LLD ld.lld)
if(AMP_LLD)
  add_link_options(-fuse-ld=lld)
endif()

find_package(MLIR 21.1 REQUIRED CONFIG)
find_package(Protobuf REQUIRED CONFIG)
find_package(ONNX REQUIRED CONFIG)
find_package(nlohmann_json REQUIRED CONFIG)
find_package(Threads REQUIRED)
include(AmpOpenMp)
include(AmpStaticLlvm)

# CUDA is needed for its headers and libdevice alone: its libraries are opened at run time.
add_library(AmpCudaHeaders INTERFACE)
find_path(AMP_CUDA_INCLUDE cublasLt.h PATH_SUFFIXES targets/x86_64-linux/include REQUIRED)
find_path(AMP_CUDNN_INCLUDE cudnn.h REQUIRED)
find_file(AMP_LIBDEVICE libdevice.10.bc PATH_SUFFIXES nvvm/libdevice REQUIRED)
target_include_directories(AmpCudaHeaders SYSTEM INTERFACE
  ${AMP_CUDA_INCLUDE} ${AMP_CUDNN_INCLUDE})
