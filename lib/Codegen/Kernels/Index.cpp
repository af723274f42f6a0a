#include "Kernels/Index.h"

#include <numeric>

namespace amp::codegen {

int64_t Expr::getDivisor() const {
  int64_t divisor = std::abs(constant);
  for (auto [atom, coefficient] : terms)
    divisor = std::gcd(divisor, coefficient);
  return divisor;
}

Expr operator+(Expr lhs, const Expr &rhs) {
  lhs.constant += rhs.constant;
  for (auto [atom, coefficient] : rhs.terms)
    lhs.terms[atom] += coefficient;
  std::erase_if(lhs.terms, [](const auto &term) { return term.second == 0; });
  return lhs;
}

Expr operator*(Expr lhs, int64_t factor) {
  if (factor == 0)
    return 0;
  lhs.constant *= factor;
  for (auto &[atom, coefficient] : lhs.terms)
    coefficient *= factor;
  return lhs;
}

namespace {

Expr fromAtom(unsigned number) {
  Expr expr;
  expr.terms[number] = 1;
  return expr;
}

/// expr = factor * high + low, where low has the terms that factor does not
/// divide.
std::pair<Expr, Expr> splitMultiples(const Expr &expr, int64_t factor) {
  Expr high, low = expr.constant;
  for (auto [atom, coefficient] : expr.terms) {
    if (coefficient % factor == 0)
      high.terms[atom] = coefficient / factor;
    else
      low.terms[atom] = coefficient;
  }
  return {high, low};
}

} // namespace

Expr IndexAlgebra::variable(int64_t extent, Value value) {
  if (extent <= 1)
    return 0;
  atoms.push_back({Atom::Kind::Variable, extent - 1, 0, 0, value});
  return fromAtom(atoms.size() - 1);
}

Expr IndexAlgebra::intern(Atom::Kind kind, const Expr &operand,
                          int64_t parameter, int64_t max) {
  auto [entry, isNew] =
      numbers.try_emplace({kind, parameter, operand}, atoms.size());
  if (isNew)
    atoms.push_back({kind, max, operand, parameter, {}});
  return fromAtom(entry->second);
}

IndexAlgebra::Range IndexAlgebra::getRange(const Expr &expr) const {
  Range range = {expr.constant, expr.constant};
  for (auto [atom, coefficient] : expr.terms)
    (coefficient > 0 ? range.max : range.min) += coefficient * atoms[atom].max;
  return range;
}

IndexAlgebra::Division IndexAlgebra::divide(const Expr &expr, int64_t divisor) {
  // Splits so that the low part starts in [0, factor).
  auto split = [&](const Expr &whole, int64_t factor) {
    auto [high, low] = splitMultiples(whole, factor);
    int64_t carry = llvm::divideFloorSigned(getRange(low).min, factor);
    return Division{high + carry, low - carry * factor};
  };

  auto [quotient, rest] = split(expr, divisor);
  if (getRange(rest).max < divisor)
    return {quotient, rest};

  // A low part that cannot carry stays out of the division. This keeps an inner
  // loop's counter, or a lane's number, a plain addend of the address.
  for (auto [atom, coefficient] : rest.terms) {
    int64_t factor = std::gcd(coefficient, divisor);
    if (factor == 1)
      continue;
    auto [high, low] = split(rest, factor);
    if (getRange(low).max >= factor)
      continue;
    Division outer = divide(high, divisor / factor);
    return {quotient + outer.quotient, outer.remainder * factor + low};
  }
  return {quotient + intern(Atom::Kind::Quotient, rest, divisor,
                            getRange(rest).max / divisor),
          intern(Atom::Kind::Remainder, rest, divisor, divisor - 1)};
}

Expr IndexAlgebra::clamp(const Expr &expr, int64_t extent) {
  auto [min, max] = getRange(expr);
  if (extent <= 1 || max <= 0)
    return 0;
  if (min >= extent - 1)
    return extent - 1;
  if (min >= 0 && max < extent)
    return expr;
  return intern(Atom::Kind::Clamp, expr, extent - 1, std::min(max, extent - 1));
}

void IndexAlgebra::delinearize(const Expr &flat, Shape shape,
                               ArrayRef<int64_t> axes, Index &index) {
  // What is left for the outermost axis is in range, and needs no remainder.
  const int64_t *outermost =
      llvm::find_if(axes, [&](int64_t axis) { return shape[axis] != 1; });
  Expr rest = flat;
  for (int64_t axis : llvm::reverse(axes)) {
    if (shape[axis] == 1) {
      index[axis] = 0;
    } else if (axis == *outermost) {
      index[axis] = rest;
    } else {
      Division division = divide(rest, shape[axis]);
      index[axis] = division.remainder;
      rest = division.quotient;
    }
  }
}

Index IndexAlgebra::delinearize(const Expr &flat, Shape shape) {
  Index index(shape.size());
  delinearize(flat, shape, getAxisOrder(Layout::RowMajor, std::ssize(shape)),
              index);
  return index;
}

/// Replaces one d * (x / d) + x % d by x.
bool IndexAlgebra::recombine(Expr &expr) const {
  for (auto [number, coefficient] : expr.terms) {
    const Atom &atom = atoms[number];
    if (atom.kind != Atom::Kind::Remainder)
      continue;
    unsigned quotient =
        numbers.at({Atom::Kind::Quotient, atom.parameter, atom.operand});
    auto partner = expr.terms.find(quotient);
    if (partner == expr.terms.end() ||
        partner->second != coefficient * atom.parameter)
      continue;
    Expr whole = atom.operand * coefficient;
    expr.terms.erase(partner);
    expr.terms.erase(number);
    expr = expr + whole;
    return true;
  }
  return false;
}

Expr IndexAlgebra::linearize(const Index &index,
                             ArrayRef<int64_t> strides) const {
  Expr flat;
  for (auto [expr, stride] : llvm::zip(index, strides))
    flat = flat + expr * stride;
  while (recombine(flat)) {
  }
  return flat;
}

Index broadcastIndex(const Index &index, Shape shape) {
  // A scalar parameter may have more axes than what it applies to.
  Index result(shape.size());
  for (auto [to, size, from] : llvm::zip(
           llvm::reverse(result), llvm::reverse(shape), llvm::reverse(index)))
    if (size != 1)
      to = from;
  return result;
}

} // namespace amp::codegen
