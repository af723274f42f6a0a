#include "Cuda/DeviceMemory.h"

#include "Plan/Verify.h"
#include "Plan/Views.h"

#include <algorithm>

namespace amp::rt::cuda {

Status DeviceMemory::allocate() {
  AMP_TRY(allocateBuffers());
  AMP_TRY(allocateStaging());
  // On our own stream: it would not wait for a copy on the legacy one.
  Status enqueued = enqueueConstants();
  AMP_TRY(device.synchronize());
  return enqueued;
}

Status DeviceMemory::allocateBuffers() {
  for (const Buffer &buffer : plan.buffers)
    if (buffer.constant)
      constantBytes += alignUp(buffer.size);
  auto slots = device.allocate(plan.arenaSize, "the arena");
  AMP_TRY(slots.status());
  arena = std::move(*slots);
  auto weights = device.allocate(constantBytes, "the constants");
  AMP_TRY(weights.status());
  constants = std::move(*weights);

  CUdeviceptr next = constants.get();
  for (const Buffer &buffer : plan.buffers) {
    addresses.push_back(buffer.constant ? next : arena.get() + buffer.offset);
    if (buffer.constant)
      next += alignUp(buffer.size);
  }
  return {};
}

Status DeviceMemory::allocateStaging() {
  int64_t size = 0;
  for (const std::vector<Port> *ports : {&plan.inputs, &plan.outputs})
    for (const Port &port : *ports)
      size += alignUp(byteSize(port));
  auto pinned = device.allocatePinned(size, "the inputs and outputs");
  AMP_TRY(pinned.status());
  staging = std::move(*pinned);

  auto *next = static_cast<std::byte *>(staging.get());
  for (const Port &port : plan.inputs)
    inputStages.push_back(std::exchange(next, next + alignUp(byteSize(port))));
  for (const Port &port : plan.outputs)
    outputStages.push_back(std::exchange(next, next + alignUp(byteSize(port))));
  return {};
}

Status DeviceMemory::enqueueConstants() const {
  const DriverApi &driver = device.driver;
  for (size_t id = 0; id < plan.buffers.size(); ++id)
    if (const Buffer &buffer = plan.buffers[id];
        buffer.constant && buffer.size > 0)
      AMP_TRY(driver.check(
          driver.cuMemcpyHtoDAsync(addresses[id], buffer.constant.get(),
                                   buffer.size, device.stream()),
          "uploading the constants"));
  return {};
}

CUdeviceptr DeviceMemory::address(const View &view) const {
  return address(view.buffer) + byteOffset(view);
}

void DeviceMemory::stageInputs(std::span<const Tensor> inputs) {
  for (size_t i = 0; i < inputs.size(); ++i)
    std::ranges::copy(inputs[i].data, inputStages[i]);
}

std::vector<Tensor> DeviceMemory::stagedOutputs() const {
  std::vector<Tensor> outputs;
  for (size_t i = 0; i < plan.outputs.size(); ++i) {
    const Port &port = plan.outputs[i];
    outputs.push_back({port.type,
                       port.dims,
                       {outputStages[i], outputStages[i] + byteSize(port)}});
  }
  return outputs;
}

Status DeviceMemory::enqueueUploads() const {
  const DriverApi &driver = device.driver;
  for (size_t i = 0; i < plan.inputs.size(); ++i)
    if (const Port &port = plan.inputs[i]; byteSize(port) > 0)
      AMP_TRY(driver.check(
          driver.cuMemcpyHtoDAsync(address(port.buffer), inputStages[i],
                                   byteSize(port), device.stream()),
          "uploading input '" + port.name + "'"));
  return {};
}

Status DeviceMemory::enqueueDownloads() const {
  const DriverApi &driver = device.driver;
  for (size_t i = 0; i < plan.outputs.size(); ++i)
    if (const Port &port = plan.outputs[i]; byteSize(port) > 0)
      AMP_TRY(driver.check(
          driver.cuMemcpyDtoHAsync(outputStages[i], address(port.buffer),
                                   byteSize(port), device.stream()),
          "downloading output '" + port.name + "'"));
  return {};
}

} // namespace amp::rt::cuda
