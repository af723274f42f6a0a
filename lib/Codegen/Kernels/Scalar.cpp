#include "Kernels/Scalar.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

using namespace mlir;

namespace amp::codegen {
namespace {

bool holdsUnsigned(Type element) {
  return element.isUnsignedInteger() || element.isInteger(1);
}

Scalar makeBits(ImplicitLocOpBuilder &b, Type element, const APInt &bits) {
  auto attribute = b.getIntegerAttr(getRegisterType(element), bits);
  return {&b, arith::ConstantOp::create(b, attribute), holdsUnsigned(element)};
}

template <typename FloatOp, typename SignedOp, typename UnsignedOp = SignedOp>
Scalar applyByType(Scalar lhs, Scalar rhs) {
  if (lhs.isFloat())
    return lhs.apply<FloatOp>(rhs);
  return lhs.isUnsigned ? lhs.apply<UnsignedOp>(rhs) : lhs.apply<SignedOp>(rhs);
}

Scalar compare(Scalar lhs, Scalar rhs, arith::CmpFPredicate ifFloat,
               arith::CmpIPredicate ifSigned, arith::CmpIPredicate ifUnsigned) {
  ImplicitLocOpBuilder &b = *lhs.builder;
  if (lhs.isFloat())
    return {&b, arith::CmpFOp::create(b, ifFloat, lhs.value, rhs.value), true};
  arith::CmpIPredicate predicate = lhs.isUnsigned ? ifUnsigned : ifSigned;
  return {&b, arith::CmpIOp::create(b, predicate, lhs.value, rhs.value), true};
}

/// Processors trap on a division by 0, and on the lowest integer by -1.
Scalar isHazardousDivisor(Scalar divisor) {
  Scalar zero = equal(divisor, divisor.like(0));
  return divisor.isUnsigned ? zero : zero | equal(divisor, divisor.like(-1));
}

Scalar saturate(Scalar x, Type element) {
  ImplicitLocOpBuilder &b = *x.builder;
  Type type = getRegisterType(element);
  bool isUnsigned = holdsUnsigned(element);
  int bits = static_cast<int>(type.getIntOrFloatBitWidth());
  double limit = std::ldexp(1.0, isUnsigned ? bits : bits - 1);
  Scalar lowest = makeLowest(b, element);
  Scalar result = lowest.with(
      isUnsigned ? Value(arith::FPToUIOp::create(b, type, x.value))
                 : Value(arith::FPToSIOp::create(b, type, x.value)));
  result =
      choose(lessEqual(x, x.like(isUnsigned ? 0 : -limit)), lowest, result);
  result = choose(lessEqual(x.like(limit), x), makeHighest(b, element), result);
  return choose(isNan(x), result.like(0), result);
}

} // namespace

Type getRegisterType(Type element) {
  if (isLow(element))
    return Float32Type::get(element.getContext());
  if (element.isFloat())
    return element;
  return IntegerType::get(element.getContext(),
                          element.getIntOrFloatBitWidth());
}

Scalar makeNumber(ImplicitLocOpBuilder &b, Type element, double number) {
  if (!element.isFloat())
    return makeInteger(b, element, static_cast<int64_t>(number));
  auto attribute = b.getFloatAttr(getRegisterType(element), number);
  return {&b, arith::ConstantOp::create(b, attribute)};
}

Scalar makeInteger(ImplicitLocOpBuilder &b, Type element, int64_t number) {
  return makeBits(
      b, element,
      APInt(64, number, true).trunc(element.getIntOrFloatBitWidth()));
}

Scalar makeLowest(ImplicitLocOpBuilder &b, Type element) {
  if (element.isFloat())
    return makeNumber(b, element, -HUGE_VAL);
  return makeBits(b, element,
                  llvm::APSInt::getMinValue(element.getIntOrFloatBitWidth(),
                                            holdsUnsigned(element)));
}

Scalar makeHighest(ImplicitLocOpBuilder &b, Type element) {
  if (element.isFloat())
    return makeNumber(b, element, HUGE_VAL);
  return makeBits(b, element,
                  llvm::APSInt::getMaxValue(element.getIntOrFloatBitWidth(),
                                            holdsUnsigned(element)));
}

Scalar Scalar::like(double number) const {
  return with(makeNumber(*builder, getType(), number).value);
}

Scalar operator+(Scalar lhs, Scalar rhs) {
  return applyByType<arith::AddFOp, arith::AddIOp>(lhs, rhs);
}

Scalar operator-(Scalar lhs, Scalar rhs) {
  return applyByType<arith::SubFOp, arith::SubIOp>(lhs, rhs);
}

Scalar operator*(Scalar lhs, Scalar rhs) {
  return applyByType<arith::MulFOp, arith::MulIOp>(lhs, rhs);
}

Scalar operator/(Scalar lhs, Scalar rhs) {
  if (lhs.isFloat())
    return lhs.apply<arith::DivFOp>(rhs);
  Scalar hazard = isHazardousDivisor(rhs);
  Scalar quotient = applyByType<arith::DivFOp, arith::DivSIOp, arith::DivUIOp>(
      lhs, choose(hazard, rhs.like(1), rhs));
  return choose(hazard, lhs * rhs, quotient);
}

Scalar operator%(Scalar lhs, Scalar rhs) {
  if (!lhs.isFloat())
    rhs = choose(isHazardousDivisor(rhs), rhs.like(1), rhs);
  return applyByType<arith::RemFOp, arith::RemSIOp, arith::RemUIOp>(lhs, rhs);
}

Scalar operator-(Scalar x) {
  return x.isFloat() ? x.apply<arith::NegFOp>() : x.like(0) - x;
}

Scalar accumulate(Scalar sum, Scalar term) {
  Scalar result = sum + term;
  if (auto add = result.value.getDefiningOp<arith::AddFOp>())
    add.setFastmath(arith::FastMathFlags::reassoc);
  return result;
}

Scalar equal(Scalar lhs, Scalar rhs) {
  return compare(lhs, rhs, arith::CmpFPredicate::OEQ, arith::CmpIPredicate::eq,
                 arith::CmpIPredicate::eq);
}

Scalar less(Scalar lhs, Scalar rhs) {
  return compare(lhs, rhs, arith::CmpFPredicate::OLT, arith::CmpIPredicate::slt,
                 arith::CmpIPredicate::ult);
}

Scalar lessEqual(Scalar lhs, Scalar rhs) {
  return compare(lhs, rhs, arith::CmpFPredicate::OLE, arith::CmpIPredicate::sle,
                 arith::CmpIPredicate::ule);
}

Scalar isNan(Scalar x) { return ~equal(x, x); }

Scalar operator&(Scalar lhs, Scalar rhs) {
  return lhs.apply<arith::AndIOp>(rhs);
}

Scalar operator|(Scalar lhs, Scalar rhs) {
  return lhs.apply<arith::OrIOp>(rhs);
}

Scalar operator^(Scalar lhs, Scalar rhs) {
  return lhs.apply<arith::XOrIOp>(rhs);
}

Scalar choose(Scalar condition, Scalar ifTrue, Scalar ifFalse) {
  return ifTrue.with(condition.apply<arith::SelectOp>(ifTrue, ifFalse).value);
}

Scalar maximum(Scalar lhs, Scalar rhs) {
  return applyByType<arith::MaximumFOp, arith::MaxSIOp, arith::MaxUIOp>(lhs,
                                                                        rhs);
}

Scalar minimum(Scalar lhs, Scalar rhs) {
  return applyByType<arith::MinimumFOp, arith::MinSIOp, arith::MinUIOp>(lhs,
                                                                        rhs);
}

Scalar absolute(Scalar x) {
  return x.isFloat() ? x.apply<math::AbsFOp>() : choose(isNegative(x), -x, x);
}

Scalar toReal(Scalar x) {
  return x.isFloat() ? x : convert(x, x.builder->getF64Type());
}

Scalar convert(Scalar x, Type element) {
  ImplicitLocOpBuilder &b = *x.builder;
  Type type = getRegisterType(element);
  if (type == x.getType())
    return {&b, x.value, holdsUnsigned(element)};
  if (type.isInteger(1))
    return ~equal(x, x.like(0));
  if (x.isFloat() && !type.isFloat())
    return saturate(x, element);

  bool widens =
      type.getIntOrFloatBitWidth() > x.getType().getIntOrFloatBitWidth();
  Value value;
  if (x.isFloat() && widens)
    value = arith::ExtFOp::create(b, type, x.value);
  else if (x.isFloat())
    value = arith::TruncFOp::create(b, type, x.value);
  else if (type.isFloat() && x.isUnsigned)
    value = arith::UIToFPOp::create(b, type, x.value);
  else if (type.isFloat())
    value = arith::SIToFPOp::create(b, type, x.value);
  else if (!widens)
    value = arith::TruncIOp::create(b, type, x.value);
  else if (x.isUnsigned)
    value = arith::ExtUIOp::create(b, type, x.value);
  else
    value = arith::ExtSIOp::create(b, type, x.value);
  return {&b, value, holdsUnsigned(element)};
}

Type getMemoryType(Type element) {
  if (element.isInteger(1))
    return IntegerType::get(element.getContext(), 8);
  if (element.isBF16())
    return IntegerType::get(element.getContext(), 16);
  return element.isF16() ? element : getRegisterType(element);
}

// A bf16 is the upper half of an f32. Integer code converts it on every target,
// and vectorises.

Scalar decode(ImplicitLocOpBuilder &b, Value stored, Type element) {
  if (!element.isBF16())
    return convert({&b, stored, holdsUnsigned(element)}, element);
  Scalar bits = convert({&b, stored, true}, b.getI32Type());
  bits = bits.apply<arith::ShLIOp>(bits.like(16));
  return {&b, arith::BitcastOp::create(b, b.getF32Type(), bits.value)};
}

Value encode(Scalar x, Type element) {
  ImplicitLocOpBuilder &b = *x.builder;
  Type type = getMemoryType(element);
  if (element.isF16())
    return arith::TruncFOp::create(b, type, x.value);
  if (!element.isBF16())
    return convert(x, type).value;
  constexpr int kBelowHalf = 0x7fff, kQuietNan = 0x7fc0;
  Scalar bits = x.with(arith::BitcastOp::create(b, b.getI32Type(), x.value));
  auto upper = [](Scalar word) {
    return word.apply<arith::ShRUIOp>(word.like(16));
  };
  Scalar rounded = upper(bits + (upper(bits) & bits.like(1)) + kBelowHalf);
  return convert(choose(isNan(x), bits.like(kQuietNan), rounded), type).value;
}

} // namespace amp::codegen
