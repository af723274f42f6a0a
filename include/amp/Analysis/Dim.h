// Sizes that may depend on the model's dynamic inputs.
#pragma once

#include "mlir/IR/Operation.h"
#include "llvm/ADT/StringMap.h"

namespace amp {

/// An integer polynomial over symbols, or unknown. Symbols are never negative.
/// Arithmetic that involves an unknown, or overflows, gives an unknown.
class Dim {
public:
  Dim() = default;
  Dim(int64_t value);
  static Dim symbol(unsigned id);

  bool isKnown() const { return known; }
  std::optional<int64_t> getConstant() const;
  bool is(int64_t value) const { return getConstant() == value; }
  /// Whether these hold for every value of the symbols.
  bool equals(const Dim &other) const { return (*this - other).is(0); }
  bool differs(const Dim &other) const {
    return (*this - other).getConstant().value_or(0) != 0;
  }
  bool isNonNegative() const;

  Dim operator+(const Dim &other) const;
  Dim operator-(const Dim &other) const { return *this + other * -1; }
  Dim operator*(const Dim &other) const;
  /// The quotient if `divisor` is one term and divides every term.
  Dim divideExactly(const Dim &divisor) const;

  /// The op that set this size, which is null for an input's. Nothing until a
  /// value has the size.
  std::optional<mlir::Operation *> origin;

private:
  friend class Symbols;
  struct Term {
    llvm::SmallVector<unsigned, 2> symbols; // Sorted; a power repeats.
    int64_t factor = 0;
  };
  static Dim sum(llvm::SmallVector<Term, 1> terms);

  llvm::SmallVector<Term, 1> terms; // Sorted by symbols; no factor is 0.
  bool known = false;
};

/// Names the symbols of one function's sizes.
class Symbols {
public:
  /// What a size counts as in costs where nothing is known of it.
  static constexpr double kGuess = 64;

  /// The same name gives the same symbol; an empty name gives a new one.
  Dim get(llvm::StringRef name = {}, double guess = kGuess);
  /// Rounds down. An inexact quotient becomes a symbol.
  Dim floorDiv(const Dim &dividend, const Dim &divisor);

  double estimate(const Dim &dim) const;
  std::string format(const Dim &dim) const;
  /// "1x3x224x224", or "a scalar".
  std::string format(llvm::ArrayRef<Dim> dims) const;

private:
  struct Entry {
    std::string name;
    double guess;
  };
  std::vector<Entry> entries;
  llvm::StringMap<unsigned> ids;
};

Dim product(llvm::ArrayRef<Dim> dims);

} // namespace amp
