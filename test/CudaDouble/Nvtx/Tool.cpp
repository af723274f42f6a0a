// A profiler's side of NVTX, which writes ranges to the double's log.
#include "Core/Calls.h"

using namespace amp::cudadouble;

namespace {

using Function = void (*)();

struct CallbacksTable {
  size_t size;
  int (*getFunctions)(int module, Function ***table, unsigned *count);
};

int pushRange(const char *name) {
  log(concat("nvtxRangePush ", name));
  return 0;
}

int popRange() {
  log("nvtxRangePop");
  return 0;
}

} // namespace

// NOLINTNEXTLINE(readability-identifier-naming): NVTX looks for it.
extern "C" int InitializeInjectionNvtx2(const void *(*getTable)(unsigned)) {
  // NVTX_ETID_CALLBACKS, NVTX_CB_MODULE_CORE, and NVTX_CBID_CORE_*.
  constexpr unsigned kCallbacks = 1, kCore = 1, kPushA = 9, kPop = 11;
  const auto *callbacks =
      static_cast<const CallbacksTable *>(getTable(kCallbacks));
  Function **table = nullptr;
  unsigned count = 0;
  if (!callbacks || callbacks->size < sizeof(CallbacksTable) ||
      !callbacks->getFunctions(kCore, &table, &count) || count <= kPop)
    return 0;
  *table[kPushA] = reinterpret_cast<Function>(pushRange);
  *table[kPop] = reinterpret_cast<Function>(popRange);
  return 1;
}
