// Arithmetic on single elements, written as formulas.
#pragma once

#include "Graph/Shapes.h"
#include "mlir/IR/Builders.h"

namespace amp::codegen {

/// An element in a register: an i1, an integer, an f32 or an f64. Operators
/// emit ops where its builder stands, and need operands of one type.
struct Scalar {
  mlir::ImplicitLocOpBuilder *builder = nullptr;
  Value value;
  /// Registers are signless, so the sign travels beside them.
  bool isUnsigned = false;

  Type getType() const { return value.getType(); }
  bool isFloat() const { return getType().isFloat(); }
  /// Another value of the same type.
  Scalar with(Value other) const { return {builder, other, isUnsigned}; }
  /// A constant of the same type.
  Scalar like(double number) const;
  template <typename Op, typename... Rest>
  Scalar apply(const Rest &...rest) const {
    return with(Op::create(*builder, value, rest.value...));
  }
};
using Scalars = SmallVector<Scalar, 2>;

/// The registers that hold a tensor's `element`: f32 for the low types.
Type getRegisterType(Type element);
Scalar makeNumber(mlir::ImplicitLocOpBuilder &b, Type element, double number);
Scalar makeInteger(mlir::ImplicitLocOpBuilder &b, Type element, int64_t number);
/// The least and the greatest value of an element type; infinite for floats.
Scalar makeLowest(mlir::ImplicitLocOpBuilder &b, Type element);
Scalar makeHighest(mlir::ImplicitLocOpBuilder &b, Type element);

/// Integers wrap. Dividing one by zero gives zero.
Scalar operator+(Scalar lhs, Scalar rhs);
Scalar operator-(Scalar lhs, Scalar rhs);
Scalar operator*(Scalar lhs, Scalar rhs);
Scalar operator/(Scalar lhs, Scalar rhs);
/// Has the sign of `lhs`.
Scalar operator%(Scalar lhs, Scalar rhs);
Scalar operator-(Scalar x);
inline Scalar operator+(Scalar lhs, double rhs) { return lhs + lhs.like(rhs); }
inline Scalar operator*(Scalar lhs, double rhs) { return lhs * lhs.like(rhs); }
inline Scalar operator/(Scalar lhs, double rhs) { return lhs / lhs.like(rhs); }
inline Scalar operator/(double lhs, Scalar rhs) { return rhs.like(lhs) / rhs; }
/// A sum whose order may change, which lets its loop vectorise.
Scalar accumulate(Scalar sum, Scalar term);

/// Booleans. A comparison with NaN is false.
Scalar equal(Scalar lhs, Scalar rhs);
Scalar less(Scalar lhs, Scalar rhs);
Scalar lessEqual(Scalar lhs, Scalar rhs);
Scalar isNan(Scalar x);
inline Scalar isNegative(Scalar x) { return less(x, x.like(0)); }
Scalar operator&(Scalar lhs, Scalar rhs);
Scalar operator|(Scalar lhs, Scalar rhs);
Scalar operator^(Scalar lhs, Scalar rhs);
inline Scalar operator~(Scalar x) { return x ^ x.like(1); }
Scalar choose(Scalar condition, Scalar ifTrue, Scalar ifFalse);

/// NaN wins.
Scalar maximum(Scalar lhs, Scalar rhs);
Scalar minimum(Scalar lhs, Scalar rhs);
Scalar absolute(Scalar x);
/// Floats stay as they are, and integers become f64.
Scalar toReal(Scalar x);

/// To the registers of `element`, without rounding to a low type. A float
/// saturates on its way to an integer, and NaN becomes 0.
Scalar convert(Scalar x, Type element);

/// How memory holds `element`: a byte for i1, and an i16 for bf16.
Type getMemoryType(Type element);
Scalar decode(mlir::ImplicitLocOpBuilder &b, Value stored, Type element);
/// Rounds to nearest even.
Value encode(Scalar x, Type element);

} // namespace amp::codegen
