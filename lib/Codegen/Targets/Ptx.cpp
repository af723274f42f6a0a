// Compiles CUDA kernels to one PTX module.
#include "Targets/Targets.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Target/TargetMachine.h"

// libdevice is part of this library, so compiling needs no CUDA toolkit.
asm(".pushsection .rodata\n"
    ".balign 16\n"
    "ampLibdeviceBegin: .incbin \"" AMP_LIBDEVICE "\"\n"
    "ampLibdeviceEnd:\n"
    ".popsection\n");
extern "C" {
[[gnu::visibility("hidden")]] extern const char ampLibdeviceBegin[];
[[gnu::visibility("hidden")]] extern const char ampLibdeviceEnd[];
}

namespace amp::codegen {
namespace {

std::unique_ptr<llvm::TargetMachine> createMachine(int sm, std::string &error) {
  registerTargets();
  llvm::Triple triple("nvptx64-nvidia-cuda");
  const llvm::Target *target =
      llvm::TargetRegistry::lookupTarget(triple, error);
  if (!target)
    return nullptr;
  // A driver compiles PTX for any later chip, but refuses a newer ISA than its
  // own, so this asks for no more than the kernels can use.
  const char *chip = sm >= 90 ? "sm_90" : sm >= 80 ? "sm_80" : "sm_75";
  return std::unique_ptr<llvm::TargetMachine>(
      target->createTargetMachine(triple, chip, "+ptx78", {}, std::nullopt));
}

llvm::Error linkLibdevice(llvm::Module &module) {
  if (llvm::none_of(module, [](const llvm::Function &function) {
        return function.getName().starts_with("__nv_");
      }))
    return llvm::Error::success();
  llvm::StringRef bitcode(ampLibdeviceBegin,
                          ampLibdeviceEnd - ampLibdeviceBegin);
  auto library =
      llvm::getLazyBitcodeModule({bitcode, "libdevice"}, module.getContext());
  if (!library)
    return library.takeError();
  (*library)->setTargetTriple(module.getTargetTriple());
  (*library)->setDataLayout(module.getDataLayout());
  if (llvm::Linker::linkModules(module, std::move(*library),
                                llvm::Linker::LinkOnlyNeeded))
    return llvm::createStringError("the linker refused it");
  for (llvm::GlobalObject &object : module.global_objects()) {
    auto *function = llvm::dyn_cast<llvm::Function>(&object);
    bool isKernel =
        function && function->getCallingConv() == llvm::CallingConv::PTX_Kernel;
    if (!object.isDeclaration() && !isKernel)
      object.setLinkage(llvm::GlobalValue::InternalLinkage);
  }
  return llvm::Error::success();
}

std::string printAsComments(const llvm::Module &module) {
  std::string text, comments;
  llvm::raw_string_ostream(text) << module;
  for (llvm::StringRef line : llvm::split(text, '\n'))
    comments += ("//ir " + line + "\n").str();
  return comments;
}

mlir::FailureOr<std::string> emitPtx(mlir::ModuleOp kernels,
                                     const CodegenOptions &options) {
  mlir::Location location = kernels.getLoc();
  std::string error;
  std::unique_ptr<llvm::TargetMachine> machine =
      createMachine(options.target.sm, error);
  if (!machine)
    return mlir::emitError(location) << "cannot compile for CUDA: " << error;

  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module =
      lowerToLlvm(kernels, rt::DeviceKind::Cuda, *machine, context);
  if (!module)
    return mlir::failure();
  std::string comments = options.embedKernelIR ? printAsComments(*module) : "";
  if (llvm::Error failure = linkLibdevice(*module))
    return mlir::emitError(location)
           << "cannot link libdevice: " << llvm::toString(std::move(failure));
  optimize(*module, *machine);

  llvm::SmallString<0> ptx;
  llvm::raw_svector_ostream stream(ptx);
  llvm::legacy::PassManager passes;
  if (machine->addPassesToEmitFile(passes, stream, nullptr,
                                   llvm::CodeGenFileType::AssemblyFile))
    return mlir::emitError(location, "this LLVM cannot write PTX");
  passes.run(*module);
  return std::string(ptx) + comments;
}

} // namespace

mlir::FailureOr<std::string> compileToPtx(mlir::ModuleOp kernels,
                                          const CodegenOptions &options) {
  std::string target = "sm_" + std::to_string(options.target.sm) +
                       (options.embedKernelIR ? " with IR" : "");
  return compileOnce(kernels, target,
                     [&] { return emitPtx(kernels, options); });
}

} // namespace amp::codegen
