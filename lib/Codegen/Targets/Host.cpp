// Compiles CPU kernels for this processor, into this process.
#include "Targets/Targets.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/CompileUtils.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/Target/TargetMachine.h"

#include <cmath>
#include <cstring>

namespace orc = llvm::orc;

namespace amp::codegen {
namespace {

class JitCode final : public rt::HostCode {
public:
  rt::HostKernel find(const std::string &symbol) const override {
    return kernels.lookup(symbol);
  }

  std::unique_ptr<orc::LLJIT> jit;
  llvm::StringMap<rt::HostKernel> kernels;
};

template <typename From, typename To>
To convertFloat(From x) {
  return static_cast<To>(x);
}

/// Everything that compiled code may call. The process need not export these,
/// and libamp.so does not.
orc::SymbolMap getHelpers(orc::LLJIT &jit) {
  orc::SymbolMap helpers;
  auto add = [&](llvm::StringRef name, auto *function) {
    helpers[jit.mangleAndIntern(name)] = {orc::ExecutorAddr::fromPtr(function),
                                          llvm::JITSymbolFlags::Exported |
                                              llvm::JITSymbolFlags::Callable};
  };
  // Besides what the kernels name: what LLVM rewrites that to, and what stands
  // in for the instructions that an old processor lacks.
#define AMP_MATH(name, ...)                                                    \
  add(#name, static_cast<double (*)(__VA_ARGS__)>(::name));                    \
  add(#name "f", ::name##f)
  AMP_MATH(ceil, double);
  AMP_MATH(cos, double);
  AMP_MATH(erf, double);
  AMP_MATH(erfc, double);
  AMP_MATH(exp, double);
  AMP_MATH(exp2, double);
  AMP_MATH(exp10, double);
  AMP_MATH(expm1, double);
  AMP_MATH(floor, double);
  AMP_MATH(fma, double, double, double);
  AMP_MATH(fmod, double, double);
  AMP_MATH(ldexp, double, int);
  AMP_MATH(log, double);
  AMP_MATH(log1p, double);
  AMP_MATH(pow, double, double);
  AMP_MATH(sin, double);
  AMP_MATH(sqrt, double);
  AMP_MATH(tanh, double);
#undef AMP_MATH
  add("roundeven", static_cast<double (*)(double)>(::nearbyint));
  add("roundevenf", ::nearbyintf);
  add("sincos", ::sincos);
  add("sincosf", ::sincosf);
  add("memcpy", ::memcpy);
  add("memmove", ::memmove);
  add("memset", ::memset);
  add("__extendhfsf2", convertFloat<_Float16, float>);
  add("__extendhfdf2", convertFloat<_Float16, double>);
  add("__truncsfhf2", convertFloat<float, _Float16>);
  add("__truncdfhf2", convertFloat<double, _Float16>);
  return helpers;
}

/// Puts a function with HostKernel's signature in front of `kernel`, which has
/// the work items and then each pointer as parameters.
void addEntry(llvm::Function &kernel) {
  std::string name = kernel.getName().str();
  kernel.setName(name + "_body");
  kernel.setLinkage(llvm::GlobalValue::InternalLinkage);
  kernel.addFnAttr(llvm::Attribute::NoInline);

  llvm::IRBuilder<> b(kernel.getContext());
  llvm::Type *pointer = b.getPtrTy(), *i64 = b.getInt64Ty();
  auto *entry = llvm::Function::Create(
      llvm::FunctionType::get(b.getVoidTy(), {pointer, pointer, i64, i64},
                              false),
      llvm::GlobalValue::ExternalLinkage, name, kernel.getParent());
  entry->setDoesNotThrow();
  b.SetInsertPoint(llvm::BasicBlock::Create(b.getContext(), "", entry));
  llvm::SmallVector<llvm::Value *> operands = {entry->getArg(2),
                                               entry->getArg(3)};
  for (size_t i = 0; i + 2 < kernel.arg_size(); ++i)
    operands.push_back(b.CreateLoad(
        pointer, b.CreateConstGEP1_64(pointer, entry->getArg(0), i)));
  b.CreateCall(&kernel, operands);
  b.CreateRetVoid();
}

/// An object file's bytes.
mlir::FailureOr<std::string> emitObject(mlir::ModuleOp kernels,
                                        llvm::ArrayRef<std::string> names,
                                        orc::JITTargetMachineBuilder host) {
  auto complain = [&](llvm::Error error) {
    return mlir::emitError(kernels.getLoc(), llvm::toString(std::move(error)));
  };
  auto machine = host.createTargetMachine();
  if (!machine)
    return complain(machine.takeError());
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module =
      lowerToLlvm(kernels, rt::DeviceKind::Cpu, **machine, context);
  if (!module)
    return mlir::failure();
  for (const std::string &name : names)
    addEntry(*module->getFunction(name));
  optimize(*module, **machine);
  auto object = orc::SimpleCompiler(**machine)(*module);
  if (!object)
    return complain(object.takeError());
  return (*object)->getBuffer().str();
}

llvm::Error compile(mlir::ModuleOp kernels, JitCode &code) {
  auto host = orc::JITTargetMachineBuilder::detectHost();
  if (!host)
    return host.takeError();
  // The linker may place code and constants anywhere.
  host->setRelocationModel(llvm::Reloc::PIC_)
      .setCodeModel(llvm::CodeModel::Small);
  std::vector<std::string> names, features = host->getFeatures().getFeatures();
  for (auto function : kernels.getOps<mlir::LLVM::LLVMFuncOp>())
    if (!function.isExternal())
      names.push_back(function.getName().str());
  llvm::sort(features);
  mlir::FailureOr<std::string> object =
      compileOnce(kernels, host->getCPU() + llvm::join(features, ""),
                  [&] { return emitObject(kernels, names, *host); });
  if (mlir::failed(object))
    return llvm::createStringError("the kernels did not lower");

  if (llvm::Error error = orc::LLJITBuilder()
                              .setJITTargetMachineBuilder(std::move(*host))
                              .setLinkProcessSymbolsByDefault(false)
                              .setPlatformSetUp(orc::setUpInactivePlatform)
                              .create()
                              .moveInto(code.jit))
    return error;
  orc::LLJIT &jit = *code.jit;
  if (llvm::Error error =
          jit.getMainJITDylib().define(orc::absoluteSymbols(getHelpers(jit))))
    return error;
  if (llvm::Error error =
          jit.addObjectFile(llvm::MemoryBuffer::getMemBufferCopy(*object)))
    return error;
  for (const std::string &name : names) {
    llvm::Expected<orc::ExecutorAddr> address = jit.lookup(name);
    if (!address)
      return address.takeError();
    code.kernels[name] = address->toPtr<rt::HostKernel>();
  }
  return llvm::Error::success();
}

} // namespace

mlir::FailureOr<std::shared_ptr<const rt::HostCode>>
compileForHost(mlir::ModuleOp kernels) {
  registerTargets();
  auto code = std::make_shared<JitCode>();
  if (llvm::Error error = compile(kernels, *code))
    return mlir::emitError(kernels.getLoc())
           << "cannot compile for this processor: "
           << llvm::toString(std::move(error));
  return std::shared_ptr<const rt::HostCode>(std::move(code));
}

} // namespace amp::codegen
