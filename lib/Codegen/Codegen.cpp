#include "amp/Codegen/Codegen.h"

#include "Graph/Prepare.h"
#include "Simplify/Simplify.h"
#include "Steps/PlanBuilder.h"
#include "Targets/Targets.h"

using namespace mlir;

namespace amp {

void codegen::loadKernelDialects(MLIRContext *context) {
  DialectRegistry registry;
  registerCodegenDialects(registry);
  context->appendDialectRegistry(registry);
  for (StringRef name : registry.getDialectNames())
    context->getOrLoadDialect(name);
}

static codegen::Draft draftAsWritten(func::FuncOp function,
                                     const CodegenOptions &options) {
  codegen::prepare(function, options);
  codegen::Draft draft{{options.target, options.exact, options.tf32},
                       codegen::KernelModule(function.getContext(), options)};
  codegen::PlanBuilder(draft).build(function);
  codegen::planArena(draft.plan);
  return draft;
}

FailureOr<codegen::Draft> codegen::draftPlan(func::FuncOp function,
                                             const CodegenOptions &options) {
  if (options.target.kind == rt::DeviceKind::Cuda &&
      options.target.sm < kOldestSm)
    return emitError(function.getLoc())
           << "cannot compile for sm_" << options.target.sm
           << ": the oldest supported GPU is sm_" << kOldestSm;
  if (failed(checkRunnable(function)))
    return failure();
  loadKernelDialects(function.getContext());
  foldMeasures(function);
  if (!options.exact && failed(simplify(function.front(), options.target)))
    return failure();
  return draftAsWritten(function, options);
}

static FailureOr<rt::Plan> compileKernels(codegen::Draft draft,
                                          const CodegenOptions &options,
                                          Location location) {
  rt::Plan &plan = draft.plan;
  ModuleOp kernels = draft.kernels.getModule();
  bool cuda = options.target.kind == rt::DeviceKind::Cuda;
  if (!draft.kernels.empty() && cuda) {
    FailureOr<std::string> ptx = codegen::compileToPtx(kernels, options);
    if (failed(ptx))
      return failure();
    plan.ptx = std::move(*ptx);
  } else if (!draft.kernels.empty()) {
    auto code = codegen::compileForHost(kernels);
    if (failed(code))
      return failure();
    plan.hostCode = std::move(*code);
  }
  if (rt::Status status = rt::verify(plan); !status.ok())
    return emitError(location, status.message());
  return std::move(plan);
}

FailureOr<rt::Plan> codegen::compileAsWritten(func::FuncOp function,
                                              const CodegenOptions &options) {
  return compileKernels(draftAsWritten(function, options), options,
                        function.getLoc());
}

FailureOr<rt::Plan> compilePlan(func::FuncOp function,
                                const CodegenOptions &options) {
  FailureOr<codegen::Draft> draft = codegen::draftPlan(function, options);
  if (failed(draft))
    return failure();
  return compileKernels(std::move(*draft), options, function.getLoc());
}

std::optional<std::string> findPlanObstacle(func::FuncOp function) {
  std::optional<std::string> first;
  ScopedDiagnosticHandler handler(function.getContext(), [&](Diagnostic &each) {
    first = first.value_or(each.str());
    return success();
  });
  return failed(codegen::checkRunnable(function)) ? first : std::nullopt;
}

void registerCodegenDialects(DialectRegistry &registry) {
  codegen::addKernelDialects(registry);
}

} // namespace amp
