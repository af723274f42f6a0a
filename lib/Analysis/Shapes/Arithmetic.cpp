// Evaluates the arithmetic that exporters use to compute sizes.

#include "Rule.h"
#include "amp/Dialect/Names.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/Format.h"

#include <bit>
#include <cmath>

using namespace mlir;
using namespace amp;

/// A truth value is no size, so nothing may take it for one that is positive.
static constexpr Symbols::Sign kAnySign = Symbols::Sign::Any;

/// The op as an operator or a function, for messages.
static std::string spell(Operation *op) {
  return TypeSwitch<Operation *, std::string>(op)
      .Case<AddOp, SumOp, ReduceSumOp>([](auto) { return "+"; })
      .Case<MulOp, ReduceProdOp>([](auto) { return "*"; })
      .Case([](SubOp) { return "-"; })
      .Case([](DivOp) { return "/"; })
      .Case([](ModOp) { return "%"; })
      .Case([](CastOp) { return "int"; })
      .Case([](ReduceMaxOp) { return "max"; })
      .Case([](ReduceMinOp) { return "min"; })
      .Default(
          [](Operation *op) { return op->getName().stripDialect().str(); });
}

static Dim isLess(Symbols &symbols, const Dim &a, const Dim &b) {
  if ((a - b).isNonNegative())
    return 0;
  if ((b - a - 1).isNonNegative())
    return 1;
  return symbols.compute(
      "(" + symbols.format(a) + " < " + symbols.format(b) + ")", {a, b},
      [](ArrayRef<int64_t> x) { return x[0] < x[1] ? 1 : 0; }, kAnySign);
}

static Dim isEqual(Symbols &symbols, const Dim &a, const Dim &b) {
  if (a.equals(b))
    return 1;
  if ((a - b - 1).isNonNegative() || (b - a - 1).isNonNegative())
    return 0;
  return symbols.compute(
      "(" + symbols.format(a) + " = " + symbols.format(b) + ")", {a, b},
      [](ArrayRef<int64_t> x) { return x[0] == x[1] ? 1 : 0; }, kAnySign);
}

static Dim pickExtreme(Symbols &symbols, bool greatest, const Dim &a,
                       const Dim &b) {
  if ((a - b).isNonNegative() || (b - a).isNonNegative())
    return (a - b).isNonNegative() == greatest ? a : b;
  return symbols.compute(
      (greatest ? "max(" : "min(") + symbols.format(a) + ", " +
          symbols.format(b) + ")",
      {a, b},
      [=](ArrayRef<int64_t> x) { return x[(x[0] < x[1]) == greatest ? 1 : 0]; },
      a.isNonNegative() && b.isNonNegative() ? Symbols::Sign::NonNegative
                                             : kAnySign);
}

/// Integer division rounds toward zero.
static Dim divide(Symbols &symbols, const Dim &a, const Dim &b) {
  if (Dim exact = a.divideExactly(b); exact.isKnown())
    return exact;
  if (a.isNonNegative() && b.isNonNegative())
    return symbols.floorDiv(a, b);
  return symbols.compute(
      "int(" + symbols.formatOperand(a) + "/" + symbols.formatOperand(b) + ")",
      {a, b},
      [](ArrayRef<int64_t> x) -> std::optional<int64_t> {
        if (!x[1] || (x[0] == INT64_MIN && x[1] == -1))
          return std::nullopt;
        return x[0] / x[1];
      },
      kAnySign);
}

static Dim evaluateInteger(Symbols &symbols, Operation *op, const Dim &a,
                           const Dim &b) {
  return TypeSwitch<Operation *, Dim>(op)
      .Case<AddOp, SumOp, ReduceSumOp>([&](auto) { return a + b; })
      .Case([&](SubOp) { return a - b; })
      .Case<MulOp, AndOp, ReduceProdOp>([&](auto) { return a * b; })
      .Case([&](DivOp) { return divide(symbols, a, b); })
      .Case([&](ModOp op) {
        return a - b * (op.getFmod() ? divide(symbols, a, b)
                                     : symbols.floorDiv(a, b));
      })
      .Case([&](PowOp) { return b.is(2) ? a * a : Dim(); })
      .Case([&](NegOp) { return a * -1; })
      .Case([&](AbsOp) { return pickExtreme(symbols, true, a, a * -1); })
      .Case<FloorOp, CeilOp, RoundOp>([&](auto) { return a; })
      .Case<MaxOp, MinOp, ReduceMaxOp, ReduceMinOp>([&](auto) {
        return pickExtreme(symbols, isa<MaxOp, ReduceMaxOp>(op), a, b);
      })
      .Case([&](NotOp) { return Dim(1) - a; })
      .Case([&](OrOp) { return a + b - a * b; })
      .Case([&](XorOp) { return a + b - a * b * 2; })
      .Case([&](LessOp) { return isLess(symbols, a, b); })
      .Case([&](GreaterOp) { return isLess(symbols, b, a); })
      .Case([&](LessEqualOp) { return Dim(1) - isLess(symbols, b, a); })
      .Case([&](GreaterEqualOp) { return Dim(1) - isLess(symbols, a, b); })
      .Case([&](EqualOp) { return isEqual(symbols, a, b); })
      .Default(Dim());
}

using RealFunction = std::optional<double> (*)(double, double);

static std::optional<double> raiseExactly(double base, double exponent) {
  double power = exponent == 0.5 ? std::sqrt(base) : std::pow(base, exponent);
  bool isExact =
      exponent == 0.5 || (power == std::floor(power) && power >= 1 &&
                          power < 0x1p24 && exponent == std::floor(exponent));
  return isExact ? std::optional(power) : std::nullopt;
}

/// Only operations that f32 rounds correctly, so that folding one changes no
/// result. Null for any other.
static RealFunction getRealFunction(Operation *op) {
#define AMP_REAL(expression)                                                   \
  [](auto) -> RealFunction {                                                   \
    return [](double a, double b) -> std::optional<double> {                   \
      return (expression);                                                     \
    };                                                                         \
  }
  return TypeSwitch<Operation *, RealFunction>(op)
      .Case<AddOp, SumOp>(AMP_REAL(a + b))
      .Case<SubOp>(AMP_REAL(a - b))
      .Case<MulOp>(AMP_REAL(a * b))
      .Case<DivOp>(AMP_REAL(a / b))
      .Case<PowOp>(AMP_REAL(raiseExactly(a, b)))
      .Case<NegOp>(AMP_REAL(-a))
      .Case<AbsOp>(AMP_REAL(std::abs(a)))
      .Case<SqrtOp>(AMP_REAL(std::sqrt(a)))
      .Case<ReciprocalOp>(AMP_REAL(1 / a))
      .Case<FloorOp>(AMP_REAL(std::floor(a)))
      .Case<CeilOp>(AMP_REAL(std::ceil(a)))
      .Case<RoundOp>(AMP_REAL(std::nearbyint(a)))
      .Case<MaxOp, ReduceMaxOp>(AMP_REAL(a < b || std::isnan(b) ? b : a))
      .Case<MinOp, ReduceMinOp>(AMP_REAL(b < a || std::isnan(b) ? b : a))
      .Default([](auto) { return nullptr; });
#undef AMP_REAL
}

static double roundTo(const llvm::fltSemantics &semantics, double value) {
  APFloat rounded(value);
  bool inexact = false;
  rounded.convert(semantics, APFloat::rmNearestTiesToEven, &inexact);
  return rounded.convertToDouble();
}

Dim amp::getWhole(const Element &element) {
  if (!element.real)
    return element.integer;
  double value = *element.real;
  Dim whole = value == std::floor(value) && std::abs(value) <= 0x1p24
                  ? Dim(static_cast<int64_t>(value))
                  : Dim();
  whole.step = element.integer.step;
  return whole;
}

std::pair<Dim, std::string> amp::getBits(Symbols &symbols,
                                         const Element &element) {
  if (element.real)
    return {std::bit_cast<int64_t>(*element.real),
            llvm::formatv("{0}", llvm::format("%.7g", *element.real))};
  if (element.bits.isKnown())
    return {element.bits, symbols.format(element.bits)};
  std::string name = symbols.formatOperand(element.integer);
  return {symbols.compute(
              name, element.integer,
              [](ArrayRef<int64_t> x) {
                return std::bit_cast<int64_t>(static_cast<double>(x[0]));
              },
              kAnySign),
          name};
}

static Element evaluateReal(Symbols &symbols, RealFunction function,
                            StringRef spelled, bool isBinary, const Element &a,
                            const Element &b, FloatType type) {
  const llvm::fltSemantics &semantics = type.getFloatSemantics();
  auto [x, left] = getBits(symbols, a);
  auto [y, right] = getBits(symbols, b);
  std::string name =
      spelled.size() == 1
          ? llvm::formatv("({0}{1}{2})", left, spelled, right).str()
          : (spelled + "(" + left + (isBinary ? ", " + right : "") + ")").str();
  Dim bits = symbols.compute(
      name, {x, y, APFloat::SemanticsToEnum(semantics)},
      [function, &semantics](ArrayRef<int64_t> x) -> std::optional<int64_t> {
        std::optional<double> value =
            function(std::bit_cast<double>(x[0]), std::bit_cast<double>(x[1]));
        if (!value)
          return std::nullopt;
        return std::bit_cast<int64_t>(roundTo(semantics, *value));
      },
      kAnySign);
  if (std::optional<int64_t> constant = bits.getConstant())
    return {{}, std::bit_cast<double>(*constant)};
  return {.bits = bits};
}

/// The element as `type` stores it. One that would wrap around is unknown.
static Element store(Symbols &symbols, const Element &element, Type type) {
  if (auto floatType = dyn_cast<FloatType>(type)) {
    if (element.real)
      return {{}, roundTo(floatType.getFloatSemantics(), *element.real)};
    // f32 holds any real size exactly.
    if (!element.integer.getConstant() && !element.bits.isKnown() &&
        floatType.getWidth() >= 32)
      return {element.integer};
    return evaluateReal(
        symbols, [](double a, double) { return std::optional(a); }, "float",
        false, element, element, floatType);
  }
  if (!type.isInteger())
    return {};
  unsigned width = type.getIntOrFloatBitWidth();
  Dim value = element.integer;
  if (element.real || element.bits.isKnown()) {
    auto [bits, name] = getBits(symbols, element);
    value =
        symbols.compute((width == 1 ? "bool(" : "int(") + name + ")", bits,
                        [=](ArrayRef<int64_t> x) -> std::optional<int64_t> {
                          auto real = std::bit_cast<double>(x[0]);
                          if (width == 1)
                            return real != 0 ? 1 : 0;
                          return std::abs(real) < 0x1p62
                                     ? std::optional(static_cast<int64_t>(real))
                                     : std::nullopt;
                        },
                        kAnySign);
  }
  std::optional<int64_t> constant = value.getConstant();
  if (width == 1)
    return {Dim(1) - isEqual(symbols, value, 0)};
  if (!constant)
    return {width >= 32 ? value : Dim()};
  bool fits = type.isUnsignedInteger()
                  ? *constant >= 0 && llvm::isUIntN(width, *constant)
                  : llvm::isIntN(width, *constant);
  return {fits ? value : Dim()};
}

/// `a` and `b` are the same for a unary op.
static Element combine(ShapeRule &rule, const Element &a, const Element &b) {
  Operation *op = rule.op;
  Type type = getElementType(op->getResult(0));
  auto floatType = dyn_cast<FloatType>(type);
  Dim x = getWhole(a), y = getWhole(b);
  if (type.isInteger(1))
    return {evaluateInteger(rule.symbols, op, x, y)};
  // Whole numbers stay polynomials where they can, since those can be compared.
  if (!floatType || (!(a.real && b.real) && !isa<DivOp>(op)))
    if (Dim whole = evaluateInteger(rule.symbols, op, x, y);
        whole.isKnown() || !floatType)
      return store(rule.symbols, {whole}, type);
  RealFunction function = getRealFunction(op);
  if (!function)
    return {};
  if (a.real && b.real)
    return store(rule.symbols, {{}, function(*a.real, *b.real)}, type);
  return evaluateReal(rule.symbols, function, spell(op),
                      op->getNumOperands() > 1, a, b, floatType);
}

static Element record(ShapeRule &rule, Element result,
                      ArrayRef<Element> operands) {
  if (rule.keepsHistory())
    result.integer = rule.record(
        result.integer,
        {.kind = SizeStep::Kind::Arithmetic,
         .how = spell(rule.op),
         .value = result},
        llvm::map_to_vector(operands, [](auto &e) { return e.integer; }));
  return result;
}

static Element fold(ShapeRule &rule, ArrayRef<Element> operands) {
  Element result = operands.front();
  if (rule.op->hasTrait<OpTrait::OneOperand>())
    result = combine(rule, result, result);
  for (const Element &next : operands.drop_front())
    result = combine(rule, result, next);
  return record(rule, result, operands);
}

static Element convert(ShapeRule &rule, const Element &element) {
  Element result =
      store(rule.symbols, element, getElementType(rule.op->getResult(0)));
  if (element.real && !result.real && !getWhole(element).isKnown())
    return record(rule, result, element);
  result.integer.step = element.integer.step;
  return result;
}

static Element clip(ShapeRule &rule, ClipOp op, const Index &index) {
  Element input = rule.at(op.getInput(), index);
  if (!getElementType(op.getInput()).isInteger())
    return {};
  Dim value = input.integer;
  for (auto [bound, isLower] :
       {std::pair(op.getMin(), true), std::pair(op.getMax(), false)})
    if (bound)
      value = pickExtreme(rule.symbols, isLower, value,
                          rule.at(bound, index).integer);
  return record(rule, {value}, input);
}

static Element evaluatePointwise(ShapeRule &rule, const Index &index) {
  if (auto op = dyn_cast<ClipOp>(rule.op))
    return clip(rule, op, index);
  auto operands = llvm::map_to_vector<3>(
      rule.op->getOperands(), [&](Value v) { return rule.at(v, index); });
  if (isa<IdentityOp>(rule.op))
    return operands[0];
  if (isa<CastOp>(rule.op))
    return convert(rule, operands[0]);
  if (!isa<WhereOp>(rule.op))
    return fold(rule, operands);
  const Dim &condition = operands[0].integer;
  if (condition.getConstant())
    return convert(rule, operands[condition.is(0) ? 2 : 1]);
  if (!condition.isKnown())
    return {};
  return record(rule,
                {rule.symbols.select(condition, operands[1].integer,
                                     operands[2].integer)},
                operands);
}

/// Positions stay positions when they are converted, or moved by an offset.
static void followLimit(ShapeRule &rule) {
  Operation *op = rule.op;
  Type type = getElementType(op->getResult(0));
  if (!type.isSignlessInteger(64) && !type.isSignlessInteger(32))
    return;
  if (isa<CastOp, IdentityOp>(op))
    rule.results[0].limit = rule.get(op->getOperand(0)).limit;
  if (!isa<AddOp>(op))
    return;
  for (unsigned side : {0, 1}) {
    const Dim &limit = rule.get(op->getOperand(side)).limit;
    const auto &other = rule.get(op->getOperand(1 - side)).contents;
    if (!limit.isKnown() || !other || other->size() != 1)
      continue;
    const Dim &offset = other->front().integer;
    rule.results[0].limit = rule.derive(limit + offset, {limit, offset},
                                        "{0} + {1}", limit, offset);
  }
}

void amp::inferArithmetic(ShapeRule &rule) {
  Operation *op = rule.op;
  auto isFollowed = [&](Value value) {
    return rule.hasContents(value) || isa<NoneType>(value.getType());
  };
  if (op->hasTrait<Pointwise>()) {
    followLimit(rule);
    if (llvm::all_of(op->getOperands(), isFollowed))
      rule.fill([&](const Index &at) { return evaluatePointwise(rule, at); });
  } else if (isa<ReduceProdOp, ReduceSumOp, ReduceMaxOp, ReduceMinOp>(op)) {
    const auto &contents = rule.get(op->getOperand(0)).contents;
    const std::optional<Shape> &result = rule.results[0].shape;
    if (!contents || !result || !product(*result).is(1))
      return;
    if (!contents->empty())
      rule.fill([&](const Index &) { return fold(rule, *contents); });
    else if (isa<ReduceProdOp, ReduceSumOp>(op))
      rule.fill([&](const Index &) {
        return convert(rule, {isa<ReduceProdOp>(op) ? 1 : 0});
      });
  } else if (isa<ForeignOp>(op) && getOpType(op) == "CastLike" &&
             op->getNumOperands() && op->getNumResults() &&
             rule.hasContents(op->getOperand(0))) {
    rule.fill([&](const Index &index) {
      return convert(rule, rule.at(op->getOperand(0), index));
    });
  }
}
