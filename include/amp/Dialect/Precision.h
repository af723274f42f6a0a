// The precision interface, and the float types that it speaks of.
#pragma once

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/OpDefinition.h"

namespace amp {

/// A set of the float types f16, bf16, f32 and f64, as bits.
using FloatSet = unsigned;
inline constexpr FloatSet kF16 = 1, kBF16 = 2, kF32 = 4, kF64 = 8;
inline constexpr FloatSet kAnyFloat = kF16 | kBF16 | kF32 | kF64;

/// The set of just `element`; empty for any other type, 8-bit floats included.
FloatSet toFloatSet(mlir::Type element);
/// The members of a set, narrowest first.
llvm::SmallVector<mlir::Type, 4> getMembers(FloatSet set,
                                            mlir::MLIRContext *context);
inline bool isLow(mlir::Type element) {
  return (toFloatSet(element) & (kF16 | kBF16)) != 0;
}
/// The narrowest float type that holds both: f16 with bf16 gives f32.
mlir::Type getWidest(mlir::Type a, mlir::Type b);

/// The element type of a tensor or sequence; any other type is its own.
mlir::Type getElementType(mlir::Type type);
inline mlir::Type getElementType(mlir::Value value) {
  return getElementType(value.getType());
}
mlir::Type withElementType(mlir::Type type, mlir::Type element);

/// Uses and definitions that must share an element type.
struct TypeGroup {
  llvm::SmallVector<mlir::OpOperand *, 2> uses;
  llvm::SmallVector<mlir::Value, 1> definitions;
  /// The float types that the group may take.
  FloatSet allowed = kAnyFloat;
  /// Whether the op's list decides the group's type. Other groups, such as a
  /// normalisation's statistics, never go low.
  bool painted = false;

  /// The values used, then those defined.
  llvm::SmallVector<mlir::Value> getValues() const;
};

namespace detail {
llvm::SmallVector<TypeGroup, 2> getSignatureGroups(mlir::Operation *op,
                                                   llvm::StringRef fallback);
} // namespace detail

} // namespace amp

#include "amp/Dialect/Interfaces.h.inc"
