// Lets the passes treat amp's ops and other dialects' alike.
#pragma once

#include "amp/Dialect/Ops.h"
#include "amp/Dialect/PrecisionDialect.h"

namespace amp {

/// What another dialect says of its op. Null for an amp op.
inline const PrecisionDialectInterface *getDescriber(mlir::Operation *op) {
  mlir::Dialect *dialect = op->getDialect();
  return !dialect || mlir::isa<AmpDialect>(dialect)
             ? nullptr
             : dialect->getRegisteredInterface<PrecisionDialectInterface>();
}

/// The amp op that another dialect's op is like. It is empty unless the op has
/// a result, and the operands that the analyses read.
llvm::StringRef getLikeness(mlir::Operation *op);

/// Whether `op`, which may be null, is one of these or is like one.
template <typename... Ops>
bool isLike(mlir::Operation *op) {
  if (!op || mlir::isa<Ops...>(op))
    return op != nullptr;
  if (!getDescriber(op))
    return false;
  llvm::StringRef name = getLikeness(op);
  return ((name == Ops::getOperationName()) || ...);
}

/// The op that defines `value` if it is like one of these, or null.
template <typename... Ops>
mlir::Operation *getDefiningLike(mlir::Value value) {
  return isLike<Ops...>(value.getDefiningOp()) ? value.getDefiningOp()
                                               : nullptr;
}

/// Whether it has the precision interface, and is not scalar code, as in the
/// body of a linalg op.
bool isDescribed(mlir::Operation *op);
/// Whether it is an `amp.cast`, or another dialect's cast among tensors of f16,
/// bf16 and f32.
bool isCast(mlir::Operation *op);
/// Whether it casts a tensor from one float type to another, f64 included.
bool isFloatCast(mlir::Operation *op);
inline bool isConstant(mlir::Operation *op) { return isLike<ConstantOp>(op); }
/// The readable elements of the constant that defines `value`, or null.
mlir::ElementsAttr getAnyConstant(mlir::Value value);

/// The operands that the op's result is computed from.
mlir::OperandRange getInputs(mlir::Operation *op);
/// Whether it is the group in which another dialect's op sums.
bool isAccumulator(mlir::Operation *op, const TypeGroup &group);

/// The first op under `root` of a dialect other than amp that describes it.
mlir::Operation *findOutsideOp(mlir::Operation *root);

} // namespace amp
