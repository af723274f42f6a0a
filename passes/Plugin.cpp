// The entry points that mlir-opt's --load-pass-plugin and --load-dialect-plugin
// look for. Either gives the passes; the second also lets amp ops be parsed.

#include "amp/Dialect/Ops.h"
#include "amp/Passes/Passes.h"
#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "llvm/Config/llvm-config.h"

#include <mutex>

static void registerPassesOnce() {
  static std::once_flag flag;
  std::call_once(flag, [] { amp::registerPasses(); });
}

extern "C" mlir::PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "amp-opt", LLVM_VERSION_STRING,
          registerPassesOnce};
}

extern "C" mlir::DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "amp-opt", LLVM_VERSION_STRING,
          [](mlir::DialectRegistry *registry) {
            registry->insert<amp::AmpDialect>();
            registerPassesOnce();
          }};
}
