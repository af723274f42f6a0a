#include "Cuda/Module.h"

namespace amp::rt::cuda {

Status KernelCall::enqueue(const Device &device) {
  std::vector<void *> addresses;
  addresses.reserve(parameters.size());
  for (uint64_t &parameter : parameters)
    addresses.push_back(&parameter);
  const DriverApi &driver = device.driver;
  return driver.check(driver.cuLaunchKernel(function, grid[0], grid[1], grid[2],
                                            block[0], block[1], block[2],
                                            /*sharedMemBytes=*/0,
                                            device.stream(), addresses.data(),
                                            /*extra=*/nullptr),
                      "launching the kernel");
}

Status Module::load() {
  std::vector<char> log(8192);
  std::array options = {CU_JIT_ERROR_LOG_BUFFER,
                        CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  // The size is passed in place of a pointer, not through one.
  std::array<void *, 2> values = {log.data(), toPointer(log.size() - 1)};
  const DriverApi &driver = device.driver;
  Status status = driver.check(
      driver.cuModuleLoadDataEx(module.receive(driver.cuModuleUnload), ptx,
                                options.size(), options.data(), values.data()),
      "compiling PTX for sm_" + std::to_string(device.sm));
  if (status.ok() || log[0] == '\0')
    return status;
  return Status::error(status.message() + "\n" + log.data());
}

Expected<CUfunction> Module::find(const std::string &symbol) {
  if (!module.get())
    AMP_TRY(load());
  CUfunction function = nullptr;
  AMP_TRY(device.driver.check(device.driver.cuModuleGetFunction(
                                  &function, module.get(), symbol.c_str()),
                              "finding the kernel '" + symbol + "'"));
  return function;
}

} // namespace amp::rt::cuda
