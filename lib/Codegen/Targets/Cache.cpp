// Keeps compiled kernels on disk, under the code that they were compiled from.
#include "Targets/Targets.h"
#include "amp/Runtime/DiskCache.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"

namespace amp::codegen {

mlir::FailureOr<std::string>
compileOnce(mlir::ModuleOp kernels, llvm::StringRef target,
            llvm::function_ref<mlir::FailureOr<std::string>()> compile) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  kernels->print(stream,
                 mlir::OpPrintingFlags().printGenericOpForm().assumeVerified());
  std::string key =
      "kernels " + target.str() + " " +
      llvm::toHex(llvm::BLAKE3::hash(llvm::arrayRefFromStringRef(text)));

  rt::DiskCache cache = rt::DiskCache::fromEnvironment();
  if (std::optional<std::string> known = cache.find(key))
    return std::move(*known);
  mlir::FailureOr<std::string> code = compile();
  if (mlir::succeeded(code))
    cache.store(key, *code);
  return code;
}

} // namespace amp::codegen
