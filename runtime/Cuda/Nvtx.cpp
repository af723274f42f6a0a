// NVTX 3 has no library. A program opens the tool's, and hands it tables of
// slots in which the tool puts its functions. This is the program's side of
// that binary interface (nvtxDetail/nvtxTypes.h), for the two calls we make.
#include "Cuda/Nvtx.h"

#include <array>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <dlfcn.h>
#include <mutex>

namespace amp::rt::cuda {
namespace {

using NvtxSlot = void (*)();

/// The slots in each of NVTX's modules, whose first, like the first module, is
/// unused. A tool may ask for any module, though we call only into the core.
constexpr std::array<unsigned, 7> kModuleSizes = {0, 16, 9, 15, 7, 16, 7};
constexpr size_t kCoreModule = 1, kRangePushA = 9, kRangePop = 11;

struct NvtxModule {
  std::array<NvtxSlot, 16> slots = {};
  /// Ends with a null.
  std::array<NvtxSlot *, 17> table = {};
};
std::array<NvtxModule, kModuleSizes.size()> nvtxModules;
std::atomic<bool> hasNvtxTool = false;

int giveFunctionTable(unsigned module, NvtxSlot ***table, unsigned *size) {
  if (module == 0 || module >= kModuleSizes.size())
    return 0;
  NvtxModule &wanted = nvtxModules[module];
  for (unsigned i = 1; i < kModuleSizes[module]; ++i)
    wanted.table[i] = &wanted.slots[i];
  if (table)
    *table = wanted.table.data();
  if (size)
    *size = kModuleSizes[module];
  return 1;
}

const void *giveExportTable(uint32_t id) {
  constexpr uint32_t kCallbacksId = 1, kVersionId = 3;
  static const struct Callbacks {
    size_t size = sizeof(Callbacks);
    decltype(&giveFunctionTable) getFunctionTable = giveFunctionTable;
  } kCallbacks;
  static const struct Version {
    size_t size = sizeof(Version);
    uint32_t version = 3, reserved = 0;
    void (*setToolVersion)(uint32_t) = [](uint32_t) {};
  } kVersion;
  if (id == kCallbacksId)
    return &kCallbacks;
  return id == kVersionId ? &kVersion : nullptr;
}

} // namespace

void attachNvtxTool() {
  static std::mutex mutex;
  std::scoped_lock lock(mutex);
  const char *path = secure_getenv("NVTX_INJECTION64_PATH");
  if (hasNvtxTool || !path || *path == '\0')
    return;
  void *tool = dlopen(path, RTLD_LAZY);
  if (!tool)
    return;
  auto *start = reinterpret_cast<int (*)(decltype(&giveExportTable))>(
      dlsym(tool, "InitializeInjectionNvtx2"));
  const auto &core = nvtxModules[kCoreModule].slots;
  hasNvtxTool = start && start(giveExportTable) != 0 && core[kRangePushA] &&
                core[kRangePop];
}

NvtxRange::NvtxRange(const std::string &name) : isOpen(hasNvtxTool) {
  if (isOpen)
    reinterpret_cast<int (*)(const char *)>(
        nvtxModules[kCoreModule].slots[kRangePushA])(name.c_str());
}

NvtxRange::~NvtxRange() {
  if (isOpen)
    reinterpret_cast<int (*)()>(nvtxModules[kCoreModule].slots[kRangePop])();
}

} // namespace amp::rt::cuda
