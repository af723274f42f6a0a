// PTX, compiled by the driver, and launches of its kernels.
#pragma once

#include "Cuda/Device.h"

#include <array>
#include <vector>

namespace amp::rt::cuda {

/// A launch of a kernel whose parameters all take 64 bits.
struct KernelCall {
  CUfunction function = nullptr;
  std::array<int64_t, 3> grid = {1, 1, 1}, block = {1, 1, 1};
  std::vector<uint64_t> parameters;

  Status enqueue(const Device &device);
};

/// Compiles its PTX when a kernel is first asked for.
class Module {
public:
  /// `ptx` ends with a zero byte, and outlives the module.
  Module(const Device &device, const char *ptx) : device(device), ptx(ptx) {}

  Expected<CUfunction> find(const std::string &symbol);

private:
  Status load();

  const Device &device;
  const char *ptx;
  DriverOwned<CUmodule> module;
};

} // namespace amp::rt::cuda
