#include "Cuda/DeviceMemory.h"

#include "Cuda/Transfers.h"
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

void DeviceMemory::stageInputs(std::span<const RunInput> inputs) {
  for (size_t i = 0; i < inputs.size(); ++i)
    if (inputs[i].host)
      std::ranges::copy(inputs[i].host->data, inputStages[i]);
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

Status DeviceMemory::enqueueUploads(std::span<const RunInput> inputs) const {
  const DriverApi &driver = device.driver;
  for (size_t i = 0; i < plan.inputs.size(); ++i)
    if (const Port &port = plan.inputs[i]; inputs[i].host && byteSize(port) > 0)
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

Status DeviceMemory::enqueueImports(std::span<const RunInput> inputs,
                                    void *producer) const {
  if (std::ranges::none_of(inputs, &RunInput::device))
    return {};
  AMP_TRY(waitForStream(device, producer));
  const DriverApi &driver = device.driver;
  for (size_t i = 0; i < plan.inputs.size(); ++i) {
    const Port &port = plan.inputs[i];
    if (!inputs[i].device || byteSize(port) == 0)
      continue;
    std::string input = "input '" + port.name + "'";
    AMP_TRY(checkOnDevice(device, *inputs[i].device).within(input));
    AMP_TRY(driver.check(driver.cuMemcpyDtoDAsync(
                             address(port.buffer), addressOf(*inputs[i].device),
                             byteSize(port), device.stream()),
                         "copying " + input));
  }
  return {};
}

Expected<std::vector<DeviceTensor>> DeviceMemory::allocateOutputs() const {
  // One allocation, since each costs as much as a small run.
  int64_t size = 0;
  for (const Port &port : plan.outputs)
    size += alignUp(byteSize(port));
  Expected<std::shared_ptr<void>> block = allocateShared(device, size);
  AMP_TRY(block.status());
  std::vector<DeviceTensor> outputs;
  auto next = reinterpret_cast<CUdeviceptr>(block->get());
  for (const Port &port : plan.outputs) {
    outputs.push_back({port.type,
                       port.dims,
                       {*block, byteSize(port) ? toPointer(next) : nullptr}});
    next += alignUp(byteSize(port));
  }
  return outputs;
}

Status
DeviceMemory::enqueueExports(std::span<const DeviceTensor> outputs) const {
  const DriverApi &driver = device.driver;
  for (size_t i = 0; i < outputs.size(); ++i)
    if (const Port &port = plan.outputs[i]; byteSize(port) > 0)
      AMP_TRY(driver.check(
          driver.cuMemcpyDtoDAsync(addressOf(outputs[i]), address(port.buffer),
                                   byteSize(port), device.stream()),
          "copying output '" + port.name + "'"));
  return {};
}

} // namespace amp::rt::cuda
