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

static void logCopy(const char *function, size_t size, const char *memory) {
  log(concat(function, " bytes=", size, " memory=", memory));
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
    bool pinned = isPinned(srcHost, size);
    logCopy("cuMemcpyHtoDAsync", size, pinned ? "pinned" : "pageable");
    if (pinned)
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
    logCopy("cuMemcpyDtoHAsync", size, pinned ? "pinned" : "pageable");
    if (!pinned)
      stream->requireNotCapturing("copying pageable memory");
    stream->enqueue([=] {
      if (pinned)
        requireStillPinned(dstHost, size);
      std::memcpy(dstHost, source(), size);
    });
  });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr dstDevice, CUdeviceptr srcDevice,
                           size_t size, CUstream hStream) {
  return enterContext(__func__, [&] {
    auto source = [=] { return deviceBytes(srcDevice, size, "the source"); };
    auto target = [=] { return deviceBytes(dstDevice, size, "the target"); };
    source();
    target();
    require(srcDevice + size <= dstDevice || dstDevice + size <= srcDevice,
            CUDA_ERROR_INVALID_VALUE, "the source and the target overlap");
    findStream(hStream)->enqueue(
        [=] { std::memcpy(target(), source(), size); });
    logCopy("cuMemcpyDtoDAsync", size, "device");
  });
}

CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute,
                               CUdeviceptr ptr) {
  bool isKnown = true;
  CUresult result = enterContext(__func__, [&] {
    require(attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
            CUDA_ERROR_NOT_SUPPORTED, "the double does not model attribute ",
            attribute);
    isKnown = allocationNear(ptr).holds(ptr, 1);
    if (isKnown)
      give(static_cast<int *>(data), 0);
  });
  // An answer to the question, so it is not explained on stderr.
  return isKnown ? result : CUDA_ERROR_INVALID_VALUE;
}
