// Passes that print what the code generator makes of each function. They write
// to stdout, and leave the module as it was.
#include "Steps/PlanBuilder.h"
#include "mlir/Pass/Pass.h"
#include "llvm/Support/Format.h"

using namespace mlir;

namespace amp::codegen {
namespace {

class PlanPrinter {
public:
  PlanPrinter(const rt::Plan &plan, raw_ostream &os) : plan(plan), os(os) {}

  void print() {
    os << "arena " << plan.arenaSize << "\n";
    for (auto [id, buffer] : llvm::enumerate(plan.buffers))
      if (!buffer.constant)
        os << "slot %" << id << ": " << buffer.size << " bytes at "
           << buffer.offset << "\n";
    for (const rt::Port &port : plan.inputs)
      printPort("input", port);
    for (const rt::Step &step : plan.steps)
      std::visit([&](const auto &work) { printStep(step.name, work); },
                 step.work);
    for (const rt::Port &port : plan.outputs)
      printPort("output", port);
  }

private:
  /// %3 is a slot, and #3 a constant.
  std::string getName(rt::BufferId id, int64_t offset = 0) const {
    std::string name =
        (plan.buffers[id].constant ? "#" : "%") + std::to_string(id);
    return offset == 0 ? name : name + "+" + std::to_string(offset);
  }

  void printPort(StringRef role, const rt::Port &port) {
    os << role << " '" << port.name << "' " << getName(port.buffer) << " "
       << rt::toString(port.type) << " " << rt::toString(port.dims) << "\n";
  }

  void printView(StringRef role, const rt::View &view) {
    os << "  " << role << " " << getName(view.buffer, view.offset) << " "
       << rt::toString(view.type) << " " << rt::toString(view.dims)
       << " strides ";
    llvm::interleave(view.strides, os, ",");
    os << "\n";
  }

  template <typename LibraryStep>
  void printEpilogue(const LibraryStep &step) {
    if (step.bias)
      printView("bias", *step.bias);
    if (step.residual)
      printView("residual", *step.residual);
    if (step.activation != rt::Activation::None)
      os << "  " << rt::kActivations[static_cast<size_t>(step.activation)]
         << "\n";
    printView("out", step.out);
  }

  void printStep(StringRef name, const rt::MatmulStep &step) {
    os << "matmul '" << name << "'\n";
    printView("lhs", step.lhs);
    printView("rhs", step.rhs);
    printEpilogue(step);
  }

  void printStep(StringRef name, const rt::ConvStep &step) {
    os << "conv '" << name << "'\n";
    printView("input", step.input);
    printView("filter", step.filter);
    printEpilogue(step);
  }

  void printStep(StringRef name, const rt::AttentionStep &step) {
    os << "attention '" << name << "' scale " << llvm::format("%g", step.scale)
       << "\n";
    printView("query", step.query);
    printView("key", step.key);
    printView("value", step.value);
    if (step.bias)
      printView("bias", *step.bias);
    printView("out", step.out);
  }

  void printStep(StringRef name, const rt::KernelStep &step) {
    os << "kernel '" << name << "' @" << step.symbol;
    for (const rt::KernelArgument &argument : step.arguments)
      os << (argument.writes ? " -> " : " ")
         << getName(argument.buffer, argument.byteOffset);
    if (plan.target.kind == rt::DeviceKind::Cuda)
      os << " grid " << step.grid[0] << " block " << step.block[0] << "\n";
    else
      os << " items " << step.workItems << "\n";
  }

  const rt::Plan &plan;
  raw_ostream &os;
};

/// Calls Output::show with a copy of each function.
template <typename Output>
struct PrintPass : PassWrapper<PrintPass<Output>, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(PrintPass)

  PrintPass() = default;
  // Options belong to one pass, which copies their values itself.
  PrintPass(const PrintPass &other)
      : PassWrapper<PrintPass, OperationPass<ModuleOp>>(other) {}

  StringRef getArgument() const override { return Output::kArgument; }
  StringRef getDescription() const override { return Output::kDescription; }
  void getDependentDialects(DialectRegistry &registry) const override {
    registerCodegenDialects(registry);
  }

  void runOnOperation() override {
    ModuleOp module = this->getOperation();
    CodegenOptions options;
    options.exact = exact;
    if (StringRef name = target; name != "cpu") {
      options.target.kind = rt::DeviceKind::Cuda;
      if (!name.consume_front("sm_") ||
          name.getAsInteger(10, options.target.sm)) {
        emitError(module.getLoc()) << "target '" << StringRef(target)
                                   << "' is neither cpu nor like sm_80";
        return this->signalPassFailure();
      }
    }
    for (func::FuncOp function : module.getOps<func::FuncOp>()) {
      OwningOpRef<func::FuncOp> copy = function.clone();
      if (failed(Output::show(*copy, options)))
        this->signalPassFailure();
    }
    llvm::outs().flush();
    this->markAllAnalysesPreserved();
  }

  Pass::Option<std::string> target{
      *this, "target", llvm::cl::desc("cpu, or a GPU such as sm_80"),
      llvm::cl::init("cpu")};
  Pass::Option<bool> exact{*this, "exact",
                           llvm::cl::desc("Make an exact plan")};
};

struct PlanOutput {
  static constexpr StringLiteral kArgument = "amp-print-plan",
                                 kDescription =
                                     "Print each function's slots and steps";
  static LogicalResult show(func::FuncOp function,
                            const CodegenOptions &options) {
    FailureOr<rt::Plan> plan = compilePlan(function, options);
    if (failed(plan))
      return failure();
    llvm::outs() << "plan @" << function.getName() << "\n";
    PlanPrinter(*plan, llvm::outs()).print();
    return success();
  }
};

struct KernelsOutput {
  static constexpr StringLiteral
      kArgument = "amp-print-kernels",
      kDescription = "Print each function's kernels, before they are lowered";
  static LogicalResult show(func::FuncOp function,
                            const CodegenOptions &options) {
    FailureOr<Draft> draft = draftPlan(function, options);
    if (failed(draft))
      return failure();
    llvm::outs() << "// kernels @" << function.getName() << "\n"
                 << draft->kernels.getModule() << "\n";
    return success();
  }
};

struct PtxOutput {
  static constexpr StringLiteral kArgument = "amp-print-ptx",
                                 kDescription = "Print each function's PTX";
  static LogicalResult show(func::FuncOp function,
                            const CodegenOptions &options) {
    if (options.target.kind != rt::DeviceKind::Cuda)
      return emitError(function.getLoc(), "PTX needs a target such as sm_80");
    FailureOr<rt::Plan> plan = compilePlan(function, options);
    if (failed(plan))
      return failure();
    llvm::outs() << plan->ptx;
    return success();
  }
};

} // namespace
} // namespace amp::codegen

void amp::registerCodegenPasses() {
  using namespace codegen;
  PassRegistration<PrintPass<PlanOutput>>();
  PassRegistration<PrintPass<KernelsOutput>>();
  PassRegistration<PrintPass<PtxOutput>>();
}
