#include "amp/Passes/BriefPipeline.h"
#include "mlir/Pass/PassRegistry.h"

using namespace mlir;
using namespace amp;

static void build(OpPassManager &manager, std::unique_ptr<Pass> paint) {
  manager.addPass(createCheckShapesPass());
  manager.addPass(createRepairPass());
  manager.addPass(std::move(paint));
  manager.addPass(createInsertCastsPass());
  manager.addPass(createCheckTypesPass());
}

void amp::buildMixedPrecisionPipeline(OpPassManager &manager,
                                      const PolicyOptions &options) {
  build(manager, createPaintPass(options));
}

void amp::buildMixedPrecisionPipeline(OpPassManager &manager,
                                      const PolicyOptions &options,
                                      PaintLog *log) {
  build(manager, createPaintPass(options, log));
}

void amp::buildBriefPipeline(OpPassManager &manager,
                             const PolicyOptions &options, PaintLog *log) {
  build(manager, createBriefPaintPass(options, log));
}

void amp::registerPasses(const std::function<PolicyOptions()> &getDefaults) {
  registerPass(createCheckShapesPass);
  registerPass(createRepairPass);
  registerPass([=] { return createPaintPass(getDefaults()); });
  registerPass(createInsertCastsPass);
  registerPass(createCheckTypesPass);
  registerPass(createSpecializePass);
  registerPassPipeline(
      "auto-mixed-precision",
      "Convert to mixed precision; takes amp-paint's options",
      [=](OpPassManager &manager, StringRef options,
          function_ref<LogicalResult(const Twine &)> onError) {
        std::unique_ptr<Pass> paint = createPaintPass(getDefaults());
        LogicalResult parsed = paint->initializeOptions(options, onError);
        build(manager, std::move(paint));
        return parsed;
      },
      [](function_ref<void(const mlir::detail::PassOptions &)>) {});
}
