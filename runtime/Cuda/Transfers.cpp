#include "Cuda/Transfers.h"

namespace amp::rt::cuda {
namespace {

/// Has its own hold on the primary context, which keeps the memory alive.
struct SharedBlock {
  SharedBlock(const DriverApi &driver, CUdevice card)
      : driver(driver), card(card) {}
  SharedBlock(const SharedBlock &) = delete;
  SharedBlock &operator=(const SharedBlock &) = delete;

  ~SharedBlock() {
    if (!context)
      return;
    if (address && driver.cuCtxPushCurrent(context) == CUDA_SUCCESS) {
      // This waits for any work that the last owner left reading it.
      driver.cuMemFree(address);
      driver.cuCtxPopCurrent(&context);
    }
    driver.cuDevicePrimaryCtxRelease(card);
  }

  DriverApi driver;
  CUdevice card;
  CUcontext context = nullptr;
  CUdeviceptr address = 0;
};

} // namespace

Expected<std::shared_ptr<void>> allocateShared(Device &device, int64_t size) {
  if (size == 0)
    return std::shared_ptr<void>();
  const DriverApi &driver = device.driver;
  const std::string doing = "allocating " + std::to_string(size) +
                            " bytes of GPU memory for the outputs";
  auto block = std::make_shared<SharedBlock>(driver, device.ordinal());
  AMP_TRY(driver.check(
      driver.cuDevicePrimaryCtxRetain(&block->context, block->card), doing));
  AMP_TRY(driver.check(driver.cuMemAlloc(&block->address, size), doing));
  return std::shared_ptr<void>(block, toPointer(block->address));
}

Status checkOnDevice(const Device &device, const DeviceTensor &tensor) {
  std::optional<int64_t> size = checkedByteSize(tensor.type, tensor.dims);
  if (!size)
    return Status::error("it has a negative or impossible size");
  if (*size == 0)
    return {};
  const DriverApi &driver = device.driver;
  for (CUdeviceptr end : {addressOf(tensor), addressOf(tensor) + *size - 1}) {
    int card = -1;
    CUresult result = driver.cuPointerGetAttribute(
        &card, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, end);
    if (result == CUDA_ERROR_INVALID_VALUE)
      return Status::error("it does not lie in GPU memory");
    AMP_TRY(driver.check(result, "finding its GPU"));
    if (card != device.ordinal())
      return Status::error("it is on GPU " + std::to_string(card) +
                           ", but the model runs on GPU " +
                           std::to_string(device.ordinal()));
  }
  return {};
}

Status waitForStream(const Device &device, void *producer) {
  const DriverApi &driver = device.driver;
  const std::string doing = "waiting for the inputs' stream";
  // The wait outlasts the event.
  DriverOwned<CUevent> event;
  AMP_TRY(
      driver.check(driver.cuEventCreate(event.receive(driver.cuEventDestroy),
                                        CU_EVENT_DISABLE_TIMING),
                   doing));
  AMP_TRY(driver.check(
      driver.cuEventRecord(event.get(), static_cast<CUstream>(producer)),
      doing));
  return driver.check(driver.cuStreamWaitEvent(device.stream(), event.get(), 0),
                      doing);
}

Expected<Tensor> download(Device &device, const DeviceTensor &tensor,
                          void *producer) {
  AMP_TRY(checkOnDevice(device, tensor));
  Tensor copy{tensor.type, tensor.dims};
  copy.data.resize(elementCount(tensor.dims) * byteWidth(tensor.type));
  if (copy.data.empty())
    return copy;
  AMP_TRY(waitForStream(device, producer));
  const DriverApi &driver = device.driver;
  AMP_TRY(
      driver.check(driver.cuMemcpyDtoHAsync(copy.data.data(), addressOf(tensor),
                                            copy.data.size(), device.stream()),
                   "copying it to the host"));
  AMP_TRY(device.synchronize());
  return copy;
}

Expected<DeviceTensor> upload(Device &device, const Tensor &tensor) {
  auto memory = allocateShared(device, std::ssize(tensor.data));
  AMP_TRY(memory.status());
  DeviceTensor copy{tensor.type, tensor.dims, std::move(*memory)};
  if (tensor.data.empty())
    return copy;
  const DriverApi &driver = device.driver;
  AMP_TRY(driver.check(
      driver.cuMemcpyHtoDAsync(addressOf(copy), tensor.data.data(),
                               tensor.data.size(), device.stream()),
      "copying it to the GPU"));
  AMP_TRY(device.synchronize());
  return copy;
}

} // namespace amp::rt::cuda
