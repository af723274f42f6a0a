// Cuts a block into pieces that plans can run, and the host's ops between them.
#pragma once

#include "mlir/IR/Block.h"

namespace amp::exec {

/// Ops that run together. Constants belong to no stage.
struct Stage {
  enum class Kind : uint8_t {
    /// All its shapes follow from its inputs' shapes and its fixed inputs.
    Piece,
    /// One op that no plan can hold: control flow, a routine, a sequence's op.
    Host,
    /// Only arithmetic on sizes and counters, which is not worth a plan.
    Bookkeeping
  };
  Kind kind = Kind::Host;
  /// In the block's order.
  llvm::SmallVector<mlir::Operation *, 1> ops;

  /// Of a piece: what it reads but for constants, and what others read of it.
  llvm::SmallVector<mlir::Value> inputs, outputs;
  /// The inputs whose elements its shapes depend on.
  llvm::DenseSet<mlir::Value> fixed;
  /// Whether it has a product or a convolution.
  bool contracts = false;

  /// The block's values that nothing needs afterwards.
  llvm::SmallVector<mlir::Value> expiring;
};

/// The stages, in the order to run them. Each op goes into the earliest piece
/// that can take it, so independent branches share their pieces.
std::vector<Stage> schedule(mlir::Block &block);

} // namespace amp::exec
