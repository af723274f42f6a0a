// A function's float values, gathered into the sets that must share a type.
#pragma once

#include "amp/Dialect/Precision.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace amp {

/// One float type to choose. It is an op's type group, or several where a
/// sequence joins them, since a sequence cannot be cast, or where the ops make
/// up one node.
struct Slot : TypeGroup {
  /// The ops whose groups it holds.
  llvm::SmallVector<mlir::Operation *, 1> ops;
  /// The widest type that a member has now.
  mlir::Type type;
};

using SlotId = unsigned;

/// Constants and casts are in no slot: they supply whatever type is asked for.
class TypeGraph {
public:
  explicit TypeGraph(mlir::func::FuncOp function);

  /// In the order of their ops.
  llvm::ArrayRef<Slot> getSlots() const { return slots; }
  /// Nothing for a value or use that keeps its type.
  std::optional<SlotId> find(mlir::Value definition) const;
  std::optional<SlotId> find(mlir::OpOperand &use) const;
  /// The slot of each float group of an op, in order.
  llvm::ArrayRef<SlotId> getSlotsOf(mlir::Operation *op) const;

private:
  std::vector<Slot> slots;
  llvm::DenseMap<const void *, SlotId> members;
  llvm::DenseMap<mlir::Operation *, llvm::SmallVector<SlotId, 2>> slotsByOp;
};

/// Whether mixed precision chooses among values of this element type: f16, bf16
/// or f32.
bool isMixable(mlir::Type element);

/// The value from which `value` comes through casts that mixed precision may
/// place afresh. It is an integer or f64 if the first of them converts one.
mlir::Value skipCasts(mlir::Value value);
/// The uses of a value, and of those casts of it, other than by such a cast.
llvm::SmallVector<mlir::OpOperand *> getUsesThroughCasts(mlir::Value value);

} // namespace amp
