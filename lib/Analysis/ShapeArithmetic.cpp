// Evaluates the arithmetic that exporters use to compute sizes.

#include "ShapeRule.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>
#include <numeric>

using namespace mlir;
using namespace amp;

static Dim fromBool(bool value) { return value ? 1 : 0; }

static Dim isLess(const Dim &a, const Dim &b) {
  if ((a - b).isNonNegative())
    return 0;
  return (b - a - 1).isNonNegative() ? Dim(1) : Dim();
}

static Dim select(const Dim &condition, const Dim &a, const Dim &b) {
  return condition.is(1) ? a : condition.is(0) ? b : Dim();
}

/// Integer division rounds toward zero.
static Dim divide(Symbols &symbols, const Dim &a, const Dim &b) {
  std::optional<int64_t> x = a.getConstant(), y = b.getConstant();
  if (x && y && *y != 0 && *y != -1)
    return *x / *y;
  return a.isNonNegative() ? symbols.floorDiv(a, b) : a.divideExactly(b);
}

static Dim evaluateInteger(ShapeRule &rule, const Dim &a, const Dim &b) {
  Symbols &symbols = rule.symbols;
  return TypeSwitch<Operation *, Dim>(rule.op)
      .Case<AddOp, SumOp>([&](auto) { return a + b; })
      .Case([&](SubOp) { return a - b; })
      .Case<MulOp, AndOp>([&](auto) { return a * b; })
      .Case([&](DivOp) { return divide(symbols, a, b); })
      .Case([&](ModOp op) {
        return a - b * (op.getFmod() ? divide(symbols, a, b)
                                     : symbols.floorDiv(a, b));
      })
      .Case([&](NegOp) { return a * -1; })
      .Case([&](AbsOp) { return select(isLess(a, 0), a * -1, a); })
      .Case([&](MaxOp) { return select(isLess(a, b), b, a); })
      .Case([&](MinOp) { return select(isLess(a, b), a, b); })
      .Case([&](NotOp) { return Dim(1) - a; })
      .Case([&](OrOp) { return a + b - a * b; })
      .Case([&](LessOp) { return isLess(a, b); })
      .Case([&](GreaterOp) { return isLess(b, a); })
      .Case([&](LessEqualOp) { return Dim(1) - isLess(b, a); })
      .Case([&](GreaterEqualOp) { return Dim(1) - isLess(a, b); })
      .Case([&](EqualOp) {
        bool apart = isLess(a, b).is(1) || isLess(b, a).is(1);
        return apart || a.equals(b) ? fromBool(!apart) : Dim();
      })
      .Default(Dim());
}

/// Only operations that f32 rounds correctly, so that folding one changes no
/// result.
static std::optional<double> evaluateReal(Operation *op, double a, double b) {
  return TypeSwitch<Operation *, std::optional<double>>(op)
      .Case<AddOp, SumOp>([&](auto) { return a + b; })
      .Case([&](SubOp) { return a - b; })
      .Case([&](MulOp) { return a * b; })
      .Case([&](DivOp) { return a / b; })
      .Case([&](NegOp) { return -a; })
      .Case([&](SqrtOp) { return std::sqrt(a); })
      .Case([&](ReciprocalOp) { return 1 / a; })
      .Case([&](FloorOp) { return std::floor(a); })
      .Case([&](CeilOp) { return std::ceil(a); })
      .Case([&](RoundOp) { return std::nearbyint(a); })
      .Default([](auto) { return std::nullopt; });
}

/// The element as `type` stores it. One that would wrap around is unknown.
static Element store(const Element &element, Type type) {
  std::optional<int64_t> constant = element.integer.getConstant();
  if (auto floatType = dyn_cast<FloatType>(type)) {
    if (!constant && !element.real)
      return {};
    APFloat value(constant ? static_cast<double>(*constant) : *element.real);
    bool inexact = false;
    value.convert(floatType.getFloatSemantics(), APFloat::rmNearestTiesToEven,
                  &inexact);
    return {{}, value.convertToDouble()};
  }
  if (!type.isInteger())
    return {};
  unsigned bits = type.getIntOrFloatBitWidth();
  if (element.real && bits == 1)
    return {fromBool(*element.real != 0)};
  if (element.real && std::abs(*element.real) < 0x1p62)
    constant = static_cast<int64_t>(*element.real);
  if (!constant)
    return {bits >= 32 ? element.integer : Dim()};
  if (bits == 1)
    return {fromBool(*constant != 0)};
  bool fits = type.isUnsignedInteger()
                  ? *constant >= 0 && llvm::isUIntN(bits, *constant)
                  : llvm::isIntN(bits, *constant);
  return {fits ? Dim(*constant) : Dim()};
}

static Element evaluatePointwise(ShapeRule &rule, const Index &index) {
  auto operand = [&](unsigned i) {
    return rule.at(rule.op->getOperand(i), index);
  };
  unsigned count = rule.op->getNumOperands();
  Element a = operand(0);
  if (isa<CastOp, IdentityOp>(rule.op))
    return a;
  if (isa<WhereOp>(rule.op))
    return a.integer.is(1)   ? operand(1)
           : a.integer.is(0) ? operand(2)
                             : Element();
  if (count > 2 || (count == 1 && isa<SumOp>(rule.op)))
    return {};
  Element b = operand(count - 1);
  if (a.real && b.real)
    return {{}, evaluateReal(rule.op, *a.real, *b.real)};
  return {evaluateInteger(rule, a.integer, b.integer)};
}

void amp::inferArithmetic(ShapeRule &rule) {
  Operation *op = rule.op;
  auto store = [&](const Element &element) {
    return ::store(element, getElementType(op->getResult(0)));
  };
  auto isFollowed = [&](Value value) { return rule.hasContents(value); };
  if (op->hasTrait<Pointwise>() && llvm::all_of(op->getOperands(), isFollowed))
    return rule.fill([&](const Index &index) {
      return store(evaluatePointwise(rule, index));
    });

  if (!isa<ReduceProdOp, ReduceSumOp>(op) || !isFollowed(op->getOperand(0)))
    return;
  const std::optional<Shape> &result = rule.results[0].shape;
  std::optional<Shape> factors = rule.dims(op->getOperand(0));
  if (!factors || !result || !product(*result).is(1))
    return;
  Dim total = isa<ReduceProdOp>(op)
                  ? product(*factors)
                  : std::accumulate(factors->begin(), factors->end(), Dim(0));
  rule.fill([&](const Index &) { return store({total}); });
}
