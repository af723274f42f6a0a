// The amp dialect.
#pragma once

#include "amp/Dialect/Precision.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "llvm/ADT/StringMap.h"

namespace amp {

/// What is known of an operand of a foreign op.
struct ForeignOperand {
  mlir::Type type;
  /// Its elements, if it is small and they are all known.
  mlir::DenseElementsAttr value;
};

/// Gives a type for each result of a foreign op, or null where it cannot tell.
/// It emits an error for operands that the op refuses. A type with dynamic
/// sizes may have an `array<i64>` as its encoding, which names each size, or
/// has -1: sizes of one name are equal.
using ForeignShapeRule = std::function<llvm::SmallVector<mlir::Type>(
    mlir::Operation *, llvm::ArrayRef<ForeignOperand>)>;

template <typename Op>
struct Pointwise : mlir::OpTrait::TraitBase<Op, Pointwise> {};
template <typename Op>
struct Reduction : mlir::OpTrait::TraitBase<Op, Reduction> {};

namespace detail {
/// values[index], or null if it is left out.
mlir::Value getPresent(mlir::ValueRange values, unsigned index);
} // namespace detail

} // namespace amp

#include "amp/Dialect/Dialect.h.inc"

#define GET_TYPEDEF_CLASSES
#include "amp/Dialect/Types.h.inc"

#define GET_ATTRDEF_CLASSES
#include "amp/Dialect/Attributes.h.inc"

#define GET_OP_CLASSES
#include "amp/Dialect/Ops.h.inc"
