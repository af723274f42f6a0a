// Lowers kernels to the llvm and nvvm dialects, and those to LLVM IR.
#include "Targets/Targets.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "mlir/Transforms/DialectConversion.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <mutex>

using namespace mlir;

namespace amp::codegen {
namespace {

/// A call would keep a CPU loop from vectorising, so the f32 functions that
/// models spend their time in become polynomials.
void expandHotFunctions(Operation *module) {
  RewritePatternSet patterns(module->getContext());
  populateMathPolynomialApproximationPatterns(patterns, [](StringRef name) {
    return llvm::is_contained(
        {math::ExpOp::getOperationName(), math::TanhOp::getOperationName(),
         math::ErfOp::getOperationName(), math::ErfcOp::getOperationName()},
        name);
  });
  FrozenRewritePatternSet frozen(std::move(patterns));
  // The expansion of erfc holds an exp.
  for (int round = 0; round < 2; ++round)
    walkAndApplyPatterns(module, frozen);
}

/// The name of the op's f64 function in C, or nothing if it is an instruction.
StringRef getLibraryName(Operation *op) {
  if (isa<arith::RemFOp>(op))
    return "fmod";
  if (isa<math::PowFOp>(op))
    return "pow";
  if (isa<math::ExpOp, math::ExpM1Op, math::LogOp, math::Log1pOp, math::SinOp,
          math::CosOp, math::TanhOp, math::ErfOp, math::ErfcOp>(op))
    return op->getName().stripDialect();
  return {};
}

void callLibrary(Operation *module, StringRef prefix) {
  SymbolTable symbols(module);
  module->walk([&](Operation *op) {
    StringRef base = getLibraryName(op);
    if (base.empty())
      return;
    Type type = op->getResult(0).getType();
    std::string name = (prefix + base + (type.isF32() ? "f" : "")).str();
    ImplicitLocOpBuilder b(op->getLoc(), op->getContext());
    auto callee = symbols.lookup<LLVM::LLVMFuncOp>(name);
    if (!callee) {
      SmallVector<Type> parameters(op->getOperandTypes());
      callee = LLVM::LLVMFuncOp::create(
          b, name, LLVM::LLVMFunctionType::get(type, parameters));
      symbols.insert(callee, module->getRegion(0).front().begin());
    }
    b.setInsertionPoint(op);
    op->replaceAllUsesWith(LLVM::CallOp::create(b, callee, op->getOperands()));
    op->erase();
  });
}

LogicalResult convertDialects(Operation *module) {
  MLIRContext *context = module->getContext();
  RewritePatternSet loops(context);
  populateSCFToControlFlowConversionPatterns(loops);
  ConversionTarget flat(*context);
  flat.addIllegalDialect<scf::SCFDialect>();
  flat.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
  if (failed(applyPartialConversion(module, flat, std::move(loops))))
    return failure();

  LLVMTypeConverter converter(context);
  RewritePatternSet patterns(context);
  ConversionTarget target(*context);
  target.addLegalDialect<LLVM::LLVMDialect>();
  target.addIllegalDialect<arith::ArithDialect, math::MathDialect,
                           cf::ControlFlowDialect>();
  arith::populateArithToLLVMConversionPatterns(converter, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
  populateMathToLLVMConversionPatterns(converter, patterns);
  if (isa<gpu::GPUModuleOp>(module)) {
    // At a lower benefit, so that instructions win over libdevice, whose sqrt
    // is approximate.
    configureGpuToNVVMTypeConverter(converter);
    populateGpuToNVVMConversionPatterns(converter, patterns, /*benefit=*/0);
    configureGpuToNVVMConversionLegality(target);
    target.addLegalOp<LLVM::FAbsOp, LLVM::FCeilOp, LLVM::FFloorOp,
                      LLVM::RoundEvenOp, LLVM::SqrtOp>();
  }
  return applyPartialConversion(module, target, std::move(patterns));
}

} // namespace

void addKernelDialects(DialectRegistry &registry) {
  registry.insert<arith::ArithDialect, cf::ControlFlowDialect, gpu::GPUDialect,
                  LLVM::LLVMDialect, math::MathDialect, scf::SCFDialect>();
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  // This adds the nvvm dialect too.
  registerNVVMDialectTranslation(registry);
}

void registerTargets() {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  });
}

/// LLVM's own handler prints, and on an error exits in a way that no host can
/// intercept.
static void handleLlvmDiagnostic(const llvm::DiagnosticInfo *said, void *) {
  if (said->getSeverity() != llvm::DS_Error)
    return;
  std::string text;
  llvm::raw_string_ostream stream(text);
  llvm::DiagnosticPrinterRawOStream printer(stream);
  said->print(printer);
  llvm::report_fatal_error(llvm::StringRef(text), /*gen_crash_diag=*/false);
}

std::unique_ptr<llvm::Module> lowerToLlvm(ModuleOp kernels,
                                          rt::DeviceKind device,
                                          const llvm::TargetMachine &machine,
                                          llvm::LLVMContext &context) {
  context.setDiagnosticHandlerCallBack(handleLlvmDiagnostic);
  if (failed(verify(kernels)))
    return nullptr;
  bool cuda = device == rt::DeviceKind::Cuda;
  Operation *holder =
      cuda ? &kernels.getBody()->front() : kernels.getOperation();
  if (!cuda)
    expandHotFunctions(holder);
  callLibrary(holder, cuda ? "__nv_" : "");
  if (failed(convertDialects(holder)))
    return nullptr;
  if (cuda) {
    Block *outer = kernels.getBody();
    outer->getOperations().splice(outer->end(),
                                  holder->getRegion(0).front().getOperations());
    holder->erase();
  }

  std::unique_ptr<llvm::Module> module =
      translateModuleToLLVMIR(kernels, context, "kernels");
  if (!module)
    return nullptr;
  module->setTargetTriple(machine.getTargetTriple());
  module->setDataLayout(machine.createDataLayout());
  for (llvm::Function &function : *module) {
    function.setDoesNotThrow();
    // What a kernel writes never overlaps anything else that it is given.
    for (llvm::Argument &argument : function.args())
      if (!function.isDeclaration() && argument.getType()->isPointerTy())
        argument.addAttr(llvm::Attribute::NoAlias);
  }
  return module;
}

} // namespace amp::codegen
