#include "Cuda/Device.h"

#include <array>
#include <cstdlib>

namespace amp::rt::cuda {
namespace {

/// What CUDA 13's libraries need.
constexpr int kOldestDriver = 13000;
constexpr int kOldestSm = 75;

Status noGpu() {
  return Status::error("the NVIDIA driver found no GPU; check `nvidia-smi` and "
                       "CUDA_VISIBLE_DEVICES");
}

} // namespace

bool readSwitch(const char *name, bool otherwise) {
  const char *value = std::getenv(name);
  return value && *value != '\0' ? std::string_view(value) != "0" : otherwise;
}

Expected<int> startDriver(const DriverApi &driver) {
  CUresult started = driver.cuInit(0);
  if (started == CUDA_ERROR_NO_DEVICE)
    return noGpu();
  if (started == CUDA_ERROR_STUB_LIBRARY)
    return Status::error("no NVIDIA driver was found: the libcuda.so.1 that "
                         "loaded is the CUDA toolkit's stub");
  AMP_TRY(driver.check(started, "starting the NVIDIA driver"));
  int count = 0;
  AMP_TRY(driver.check(driver.cuDeviceGetCount(&count), "counting GPUs"));
  if (count == 0)
    return noGpu();
  return count;
}

Expected<Card> queryCard(const DriverApi &driver, int index) {
  CUdevice card = 0;
  std::array<char, 256> text = {};
  int major = 0, minor = 0;
  const std::string doing = "querying the GPU";
  AMP_TRY(driver.check(driver.cuDeviceGet(&card, index), doing));
  AMP_TRY(driver.check(
      driver.cuDeviceGetName(text.data(), text.size() - 1, card), doing));
  AMP_TRY(driver.check(
      driver.cuDeviceGetAttribute(
          &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, card),
      doing));
  AMP_TRY(driver.check(
      driver.cuDeviceGetAttribute(
          &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, card),
      doing));
  return Card{card, text.data(), major * 10 + minor};
}

std::string printCudaVersion(int version) {
  return std::to_string(version / 1000) + "." +
         std::to_string(version % 1000 / 10);
}

Expected<std::unique_ptr<Device>> Device::open(const DriverApi &driver) {
  std::unique_ptr<Device> device(new Device(driver));
  AMP_TRY(device->findCard());
  AMP_TRY(device->openLibraries());
  AMP_TRY(device->createHandles());
  return device;
}

Status Device::findCard() {
  AMP_TRY(startDriver(driver).status());
  Expected<Card> first = queryCard(driver, 0);
  AMP_TRY(first.status());
  card = first->handle;
  name = first->name;
  sm = first->sm;
  int version = 0;
  AMP_TRY(
      driver.check(driver.cuDriverGetVersion(&version), "querying the GPU"));

  // The card comes first, since no new driver would help an old one.
  if (sm < kOldestSm)
    return Status::error("the GPU is too old: " + name + " is sm_" +
                         std::to_string(sm) +
                         ", and CUDA 13 needs sm_75 or later");
  if (version < kOldestDriver)
    return Status::error("the NVIDIA driver is too old: it supports CUDA " +
                         printCudaVersion(version) +
                         ", not 13.0; install driver 580 or later");
  return {};
}

Status Device::openLibraries() {
  Expected<CublasLtApi> matmuls = CublasLtApi::open();
  Expected<CudnnApi> convolutions = CudnnApi::open();
  if (!matmuls.ok() && !convolutions.ok())
    return Status::error(matmuls.status().message() + "\n" +
                         convolutions.status().message());
  AMP_TRY(matmuls.status());
  AMP_TRY(convolutions.status());
  cublasLt = *matmuls;
  cudnn = *convolutions;
  return {};
}

Status Device::createHandles() {
  // The primary context is the one that other CUDA code in the process uses.
  CUcontext retained = nullptr;
  AMP_TRY(driver.check(driver.cuDevicePrimaryCtxRetain(&retained, card),
                       "creating the CUDA context"));
  context = retained;
  Scope scope(*this);
  AMP_TRY(scope.status());
  // The legacy stream cannot be captured, nor one that it would wait for.
  AMP_TRY(driver.check(
      driver.cuStreamCreate(ownedStream.receive(driver.cuStreamDestroy),
                            CU_STREAM_NON_BLOCKING),
      "creating a stream"));
  AMP_TRY(cublasLt.check(
      cublasLt.cublasLtCreate(ownedCublasLt.receive(cublasLt.cublasLtDestroy)),
      "starting cuBLASLt"));
  AMP_TRY(cudnn.check(cudnn.cudnnCreate(ownedCudnn.receive(cudnn.cudnnDestroy)),
                      "starting cuDNN"));
  return cudnn.check(cudnn.cudnnSetStream(cudnnHandle(), stream()),
                     "giving cuDNN its stream");
}

Device::~Device() {
  if (!context)
    return;
  {
    Scope scope(*this);
    ownedCudnn.reset();
    ownedCublasLt.reset();
    ownedStream.reset();
  }
  driver.cuDevicePrimaryCtxRelease(card);
}

Device::Scope::Scope(Device &device)
    : device(device), lock(device.mutex),
      pushed(device.driver.cuCtxPushCurrent(device.context)) {}

Device::Scope::~Scope() {
  CUcontext popped = nullptr;
  if (pushed == CUDA_SUCCESS)
    device.driver.cuCtxPopCurrent(&popped);
}

Status Device::Scope::status() const {
  AMP_TRY(device.fault.within(
      "the GPU cannot be used again in this process after an earlier failure"));
  return device.driver.check(pushed, "entering the CUDA context");
}

Status Device::synchronize() {
  Status status =
      driver.check(driver.cuStreamSynchronize(stream()), "running on the GPU");
  if (fault.ok())
    fault = status;
  return status;
}

Expected<DriverOwned<CUdeviceptr>>
Device::allocate(int64_t size, const std::string &what) const {
  DriverOwned<CUdeviceptr> memory;
  if (size > 0)
    AMP_TRY(
        driver.check(driver.cuMemAlloc(memory.receive(driver.cuMemFree), size),
                     "allocating " + std::to_string(size) +
                         " bytes of GPU memory for " + what));
  return memory;
}

Expected<DriverOwned<void *>>
Device::allocatePinned(int64_t size, const std::string &what) const {
  DriverOwned<void *> memory;
  if (size > 0)
    AMP_TRY(driver.check(
        driver.cuMemAllocHost(memory.receive(driver.cuMemFreeHost), size),
        "allocating " + std::to_string(size) + " bytes of pinned memory for " +
            what));
  return memory;
}

} // namespace amp::rt::cuda
