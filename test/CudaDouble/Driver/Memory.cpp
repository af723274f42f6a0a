// The driver's calls for allocating and copying.
#include "Core/Memory.h"
#include "Core/Stream.h"
#include "Driver/Entry.h"

#include <cstring>

using namespace amp::cudadouble;

static void requireStillPinned(const void *host, size_t size) {
  require(isPinned(host, size), CUDA_ERROR_ILLEGAL_ADDRESS,
          "a copy uses pinned memory that has been freed");
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize) {
  return enterContext(__func__, [&] {
    requireSafeDuringCapture("allocating");
    give(dptr, 0);
    *dptr = allocateDevice(bytesize);
  });
}

CUresult cuMemFree(CUdeviceptr dptr) {
  return enterCleanup(__func__, [&] {
    requireSafeDuringCapture("freeing");
    synchronizeDevice();
    freeDevice(dptr);
  });
}

CUresult cuMemAllocHost(void **pp, size_t bytesize) {
  return enterContext(__func__, [&] {
    requireSafeDuringCapture("allocating");
    give(pp, nullptr);
    *pp = allocatePinned(bytesize);
  });
}

CUresult cuMemFreeHost(void *p) {
  return enterCleanup(__func__, [&] {
    requireSafeDuringCapture("freeing");
    synchronizeDevice();
    freePinned(p);
  });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr dstDevice, const void *srcHost,
                           size_t size, CUstream hStream) {
  return enterContext(__func__, [&] {
    std::shared_ptr<Stream> stream = findStream(hStream);
    if (size == 0)
      return;
    auto target = [=] { return deviceBytes(dstDevice, size, "the target"); };
    target();
    if (isPinned(srcHost, size))
      return stream->enqueue([=] {
        requireStillPinned(srcHost, size);
        std::memcpy(target(), srcHost, size);
      });
    // Pageable memory is staged before the call returns, and arrives later.
    stream->requireNotCapturing("copying pageable memory");
    std::string staged(static_cast<const char *>(srcHost), size);
    stream->enqueue([target, staged = std::move(staged)] {
      std::memcpy(target(), staged.data(), staged.size());
    });
  });
}

CUresult cuMemcpyDtoHAsync(void *dstHost, CUdeviceptr srcDevice, size_t size,
                           CUstream hStream) {
  return enterContext(__func__, [&] {
    std::shared_ptr<Stream> stream = findStream(hStream);
    if (size == 0)
      return;
    auto source = [=] { return deviceBytes(srcDevice, size, "the source"); };
    source();
    // The driver may finish a pageable copy at once, but does not promise to.
    bool pinned = isPinned(dstHost, size);
    if (!pinned)
      stream->requireNotCapturing("copying pageable memory");
    stream->enqueue([=] {
      if (pinned)
        requireStillPinned(dstHost, size);
      std::memcpy(dstHost, source(), size);
    });
  });
}
