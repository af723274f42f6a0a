// From a module of kernels to code that a device can run.
#pragma once

#include "amp/Codegen/Codegen.h"
#include "mlir/IR/BuiltinOps.h"

namespace llvm {
class LLVMContext;
class Module;
class TargetMachine;
} // namespace llvm

namespace amp::codegen {

/// The oldest GPU that CUDA 13 drives.
inline constexpr int kOldestSm = 75;

/// These consume the kernels, and report failures at the module's location.
mlir::FailureOr<std::string> compileToPtx(mlir::ModuleOp kernels,
                                          const CodegenOptions &options);
mlir::FailureOr<std::shared_ptr<const rt::HostCode>>
compileForHost(mlir::ModuleOp kernels);

/// What `compile` gives for these kernels, from the disk cache if it is there.
/// `target` names everything else that the result depends on.
mlir::FailureOr<std::string>
compileOnce(mlir::ModuleOp kernels, llvm::StringRef target,
            llvm::function_ref<mlir::FailureOr<std::string>()> compile);

/// Registers both targets, once. LLVM's list of them has no lock, so one could
/// not be added while another thread looks up the other.
void registerTargets();

/// Null on failure. Math that has no instruction becomes calls to libm, or on
/// CUDA to libdevice.
std::unique_ptr<llvm::Module> lowerToLlvm(mlir::ModuleOp kernels,
                                          rt::DeviceKind device,
                                          const llvm::TargetMachine &machine,
                                          llvm::LLVMContext &context);
void optimize(llvm::Module &module, llvm::TargetMachine &machine);

/// What kernels are written in, and lowered through.
void addKernelDialects(mlir::DialectRegistry &registry);
void loadKernelDialects(mlir::MLIRContext *context);

} // namespace amp::codegen
