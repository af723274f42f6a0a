// The least libcuda.so.1 that lets the real cuDNN plan with no GPU. Its
// runtime-compiled engines load what NVRTC made as they are built, and rank
// nowhere unless all of these symbols exist. Nothing is ever launched.

namespace {

constexpr int kSuccess = 0, kNoDevice = 100;

int giveHandle(void **handle) {
  static char object;
  *handle = &object;
  return kSuccess;
}

} // namespace

// The callers' further arguments are ignored, which the C calling convention
// allows.
extern "C" {

int cuLibraryLoadData(void **library) { return giveHandle(library); }
int cuLibraryGetKernel(void **kernel) { return giveHandle(kernel); }
int cuLibraryUnload() { return kSuccess; }

#define AMP_REFUSE(name)                                                       \
  int name() { return kNoDevice; }

AMP_REFUSE(cuCtxGetCurrent)
AMP_REFUSE(cuCtxGetLimit)
AMP_REFUSE(cuCtxPopCurrent)
AMP_REFUSE(cuCtxPushCurrent)
AMP_REFUSE(cuDeviceGet)
AMP_REFUSE(cuDeviceGetCount)
AMP_REFUSE(cuDriverGetVersion)
AMP_REFUSE(cuGetErrorName)
AMP_REFUSE(cuGetErrorString)
AMP_REFUSE(cuKernelGetAttribute)
AMP_REFUSE(cuKernelSetAttribute)
AMP_REFUSE(cuLaunchCooperativeKernel)
AMP_REFUSE(cuLaunchKernel)
AMP_REFUSE(cuLaunchKernelEx)
AMP_REFUSE(cuLibraryLoadFromFile)
AMP_REFUSE(cuLinkAddData)
AMP_REFUSE(cuLinkComplete)
AMP_REFUSE(cuLinkCreate)
AMP_REFUSE(cuLinkDestroy)
AMP_REFUSE(cuOccupancyMaxPotentialClusterSize)
AMP_REFUSE(cuStreamGetCtx)
}
