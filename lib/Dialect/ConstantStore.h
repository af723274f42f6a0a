// What a context knows of its large constants, beside their bytes.
#pragma once

#include "amp/Dialect/ConstantStreams.h"
#include "mlir/IR/DialectInterface.h"

namespace amp {

/// Smaller constants cost more to keep track of than to read again.
inline constexpr int64_t kLargeConstant = 4096;

struct ConstantStore : mlir::DialectInterface::Base<ConstantStore> {
  explicit ConstantStore(mlir::Dialect *dialect) : Base(dialect) {}
  static ConstantStore &of(mlir::MLIRContext *context);

  bool defers = false;
  std::function<void(size_t)> watcher;
  /// Of the resources that have no bytes yet.
  llvm::DenseMap<mlir::Attribute, ConstantReader> readers;
  llvm::DenseMap<std::pair<mlir::Attribute, mlir::Type>, Fit> fits;
};

/// A resource's key is printed as an identifier.
std::string makeResourceKey(llvm::StringRef name);
size_t getByteSize(mlir::ShapedType type);
/// Reads all of a constant into memory of its own.
ConstantBytes readWhole(const ConstantReader &read, size_t size);

/// Few enough to stay in a core's cache.
inline constexpr size_t kPieceBytes = size_t{1} << 18;
/// Calls `visit` with the start and the length of each piece of `size` bytes,
/// in any order, and on several threads if there are many.
void forEachPiece(size_t size, llvm::function_ref<void(size_t, size_t)> visit);

} // namespace amp
