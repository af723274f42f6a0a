// The weights that compiling makes.
#pragma once

#include "mlir/IR/BuiltinDialect.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/ADT/StringSet.h"

namespace amp {

/// A resource lives as long as its context, so each compilation would leave
/// behind the weights that it padded or converted. This frees them.
class DerivedWeights {
public:
  explicit DerivedWeights(mlir::MLIRContext &context)
      : manager(mlir::DenseResourceElementsHandle::getManagerInterface(&context)
                    .getBlobManager()) {}
  DerivedWeights(const DerivedWeights &) = delete;
  ~DerivedWeights() {
    for (const std::string &key : keys)
      manager.update(key, mlir::AsmResourceBlob());
  }

  /// Owns the resources that `work` makes.
  void adoptFrom(llvm::function_ref<void()> work) {
    llvm::StringSet<> before;
    manager.getBlobMap(
        [&](const auto &blobs) { before.insert_range(blobs.keys()); });
    work();
    manager.getBlobMap([&](const auto &blobs) {
      for (llvm::StringRef key : blobs.keys())
        if (!before.contains(key))
          keys.push_back(key.str());
    });
  }

private:
  mlir::DialectResourceBlobManager &manager;
  std::vector<std::string> keys;
};

} // namespace amp
