// Arrays in GPU memory that the caller owns, or is given.
#pragma once

#include "Cuda/Device.h"
#include "amp/Runtime/Backend.h"

namespace amp::rt::cuda {

// All of these are called inside a Device::Scope.

/// Memory that may outlive the device, and be freed on any thread.
Expected<std::shared_ptr<void>> allocateShared(Device &device, int64_t size);

/// Fails unless the array is in this GPU's memory. A copy from anywhere else
/// could fault, which would end CUDA for the whole process.
Status checkOnDevice(const Device &device, const DeviceTensor &tensor);

/// Makes the device's stream wait for the work that `producer` has now.
Status waitForStream(const Device &device, void *producer);

Expected<Tensor> download(Device &device, const DeviceTensor &tensor,
                          void *producer);
Expected<DeviceTensor> upload(Device &device, const Tensor &tensor);

inline CUdeviceptr addressOf(const DeviceTensor &tensor) {
  return reinterpret_cast<CUdeviceptr>(tensor.data.get());
}

} // namespace amp::rt::cuda
