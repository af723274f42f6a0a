// Rewrites that make a fast plan's graph cheaper. Each leaves the ops that it
// replaced in the block, unused.
#pragma once

#include "Graph/Editor.h"
#include "Graph/OpKinds.h"
#include "amp/Codegen/Codegen.h"

namespace amp::codegen {

/// All of those below, in their order.
mlir::LogicalResult simplify(mlir::Block &block, rt::Target target);

/// Drops views that change nothing, merges chains of them, and moves transposes
/// and broadcasts behind elementwise ops.
void tidyViews(mlir::Block &block);
/// Computes now what does not depend on the inputs.
mlir::LogicalResult foldConstants(mlir::Block &block);
/// Gives a product that is reshaped at once that shape from the start, so that
/// what follows it can be its epilogue.
void raiseProducts(mlir::Block &block);
void foldPads(mlir::Block &block);
/// Folds batch norm, and other scales and shifts of channels, into weights.
void foldAffines(mlir::Block &block);
/// Finds written-out GELU, hard swish and softmax.
void recogniseFunctions(mlir::Block &block);
void recogniseAttention(mlir::Block &block, rt::Target target);
/// Makes one product of those that project the same input, as Q, K and V do.
void mergeProjections(mlir::Block &block);
/// Rounds the outputs of low layers up to the eights that tensor cores take.
void padOutputChannels(mlir::Block &block);

/// The ops of the block as it is now, so that a rewrite can add more.
inline SmallVector<Operation *> listOps(mlir::Block &block) {
  return llvm::to_vector(llvm::make_pointer_range(block.without_terminator()));
}

} // namespace amp::codegen
