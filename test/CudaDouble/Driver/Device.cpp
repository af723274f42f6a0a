// The driver's calls for errors, the device and its context.
#include "Driver/Entry.h"

#include <cstdio>

using namespace amp::cudadouble;

static const char *errorName(CUresult status) {
#define AMP_NAME(error)                                                        \
  case error:                                                                  \
    return #error;
  switch (status) {
    AMP_NAME(CUDA_SUCCESS)
    AMP_NAME(CUDA_ERROR_INVALID_VALUE)
    AMP_NAME(CUDA_ERROR_OUT_OF_MEMORY)
    AMP_NAME(CUDA_ERROR_NOT_INITIALIZED)
    AMP_NAME(CUDA_ERROR_INVALID_DEVICE)
    AMP_NAME(CUDA_ERROR_INVALID_CONTEXT)
    AMP_NAME(CUDA_ERROR_INVALID_PTX)
    AMP_NAME(CUDA_ERROR_JIT_COMPILER_NOT_FOUND)
    AMP_NAME(CUDA_ERROR_UNSUPPORTED_PTX_VERSION)
    AMP_NAME(CUDA_ERROR_INVALID_HANDLE)
    AMP_NAME(CUDA_ERROR_ILLEGAL_STATE)
    AMP_NAME(CUDA_ERROR_NOT_FOUND)
    AMP_NAME(CUDA_ERROR_NOT_READY)
    AMP_NAME(CUDA_ERROR_ILLEGAL_ADDRESS)
    AMP_NAME(CUDA_ERROR_MISALIGNED_ADDRESS)
    AMP_NAME(CUDA_ERROR_LAUNCH_FAILED)
    AMP_NAME(CUDA_ERROR_NOT_SUPPORTED)
    AMP_NAME(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)
    AMP_NAME(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED)
    AMP_NAME(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD)
    AMP_NAME(CUDA_ERROR_UNKNOWN)
  default:
    return nullptr;
  }
#undef AMP_NAME
}

static void requireDevice(CUdevice device) {
  requireInitialized();
  require(device == 0, CUDA_ERROR_INVALID_DEVICE, "there is no device ",
          device);
}

CUresult cuGetErrorName(CUresult error, const char **pStr) {
  *pStr = errorName(error);
  return *pStr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult error, const char **pStr) {
  *pStr = errorName(error) ? "refused by the CUDA double" : nullptr;
  return *pStr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuInit(unsigned flags) {
  return enterDriver(__func__, [&] {
    require(flags == 0, CUDA_ERROR_INVALID_VALUE, "the flags must be 0");
    initializeDriver();
  });
}

CUresult cuDriverGetVersion(int *driverVersion) {
  return enterDriver(__func__, [&] { give(driverVersion, CUDA_VERSION); });
}

CUresult cuDeviceGetCount(int *count) {
  return enterDriver(__func__, [&] {
    requireInitialized();
    give(count, 1);
  });
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  return enterDriver(__func__, [&] {
    requireDevice(ordinal);
    give(device, ordinal);
  });
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev) {
  return enterDriver(__func__, [&] {
    requireDevice(dev);
    require(name && len > 0, CUDA_ERROR_INVALID_VALUE, "no room for the name");
    std::snprintf(name, len, "CUDA double");
  });
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib,
                              CUdevice dev) {
  return enterDriver(__func__, [&] {
    requireDevice(dev);
    if (attrib == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
      give(pi, deviceSm() / 10);
    else if (attrib == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)
      give(pi, deviceSm() % 10);
    else
      refuse(CUDA_ERROR_NOT_SUPPORTED, "the double does not model attribute ",
             attrib);
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev) {
  return enterDriver(__func__, [&] {
    requireDevice(dev);
    give(pctx, nullptr);
    *pctx = retainContext();
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice dev) {
  return enterDriver(__func__, [&] {
    requireDevice(dev);
    releaseContext();
  });
}

CUresult cuCtxPushCurrent(CUcontext ctx) {
  return enterDriver(__func__, [&] {
    requireLive(ctx);
    contextStack().push_back(ctx);
  });
}

CUresult cuCtxPopCurrent(CUcontext *pctx) {
  return enterDriver(__func__, [&] {
    require(!contextStack().empty(), CUDA_ERROR_INVALID_CONTEXT,
            "no context is current on this thread");
    if (pctx)
      *pctx = contextStack().back();
    contextStack().pop_back();
  });
}

CUresult cuCtxGetCurrent(CUcontext *pctx) {
  return enterDriver(__func__, [&] {
    requireInitialized();
    give(pctx, contextStack().empty() ? nullptr : contextStack().back());
  });
}
