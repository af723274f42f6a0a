// Exporters order the factors of GELU in every way, and conversion puts casts
// among them. So a candidate is expanded into a polynomial, in x and in the one
// op that is no arithmetic, and its coefficients are compared.
#include "Simplify/Simplify.h"
#include "amp/Dialect/Constants.h"

#include <cmath>
#include <map>
#include <numbers>

using namespace mlir;

namespace amp::codegen {
namespace {

/// From the powers of x and of the atom to their coefficient.
using Polynomial = std::map<std::pair<int, int>, double>;

Polynomial multiply(const Polynomial &lhs, const Polynomial &rhs) {
  Polynomial product;
  for (auto [left, a] : lhs)
    for (auto [right, b] : rhs)
      product[{left.first + right.first, left.second + right.second}] += a * b;
  return product;
}

Polynomial makeNumber(double number) { return {{{0, 0}, number}}; }

int getDegree(const Polynomial &polynomial) {
  int degree = 0;
  for (auto [ofX, ofAtom] : llvm::make_first_range(polynomial))
    degree = std::max(degree, ofX + ofAtom);
  return degree;
}

bool isArithmetic(Operation *op) {
  return isa_and_nonnull<AddOp, SubOp, MulOp, DivOp, PowOp, CastOp>(op) &&
         getElementType(op->getOperand(0)).isFloat() &&
         getElementType(op->getResult(0)).isFloat();
}

struct Expander {
  Value x, atom;
  /// How far a coefficient may be off, as its constants were rounded.
  double tolerance = 1e-5;
  int budget = 48;

  std::optional<Polynomial> expand(Value value) {
    if (value == x || value == atom)
      return Polynomial{{{value == x, value == atom}, 1}};
    if (std::optional<double> number = getUniformReal(value)) {
      if (auto type = dyn_cast<FloatType>(getElementType(value)))
        tolerance = std::max(
            tolerance,
            std::ldexp(2, -static_cast<int>(type.getFPMantissaWidth())));
      return makeNumber(*number);
    }
    Operation *op = value.getDefiningOp();
    if (!isArithmetic(op) || --budget < 0)
      return std::nullopt;
    std::optional<Polynomial> lhs = expand(op->getOperand(0));
    if (!lhs || isa<CastOp>(op))
      return lhs;
    std::optional<Polynomial> rhs = expand(op->getOperand(1));
    // No formula goes higher, and each power of a sum would triple its terms.
    constexpr int kHighestDegree = 3;
    if (!rhs || std::max(getDegree(*lhs), getDegree(*rhs)) > kHighestDegree)
      return std::nullopt;
    return apply(op, *lhs, *rhs);
  }

  static std::optional<Polynomial> apply(Operation *op, Polynomial lhs,
                                         const Polynomial &rhs) {
    if (isa<MulOp>(op))
      return multiply(lhs, rhs);
    if (isa<AddOp, SubOp>(op)) {
      for (auto [powers, coefficient] : rhs)
        lhs[powers] += isa<AddOp>(op) ? coefficient : -coefficient;
      return lhs;
    }
    std::optional<double> number = getUniformReal(op->getOperand(1));
    if (number && isa<DivOp>(op))
      return multiply(lhs, makeNumber(1 / *number));
    if (number == 2.0 || number == 3.0)
      return multiply(multiply(lhs, lhs), number == 2.0 ? makeNumber(1) : lhs);
    return std::nullopt;
  }

  bool matches(Value value, const Polynomial &wanted) {
    std::optional<Polynomial> found = expand(value);
    return found && llvm::equal(*found, wanted, [&](auto have, auto want) {
             return have.first == want.first &&
                    std::abs(have.second / want.second - 1) <= tolerance;
           });
  }
};

/// An activation as `outer`, whose atom is an op applied to `inner`.
struct Formula {
  Polynomial inner, outer;
  /// GELU's `approximate`, or empty for hard swish.
  StringRef approximate;
};

std::optional<Formula> findFormula(Operation *atom) {
  using namespace std::numbers;
  Polynomial gelu = {{{1, 0}, 0.5}, {{1, 1}, 0.5}};
  constexpr double kSlope = sqrt2 * inv_sqrtpi, kCubic = 0.044715;
  if (isa<ErfOp>(atom))
    return Formula{{{{1, 0}, 1 / sqrt2}}, gelu, "none"};
  if (isa<TanhOp>(atom))
    return Formula{{{{1, 0}, kSlope}, {{3, 0}, kSlope * kCubic}}, gelu, "tanh"};
  if (auto hard = dyn_cast<HardSigmoidOp>(atom);
      hard && std::abs(hard.getAlpha().convertToFloat() * 6 - 1) < 1e-5 &&
      hard.getBeta().isExactlyValue(0.5))
    return Formula{{{{1, 0}, 1}}, {{{1, 1}, 1}}, ""};
  if (isRelu6(atom))
    return Formula{{{{0, 0}, 3}, {{1, 0}, 1}}, {{{1, 1}, 1.0 / 6}}, ""};
  return std::nullopt;
}

/// The value in `type`, unless its own type is as wide.
Value widenTo(Editor &b, Value value, Type type) {
  return getByteWidth(getElementType(value)) < getByteWidth(type)
             ? b.cast(value, type)
             : value;
}

void replaceActivation(Value root, Value x, const Formula &formula) {
  Editor b(root.getDefiningOp());
  x = widenTo(b, x, getElementType(root));
  Value result =
      formula.approximate.empty()
          ? b.make<HardSwishOp>(x.getType(), x)
          : b.make<GeluOp>(
                x.getType(), x,
                b.getNamedAttr("approximate",
                               b.getStringAttr(formula.approximate)));
  root.replaceAllUsesWith(b.cast(result, getElementType(root)));
}

void recogniseActivation(Operation *atom, const Formula &formula) {
  constexpr size_t kMostInner = 16, kMostOuter = 6;
  SetVector<Value> inputs;
  inputs.insert(atom->getOperand(0));
  for (size_t i = 0; i < std::min(inputs.size(), kMostInner); ++i)
    if (Operation *op = inputs[i].getDefiningOp(); isArithmetic(op))
      inputs.insert_range(op->getOperands());
  SmallVector<Value> roots = {atom->getResult(0)};
  while (roots.size() <= kMostOuter && isArithmetic(getOnlyUser(roots.back())))
    roots.push_back(getOnlyUser(roots.back())->getResult(0));

  // The farthest pair first, so that casts at either end go too.
  for (Value x : llvm::reverse(inputs)) {
    if (getConstant(x) ||
        !Expander{x}.matches(atom->getOperand(0), formula.inner))
      continue;
    for (Value root : llvm::reverse(roots))
      if (getShape(root) == getShape(x) &&
          Expander{x, roots.front()}.matches(root, formula.outer))
        return replaceActivation(root, x, formula);
  }
}

/// What a reduction along the last axis alone reduces, or null.
template <typename Reduce>
Value findReduced(Value value) {
  auto op = value.getDefiningOp<Reduce>();
  if (!op || !op.getKeepdims() ||
      getRowSpace(op).axes != rt::Dims{getRank(value) - 1})
    return {};
  return op.getInput();
}

Value skipFloatCast(Value value) {
  auto cast = value.getDefiningOp<CastOp>();
  return cast && isArithmetic(cast) ? cast.getInput() : value;
}

/// exp(x - max(x)) / sum(exp(x - max(x))), with or without the maximum.
void recogniseSoftmax(DivOp div) {
  Value powers = skipFloatCast(div.getLhs());
  Value summed = findReduced<ReduceSumOp>(skipFloatCast(div.getRhs()));
  auto exp = powers.getDefiningOp<ExpOp>();
  if (!exp || !summed || skipFloatCast(summed) != powers)
    return;
  Value x = exp.getInput();
  if (auto sub = skipFloatCast(x).getDefiningOp<SubOp>())
    if (Value reduced = findReduced<ReduceMaxOp>(skipFloatCast(sub.getRhs()));
        reduced && skipFloatCast(reduced) == skipFloatCast(sub.getLhs()))
      x = sub.getLhs();
  Editor b(div);
  // A narrower type need only have held the differences from the maximum.
  x = widenTo(b, x, getElementType(exp.getResult()));
  div.getResult().replaceAllUsesWith(b.cast(b.make<SoftmaxOp>(x.getType(), x),
                                            getElementType(div.getResult())));
}

} // namespace

void recogniseFunctions(Block &block) {
  for (Operation *op : listOps(block)) {
    if (!op->hasTrait<Pointwise>())
      continue;
    // In f64, a constant that is off by 1e-5 is another function.
    if (Type type = getElementType(op->getResult(0));
        !type.isFloat() || type.isF64())
      continue;
    if (std::optional<Formula> formula = findFormula(op))
      recogniseActivation(op, *formula);
    else if (auto div = dyn_cast<DivOp>(op))
      recogniseSoftmax(div);
  }
}

} // namespace amp::codegen
