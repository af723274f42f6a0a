// Indices as symbolic sums. Knowing their ranges, a chain of reshapes and
// transposes cancels to strides, and an address's alignment can be proved.
#pragma once

#include "Graph/Shapes.h"

#include <deque>
#include <map>

namespace amp::codegen {

/// constant + the sum of coefficient * atom.
struct Expr {
  /// From an atom's number in its IndexAlgebra to its coefficient, never 0.
  std::map<unsigned, int64_t> terms;
  int64_t constant = 0;

  Expr(int64_t constant = 0) : constant(constant) {}
  bool isConstant() const { return terms.empty(); }
  /// The greatest number that always divides it; 0 if it is 0.
  int64_t getDivisor() const;

  auto operator<=>(const Expr &) const = default;
};
Expr operator+(Expr lhs, const Expr &rhs);
Expr operator*(Expr lhs, int64_t factor);
inline Expr operator-(const Expr &lhs, const Expr &rhs) {
  return lhs + rhs * -1;
}

/// An expression for each axis.
using Index = std::vector<Expr>;

/// A number in [0, max] that is not a sum.
struct Atom {
  enum class Kind : uint8_t { Variable, Quotient, Remainder, Clamp };
  Kind kind = Kind::Variable;
  int64_t max = 0;
  /// Never negative for a quotient or a remainder.
  Expr operand;
  /// The divisor, or the clamp's upper bound.
  int64_t parameter = 0;
  /// What a variable stands for in a kernel: an i64.
  Value value;
};

class IndexAlgebra {
public:
  /// A number in [0, extent).
  Expr variable(int64_t extent, Value value = {});
  const Atom &getAtom(unsigned number) const { return atoms[number]; }

  struct Range {
    int64_t min, max;
  };
  Range getRange(const Expr &expr) const;

  struct Division {
    Expr quotient, remainder;
  };
  /// Rounds down. `divisor` is positive.
  Division divide(const Expr &expr, int64_t divisor);
  /// The nearest number in [0, extent).
  Expr clamp(const Expr &expr, int64_t extent);

  /// The index of the `flat`th element of a shape that is not empty.
  Index delinearize(const Expr &flat, Shape shape);
  /// The same for the listed axes alone, outermost first, written into `index`.
  void delinearize(const Expr &flat, Shape shape, ArrayRef<int64_t> axes,
                   Index &index);
  Expr linearize(const Index &index, ArrayRef<int64_t> strides) const;

private:
  Expr intern(Atom::Kind kind, const Expr &operand, int64_t parameter,
              int64_t max);
  bool recombine(Expr &expr) const;

  std::deque<Atom> atoms;
  std::map<std::tuple<Atom::Kind, int64_t, Expr>, unsigned> numbers;
};

/// The element of `shape` that NumPy's broadcasting puts at `index`.
Index broadcastIndex(const Index &index, Shape shape);

/// The element of a View op's operand that lies at `index` of its `result`.
Index mapViewIndex(IndexAlgebra &algebra, Value result, const Index &index);

} // namespace amp::codegen
