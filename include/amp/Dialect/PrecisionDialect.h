// What a dialect other than amp tells the passes, beside its ops' type groups.
#pragma once

#include "amp/Dialect/Precision.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectInterface.h"

namespace amp {

/// The companion of PrecisionOpInterface, which the dialect's ops implement.
/// Every method but createCast is asked of the dialect's own ops.
class PrecisionDialectInterface
    : public mlir::DialectInterface::Base<PrecisionDialectInterface> {
public:
  explicit PrecisionDialectInterface(mlir::Dialect *dialect) : Base(dialect) {}

  /// The amp op that computes the same from the same leading operands, such as
  /// "amp.matmul", or nothing. The op goes on that one's list, and the guards
  /// take it for that one. One like "amp.cast" is placed afresh, and one like
  /// "amp.constant" is narrowed or cloned, through its payload.
  virtual llvm::StringRef getLikeness(mlir::Operation *op) const { return {}; }

  /// "allow", "infer", "clear" or "deny", or nothing for its likeness's list.
  virtual llvm::StringRef getList(mlir::Operation *op) const { return {}; }

  /// How many of the leading operands the result is computed from. That leaves
  /// out a destination that is only overwritten.
  virtual unsigned getNumInputs(mlir::Operation *op) const {
    return op->getNumOperands();
  }

  /// The likeness's further operands, where the op holds them as numbers: the
  /// limits of "amp.clip", the exponent of "amp.pow", the fill of "amp.pad".
  virtual llvm::SmallVector<double, 2>
  getHeldInputs(mlir::Operation *op) const {
    return {};
  }

  /// For a contraction or a sum: the sizes, perhaps dynamic, whose product is
  /// the number of terms in each element of the result. FLOPs follow from them.
  virtual llvm::SmallVector<int64_t> getSummedSizes(mlir::Operation *op) const {
    return {};
  }

  /// Converts a tensor from f32 to f16 or bf16, or back, or to f64. Null leaves
  /// it to a neighbour's dialect, and in the end to `amp.cast`.
  virtual mlir::Value createCast(mlir::OpBuilder &builder,
                                 mlir::Location location, mlir::Value value,
                                 mlir::Type to) const {
    return {};
  }

  /// Brings the op's attributes and hidden regions into line with its types,
  /// which may have changed. It may erase the ops that fed it and are now
  /// unused.
  virtual void adapt(mlir::Operation *op) const {}
};

/// Whether it is a tensor of f16, bf16, f32 or f64.
bool isFloatTensor(mlir::Value value);

/// One painted group of the float tensors among these uses and definitions,
/// or no group if there are none. It may be f16, bf16, f32 or what it is now.
llvm::SmallVector<TypeGroup, 2>
groupFloats(llvm::ArrayRef<mlir::OpOperand *> uses,
            mlir::ValueRange definitions);
/// The same for all of an op's operands and results.
llvm::SmallVector<TypeGroup, 2> groupFloats(mlir::Operation *op);

/// For a contraction that sums in its result's type: a painted group of its
/// first `factors` operands, and then its other float tensors, which stay wide.
llvm::SmallVector<TypeGroup, 2> groupAccumulating(mlir::Operation *op,
                                                  unsigned factors);

} // namespace amp
