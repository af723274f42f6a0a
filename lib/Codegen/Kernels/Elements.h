// The arithmetic of every op, from an index to the element that lies there.
// Both targets share it, and differ only in how they loop.
#pragma once

#include "Graph/OpKinds.h"
#include "Kernels/KernelBuilder.h"
#include "Kernels/Storage.h"

namespace amp::codegen {

/// Folds the current row in the way that suits a target. The result is there
/// for every thread that works on the row.
using RowFolder = llvm::function_ref<Scalars(
    const Scalars &identity, llvm::function_ref<Scalars(const Index &)> read,
    llvm::function_ref<Scalars(const Scalars &, const Scalars &)> combine)>;

class Elements {
public:
  Elements(KernelBuilder &builder, Storage &storage, bool exact)
      : builder(builder), storage(storage), exact(exact) {}

  /// Loads a stored element, and computes any other.
  Scalar get(Value tensor, const Index &index);
  /// The same for an operand that broadcasts to `index`.
  Scalar getBroadcast(Value tensor, const Index &index) {
    return get(tensor, broadcastIndex(index, getShape(tensor)));
  }
  /// The element of a tensor that has only one.
  Scalar getOnly(Value tensor) { return getBroadcast(tensor, {}); }

  /// Computes a Row op's statistics for the current row. Until then, its result
  /// cannot be asked for.
  void enterRow(Operation *op, RowFolder foldRow);

  KernelBuilder &builder;
  Storage &storage;
  /// Where it is known only at run time, the length of every row.
  std::optional<Scalar> rowLength;
  /// Whether a thread takes several neighbours, whose loads a branch would
  /// part.
  bool mergesLoads = false;

private:
  Scalar compute(Value result, const Index &index);

  bool exact;
  llvm::DenseMap<Operation *, Scalars> statistics;
};

// One for each family. The result may still need converting to the op's type.
Scalar emitPointwise(Elements &elements, Operation *op, const Index &index);
Scalar emitMovement(Elements &elements, Operation *op, const Index &index);
Scalar emitWindow(Elements &elements, Operation *op, const Index &index);
Scalar emitResize(Elements &elements, ResizeOp op, const Index &index);
Scalars emitStatistics(Elements &elements, Operation *op, RowFolder foldRow);
Scalar emitRowResult(Elements &elements, Operation *op,
                     const Scalars &statistics, const Index &index);

} // namespace amp::codegen
