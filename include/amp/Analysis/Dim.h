// Sizes that may depend on the model's dynamic inputs.
#pragma once

#include "mlir/IR/Operation.h"
#include "llvm/ADT/StringMap.h"

namespace amp {

/// An integer polynomial over symbols, or unknown. Symbols are never negative,
/// unless `Symbols::compute` is told so. Arithmetic that involves an unknown,
/// or overflows, gives an unknown.
class Dim {
public:
  Dim() = default;
  Dim(int64_t value);
  static Dim symbol(unsigned id);

  bool isKnown() const { return known; }
  std::optional<int64_t> getConstant() const;
  bool is(int64_t value) const { return getConstant() == value; }
  /// Whether these hold for every value of the symbols.
  bool equals(const Dim &other) const {
    return known && other.known && terms == other.terms;
  }
  bool differs(const Dim &other) const {
    return !equals(other) && (*this - other).getConstant().value_or(0) != 0;
  }
  bool isNonNegative() const;

  Dim operator+(const Dim &other) const;
  Dim operator-(const Dim &other) const { return *this + other * -1; }
  Dim operator*(const Dim &other) const;
  /// The quotient if `divisor` is one term and divides every term.
  Dim divideExactly(const Dim &divisor) const;
  /// The greatest term that divides both.
  Dim getCommonFactor(const Dim &other) const;

  /// A text that only equal polynomials share.
  std::string getKey() const;

  /// The op that set this size, which is null for an input's. Nothing until a
  /// value has the size.
  std::optional<mlir::Operation *> origin;
  /// Its place in the analysis's history, or 0. A copy keeps it, and the result
  /// of arithmetic has none.
  unsigned step = 0;

private:
  friend class Symbols;
  friend class Valuation;
  /// Set in the id of a symbol that may be negative.
  static constexpr unsigned kSigned = 1U << 31;
  struct Term {
    llvm::SmallVector<unsigned, 2> symbols; // Sorted; a power repeats.
    int64_t factor = 0;
    bool operator==(const Term &) const = default;
  };
  static Dim sum(llvm::SmallVector<Term, 1> terms);

  llvm::SmallVector<Term, 1> terms; // Sorted by symbols; no factor is 0.
  bool known = false;
};

/// The symbols of one function's sizes. A symbol is free, or else computed from
/// others by a function that is no polynomial.
class Symbols {
public:
  /// What a size counts as in costs where nothing is known of it.
  static constexpr double kGuess = 64;

  /// A free symbol. The same name gives the same one; an empty name a new one.
  Dim get(llvm::StringRef name = {}, double guess = kGuess);

  /// Gives nothing where it is undefined.
  using Formula =
      std::function<std::optional<int64_t>(llvm::ArrayRef<int64_t>)>;
  enum class Sign : uint8_t { NonNegative, Any };
  /// `formula` of `arguments`: a constant if they are. `name` shows it, and
  /// must tell it from any other formula of the same arguments.
  Dim compute(llvm::StringRef name, llvm::ArrayRef<Dim> arguments,
              Formula formula, Sign sign = Sign::NonNegative);

  /// Rounds down.
  Dim floorDiv(const Dim &dividend, const Dim &divisor);
  /// The size that two broadcast to, if they can.
  Dim broadcast(const Dim &a, const Dim &b);
  /// `condition` is 0 or 1.
  Dim select(const Dim &condition, const Dim &a, const Dim &b);

  /// The ids of the free symbols that a size depends on, sorted.
  llvm::SmallVector<unsigned, 2> getFreeSymbols(const Dim &dim) const;

  double estimate(const Dim &dim) const;
  std::string format(const Dim &dim) const;
  /// The same, in parentheses if it has several terms or factors.
  std::string formatOperand(const Dim &dim) const;
  /// "1x3x224x224", or "a scalar".
  std::string format(llvm::ArrayRef<Dim> dims) const;

  /// How often formulas have asked a format's inference, which is slow.
  std::shared_ptr<int64_t> questions = std::make_shared<int64_t>();

private:
  friend class Valuation;
  struct Entry {
    std::string name;
    /// Its value where each free symbol has its guess.
    std::optional<int64_t> typical;
    llvm::SmallVector<unsigned, 2> freeSymbols;
    llvm::SmallVector<Dim, 0> arguments;
    Formula formula;
    unsigned depth = 0;
    /// Set if it is its argument over this, rounded down.
    int64_t divisor = 0;
    bool isBroadcast = false;
  };
  const Entry &getEntry(unsigned id) const {
    return entries[id & ~Dim::kSigned];
  }
  /// Null unless the size is one symbol.
  Entry *findEntry(const Dim &dim);
  Dim floorDivByConstant(const Dim &dividend, int64_t divisor);
  static std::optional<int64_t>
  evaluate(const Dim &dim,
           llvm::function_ref<std::optional<int64_t>(unsigned)> getValue);

  std::vector<Entry> entries;
  llvm::StringMap<unsigned> ids, computedIds;
};

/// Evaluates sizes for given values of the free symbols.
class Valuation {
public:
  explicit Valuation(const Symbols &symbols)
      : symbols(symbols), slots(symbols.entries.size()) {}

  void assign(unsigned freeSymbol, int64_t value);
  /// Nothing if it is undefined, overflows, or needs an unassigned symbol.
  std::optional<int64_t> evaluate(const Dim &dim);

private:
  struct Slot {
    std::optional<int64_t> value;
    uint64_t version = 0;
  };
  const Symbols &symbols;
  std::vector<Slot> slots;
  uint64_t version = 1;
};

Dim product(llvm::ArrayRef<Dim> dims);

} // namespace amp
