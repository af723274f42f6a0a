// The driver's calls for loading and launching kernels.
#include "Core/Clock.h"
#include "Core/Stream.h"
#include "Driver/Entry.h"
#include "Kernels/Program.h"

#include <cstdio>
#include <cstring>
#include <map>

using namespace amp::cudadouble;

namespace {

struct Function : Object {
  static constexpr const char *kKind = "function";
  static constexpr bool kOwnedByContext = true;
  const HostKernel *kernel = nullptr;
};

struct Module : Object {
  static constexpr const char *kKind = "module";
  static constexpr bool kOwnedByContext = true;
  std::unique_ptr<Program> program;
  std::map<std::string, CUfunction> functions;
};

struct JitLog {
  char *text = nullptr;
  size_t capacity = 0;
};

/// The error log among the JIT options. Sizes travel in the pointers' bits.
JitLog findErrorLog(unsigned count, const CUjit_option *options,
                    void *const *values) {
  JitLog errors;
  for (unsigned i = 0; i < count; ++i) {
    if (options[i] == CU_JIT_ERROR_LOG_BUFFER)
      errors.text = static_cast<char *>(values[i]);
    else if (options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)
      errors.capacity = reinterpret_cast<uintptr_t>(values[i]);
  }
  require(errors.capacity <= UINT32_MAX, CUDA_ERROR_INVALID_VALUE,
          "the log's size is passed by value, not through a pointer");
  return errors;
}

std::string toString(const Dim3 &size) {
  return concat(size[0], 'x', size[1], 'x', size[2]);
}

void checkLaunch(const HostKernel &kernel, Dim3 grid, Dim3 block) {
  constexpr Dim3 kMaxGrid = {INT32_MAX, 65535, 65535};
  constexpr Dim3 kMaxBlock = {1024, 1024, 64};
  uint64_t threads = uint64_t{block[0]} * block[1] * block[2];
  for (size_t i = 0; i < 3; ++i) {
    require(grid[i] != 0 && grid[i] <= kMaxGrid[i], CUDA_ERROR_INVALID_VALUE,
            "a grid of ", toString(grid), " is outside the launch limits");
    require(block[i] != 0 && block[i] <= kMaxBlock[i] && threads <= 1024,
            CUDA_ERROR_INVALID_VALUE, "a block of ", toString(block),
            " is outside the launch limits");
  }
  require((kernel.maxThreads == 0 || threads <= kernel.maxThreads) &&
              (kernel.requiredBlock == Dim3{} || kernel.requiredBlock == block),
          CUDA_ERROR_INVALID_VALUE, "a block of ", toString(block),
          " breaks the launch bounds of ", kernel.name);
}

} // namespace

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image,
                            unsigned numOptions, CUjit_option *options,
                            void **optionValues) {
  return enterContext(__func__, [&] {
    requireSafeDuringCapture("loading a module");
    require(image != nullptr, CUDA_ERROR_INVALID_VALUE, "null image");
    JitLog errors = findErrorLog(numOptions, options, optionValues);
    try {
      auto program =
          std::make_unique<Program>(static_cast<const char *>(image));
      create<Module>(module)->program = std::move(program);
    } catch (const Refusal &refusal) {
      if (errors.text)
        std::snprintf(errors.text, errors.capacity, "%s", refusal.what());
      throw;
    }
  });
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  return cuModuleLoadDataEx(module, image, 0, nullptr, nullptr);
}

CUresult cuModuleUnload(CUmodule hmod) {
  return enterCleanup(__func__, [&] {
    requireSafeDuringCapture("unloading a module");
    std::shared_ptr<Module> module = lookup<Module>(hmod);
    synchronizeDevice();
    for (const auto &[name, function] : module->functions)
      destroy<Function>(function);
    destroy<Module>(hmod);
  });
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod,
                             const char *name) {
  return enterContext(__func__, [&] {
    std::shared_ptr<Module> module = lookup<Module>(hmod);
    const HostKernel &kernel = module->program->kernel(name);
    CUfunction &function = module->functions[name];
    if (!function)
      create<Function>(&function)->kernel = &kernel;
    give(hfunc, function);
  });
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY,
                        unsigned gridDimZ, unsigned blockDimX,
                        unsigned blockDimY, unsigned blockDimZ,
                        unsigned sharedMemBytes, CUstream hStream,
                        void **kernelParams, void **extra) {
  return enterContext(__func__, [&] {
    const HostKernel &kernel = *lookup<Function>(f)->kernel;
    Dim3 grid = {gridDimX, gridDimY, gridDimZ};
    Dim3 block = {blockDimX, blockDimY, blockDimZ};
    checkLaunch(kernel, grid, block);
    require(sharedMemBytes == 0 && !extra, CUDA_ERROR_NOT_SUPPORTED,
            "the double does not model dynamic shared memory or `extra`");

    // The values are copied now, which is what freezes them into a graph.
    std::vector<uint64_t> parameters(kernel.parameters.size());
    for (size_t i = 0; i < parameters.size(); ++i) {
      require(kernelParams && kernelParams[i], CUDA_ERROR_INVALID_VALUE,
              "parameter ", i, " of ", kernel.name, " is missing");
      std::memcpy(&parameters[i], kernelParams[i], kernel.parameters[i].size);
    }
    findStream(hStream)->enqueue([=] {
      runGrid(*lookup<Function>(f)->kernel, grid, block, parameters.data());
      passTime(kKernelMilliseconds);
    });
    log(concat("cuLaunchKernel name=", kernel.name, " grid=", toString(grid),
               " block=", toString(block)));
  });
}
