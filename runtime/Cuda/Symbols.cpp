#include "Cuda/Symbols.h"

#include "Cuda/LibrarySearch.h"

#include <array>
#include <dlfcn.h>

#define AMP_STRINGIFY(name) #name
#define AMP_RESOLVE(name) resolver.resolve(api.name, AMP_STRINGIFY(name));

namespace amp::rt::cuda {
namespace {

/// Fills function pointers, and remembers the first that a library lacks.
struct Resolver {
  void *library;
  std::string missing;

  template <typename Function>
  void resolve(Function *&slot, const char *name) {
    slot = reinterpret_cast<Function *>(dlsym(library, name));
    if (!slot && missing.empty())
      missing = name;
  }
};

/// A library that pip can install.
struct Package {
  std::string title, file, requirements;

  Status unusable(const std::string &cause) const {
    return Status::error(
        "cannot load " + title + " (" + file + "): " + cause +
        "; install it with `pip install " + requirements +
        "` (amp-opt's extra `cuda`) and activate that environment, or list its "
        "folder in AMP_CUDA_LIBRARY_PATH");
  }
};

} // namespace

Expected<DriverApi> DriverApi::open() {
  Expected<void *> library = openDriverLibrary("libcuda.so.1");
  if (!library.ok())
    return Status::error("no NVIDIA driver was found (" +
                         library.status().message() +
                         "); a GPU needs driver 580 or later");
  DriverApi api;
  Resolver resolver{*library};
  AMP_DRIVER_SYMBOLS(AMP_RESOLVE)
  if (!resolver.missing.empty())
    return Status::error("the NVIDIA driver is too old: it has no " +
                         resolver.missing + "; install driver 580 or later");
  return api;
}

Expected<CublasLtApi> CublasLtApi::open() {
  Package package{"cuBLASLt", "libcublasLt.so.13", "'nvidia-cublas==13.*'"};
  Expected<void *> library = openToolkitLibrary(package.file);
  if (!library.ok())
    return package.unusable(library.status().message());
  CublasLtApi api;
  Resolver resolver{*library};
  AMP_CUBLASLT_SYMBOLS(AMP_RESOLVE)
  if (!resolver.missing.empty())
    return package.unusable("it has no " + resolver.missing);
  return api;
}

Expected<CudnnApi> CudnnApi::open() {
  Package package{"cuDNN", "libcudnn.so.9",
                  "nvidia-cudnn-cu13 'nvidia-cuda-nvrtc==13.*'"};
  Expected<void *> library = openToolkitLibrary(package.file);
  if (!library.ok())
    return package.unusable(library.status().message());
  // cuDNN opens NVRTC by name, which succeeds from any folder once it is
  // loaded. Without it fewer fusions plan, and those run unfused.
  (void)openToolkitLibrary(kNvrtcFile);
  CudnnApi api;
  Resolver resolver{*library};
  AMP_CUDNN_SYMBOLS(AMP_RESOLVE)
  if (!resolver.missing.empty())
    return package.unusable("it has no " + resolver.missing);
  return api;
}

Status DriverApi::check(CUresult result, const std::string &doing) const {
  if (result == CUDA_SUCCESS)
    return {};
  const char *name = nullptr, *words = nullptr;
  if (cuGetErrorName(result, &name) != CUDA_SUCCESS ||
      cuGetErrorString(result, &words) != CUDA_SUCCESS)
    return Status::error(doing + ": CUDA error " + std::to_string(result));
  return Status::error(doing + ": " + words + " (" + name + ")");
}

Status CublasLtApi::check(cublasStatus_t result,
                          const std::string &doing) const {
  if (result == CUBLAS_STATUS_SUCCESS)
    return {};
  return Status::error(doing + ": " + cublasLtGetStatusName(result));
}

Status CudnnApi::check(cudnnStatus_t result, const std::string &doing) const {
  if (result == CUDNN_STATUS_SUCCESS)
    return {};
  std::array<char, 512> detail = {};
  cudnnGetLastErrorString(detail.data(), detail.size() - 1);
  std::string message = doing + ": " + cudnnGetErrorString(result);
  if (detail[0] != '\0')
    message += std::string(" (") + detail.data() + ")";
  return Status::error(message);
}

} // namespace amp::rt::cuda
