// One GPU: its libraries, its context, and the stream that all work goes to.
#pragma once

#include "Cuda/Owned.h"
#include "Cuda/Symbols.h"

#include <map>
#include <memory>
#include <mutex>

namespace amp::rt::cuda {

template <typename Handle>
using DriverOwned = Owned<Handle, CUresult>;
template <typename Handle>
using CublasLtOwned = Owned<Handle, cublasStatus_t>;

/// The libraries take device addresses as pointers.
inline void *toPointer(CUdeviceptr address) {
  return reinterpret_cast<void *>(address); // NOLINT(performance-no-int-to-ptr)
}

/// An environment variable that is "0" for off, and anything else for on.
bool readSwitch(const char *name, bool otherwise);

/// Gives the number of GPUs, and fails if there is none.
Expected<int> startDriver(const DriverApi &driver);

struct Card {
  CUdevice handle;
  std::string name;
  int sm;

  std::string describe() const {
    return name + " (sm_" + std::to_string(sm) + ")";
  }
};
Expected<Card> queryCard(const DriverApi &driver, int index);

/// "13.0" for 13000.
std::string printCudaVersion(int version);

class Device {
public:
  /// The first GPU that CUDA_VISIBLE_DEVICES leaves.
  static Expected<std::unique_ptr<Device>> open(const DriverApi &driver);
  ~Device();

  /// Makes the context current, and keeps other threads off the stream. Every
  /// use of the device, destroying a handle included, happens inside one.
  class Scope {
  public:
    explicit Scope(Device &device);
    ~Scope();
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;

    /// Fails if the context could not be entered, or if the GPU has faulted.
    Status status() const;

  private:
    Device &device;
    std::scoped_lock<std::recursive_mutex> lock;
    CUresult pushed;
  };

  /// Waits for the stream. A fault on the GPU surfaces here, and spoils the
  /// context until the process ends, so every later Scope reports it.
  Status synchronize();

  /// Null for 0 bytes, which the driver refuses.
  Expected<DriverOwned<CUdeviceptr>> allocate(int64_t size,
                                              const std::string &what) const;
  Expected<DriverOwned<void *>> allocatePinned(int64_t size,
                                               const std::string &what) const;

  CUdevice ordinal() const { return card; }
  CUstream stream() const { return ownedStream.get(); }
  cublasLtHandle_t cublasLtHandle() const { return ownedCublasLt.get(); }
  cudnnHandle_t cudnnHandle() const { return ownedCudnn.get(); }

  DriverApi driver;
  CublasLtApi cublasLt;
  CudnnApi cudnn;
  std::string name;
  int sm = 0;
  /// The Tuner's results by problem, which every plan on the device shares.
  std::map<std::string, std::string> winners;

private:
  explicit Device(const DriverApi &driver) : driver(driver) {}
  Status findCard();
  Status openLibraries();
  Status createHandles();

  CUdevice card = 0;
  CUcontext context = nullptr;
  DriverOwned<CUstream> ownedStream;
  CublasLtOwned<cublasLtHandle_t> ownedCublasLt;
  Owned<cudnnHandle_t, cudnnStatus_t> ownedCudnn;
  std::recursive_mutex mutex;
  Status fault;
};

} // namespace amp::rt::cuda
