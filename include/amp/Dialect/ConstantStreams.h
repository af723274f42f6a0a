// Works on large constants a piece at a time, so that none need be in memory.
#pragma once

#include "amp/Dialect/Constants.h"

namespace amp {

/// Gives as many of a constant's bytes as `room` holds, from `offset` on: in
/// `room`, or where they lie. Both are in whole elements. Several threads may
/// call it at once.
using ConstantReader = std::function<llvm::ArrayRef<char>(
    size_t offset, llvm::MutableArrayRef<char> room)>;

/// From now on a large constant that is made from a reader, or converted, holds
/// no bytes until getBytes asks for them. A module with such constants cannot
/// be printed.
void deferConstants(mlir::MLIRContext &context);

mlir::ElementsAttr readElements(mlir::RankedTensorType type,
                                llvm::StringRef name, ConstantReader read);
ConstantReader getReader(mlir::ElementsAttr elements);

/// Fills `bytes` from `offset` on, with several threads if they are many.
void readInParallel(const ConstantReader &read, size_t offset,
                    llvm::MutableArrayRef<char> bytes);

/// `watcher` is told of the bytes of each large constant that is checked or
/// written, on the calling thread. It may be null.
void watchConstants(mlir::MLIRContext &context,
                    std::function<void(size_t)> watcher);
void countAsDone(mlir::MLIRContext &context, size_t bytes);

/// checkFit, which also picks the elements at some ascending positions.
Fit checkFit(mlir::ElementsAttr elements, mlir::Type low,
             llvm::ArrayRef<int64_t> positions,
             llvm::MutableArrayRef<float> picked);

/// Rounds to the nearest values of f16 or bf16.
void roundToLow(llvm::MutableArrayRef<float> values, mlir::Type low);

} // namespace amp
