// Every CUDA function that the runtime calls. They are looked up at run time,
// so one build works with or without NVIDIA's libraries.
#pragma once

#include "amp/Runtime/Status.h"

#include <cublasLt.h>
#include <cuda.h>
#include <cudnn_graph.h>

// cuda.h renames many of these by macro (cuMemAlloc to cuMemAlloc_v2). The
// lists are expanded before they are stringified, because the plain names are
// exported too, with an obsolete ABI.
#define AMP_DRIVER_SYMBOLS(X)                                                  \
  X(cuInit)                                                                    \
  X(cuDriverGetVersion)                                                        \
  X(cuGetErrorName)                                                            \
  X(cuGetErrorString)                                                          \
  X(cuDeviceGetCount)                                                          \
  X(cuDeviceGet)                                                               \
  X(cuDeviceGetName)                                                           \
  X(cuDeviceGetAttribute)                                                      \
  X(cuDevicePrimaryCtxRetain)                                                  \
  X(cuDevicePrimaryCtxRelease)                                                 \
  X(cuCtxPushCurrent)                                                          \
  X(cuCtxPopCurrent)                                                           \
  X(cuStreamCreate)                                                            \
  X(cuStreamDestroy)                                                           \
  X(cuStreamSynchronize)                                                       \
  X(cuStreamWaitEvent)                                                         \
  X(cuEventCreate)                                                             \
  X(cuEventDestroy)                                                            \
  X(cuEventRecord)                                                             \
  X(cuEventElapsedTime)                                                        \
  X(cuStreamBeginCapture)                                                      \
  X(cuStreamEndCapture)                                                        \
  X(cuGraphInstantiateWithFlags)                                               \
  X(cuGraphLaunch)                                                             \
  X(cuGraphDestroy)                                                            \
  X(cuGraphExecDestroy)                                                        \
  X(cuMemAlloc)                                                                \
  X(cuMemFree)                                                                 \
  X(cuMemAllocHost)                                                            \
  X(cuMemFreeHost)                                                             \
  X(cuMemcpyHtoDAsync)                                                         \
  X(cuMemcpyDtoHAsync)                                                         \
  X(cuMemcpyDtoDAsync)                                                         \
  X(cuPointerGetAttribute)                                                     \
  X(cuModuleLoadDataEx)                                                        \
  X(cuModuleUnload)                                                            \
  X(cuModuleGetFunction)                                                       \
  X(cuLaunchKernel)

#define AMP_CUBLASLT_SYMBOLS(X)                                                \
  X(cublasLtCreate)                                                            \
  X(cublasLtDestroy)                                                           \
  X(cublasLtGetVersion)                                                        \
  X(cublasLtGetStatusName)                                                     \
  X(cublasLtMatmulDescCreate)                                                  \
  X(cublasLtMatmulDescDestroy)                                                 \
  X(cublasLtMatmulDescSetAttribute)                                            \
  X(cublasLtMatrixLayoutCreate)                                                \
  X(cublasLtMatrixLayoutDestroy)                                               \
  X(cublasLtMatrixLayoutSetAttribute)                                          \
  X(cublasLtMatmulPreferenceCreate)                                            \
  X(cublasLtMatmulPreferenceDestroy)                                           \
  X(cublasLtMatmulPreferenceSetAttribute)                                      \
  X(cublasLtMatmulAlgoGetHeuristic)                                            \
  X(cublasLtMatmul)

#define AMP_CUDNN_SYMBOLS(X)                                                   \
  X(cudnnCreate)                                                               \
  X(cudnnDestroy)                                                              \
  X(cudnnGetVersion)                                                           \
  X(cudnnSetStream)                                                            \
  X(cudnnGetErrorString)                                                       \
  X(cudnnGetLastErrorString)                                                   \
  X(cudnnBackendCreateDescriptor)                                              \
  X(cudnnBackendDestroyDescriptor)                                             \
  X(cudnnBackendSetAttribute)                                                  \
  X(cudnnBackendGetAttribute)                                                  \
  X(cudnnBackendFinalize)                                                      \
  X(cudnnBackendExecute)

namespace amp::rt::cuda {

inline constexpr const char *kNvrtcFile = "libnvrtc.so.13";

// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member.
#define AMP_DECLARE_SYMBOL(name) decltype(&::name) name = nullptr;

// Each `check` turns a library's result into "doing: the library's words".

struct DriverApi {
  AMP_DRIVER_SYMBOLS(AMP_DECLARE_SYMBOL)

  static Expected<DriverApi> open();
  Status check(CUresult result, const std::string &doing) const;
};

struct CublasLtApi {
  AMP_CUBLASLT_SYMBOLS(AMP_DECLARE_SYMBOL)

  static Expected<CublasLtApi> open();
  Status check(cublasStatus_t result, const std::string &doing) const;
};

struct CudnnApi {
  AMP_CUDNN_SYMBOLS(AMP_DECLARE_SYMBOL)

  static Expected<CudnnApi> open();
  Status check(cudnnStatus_t result, const std::string &doing) const;
};

#undef AMP_DECLARE_SYMBOL

} // namespace amp::rt::cuda
