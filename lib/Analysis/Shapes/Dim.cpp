#include "amp/Analysis/Dim.h"

#include <numeric>

using namespace mlir;
using namespace amp;

/// Larger polynomials prove nothing in practice, and would grow without bound.
static constexpr size_t kMaxTerms = 16, kMaxDegree = 8;

Dim::Dim(int64_t value) : known(true) {
  if (value)
    terms.push_back({{}, value});
}

Dim Dim::symbol(unsigned id) { return sum({{{id}, 1}}); }

Dim Dim::sum(SmallVector<Term, 1> terms) {
  llvm::sort(terms, [](auto &a, auto &b) { return a.symbols < b.symbols; });
  Dim total(0);
  for (Term &term : terms) {
    if (term.symbols.size() > kMaxDegree)
      return {};
    if (total.terms.empty() || total.terms.back().symbols != term.symbols)
      total.terms.push_back(std::move(term));
    else if (int64_t &factor = total.terms.back().factor;
             llvm::AddOverflow(factor, term.factor, factor))
      return {};
  }
  llvm::erase_if(total.terms, [](const Term &term) { return !term.factor; });
  return total.terms.size() > kMaxTerms ? Dim() : total;
}

std::optional<int64_t> Dim::getConstant() const {
  if (!known || (!terms.empty() && !terms.back().symbols.empty()))
    return std::nullopt;
  return terms.empty() ? 0 : terms.front().factor;
}

bool Dim::isNonNegative() const {
  return known && llvm::all_of(terms, [](const Term &term) {
           return term.factor > 0 &&
                  (term.symbols.empty() || term.symbols.back() < kSigned);
         });
}

Dim Dim::operator+(const Dim &other) const {
  if (!known || !other.known)
    return {};
  SmallVector<Term, 1> all = terms;
  llvm::append_range(all, other.terms);
  return sum(std::move(all));
}

Dim Dim::operator*(const Dim &other) const {
  if (!known || !other.known)
    return {};
  SmallVector<Term, 1> all;
  for (const Term &a : terms)
    for (const Term &b : other.terms) {
      Term &term = all.emplace_back();
      std::ranges::merge(a.symbols, b.symbols,
                         std::back_inserter(term.symbols));
      if (llvm::MulOverflow(a.factor, b.factor, term.factor))
        return {};
    }
  return sum(std::move(all));
}

Dim Dim::divideExactly(const Dim &divisor) const {
  if (!known || divisor.terms.empty())
    return {};
  if (divisor.is(-1))
    return *this * -1;
  if (equals(divisor))
    return 1;
  const Term &by = divisor.terms.front();
  if (divisor.terms.size() != 1 || by.factor == -1)
    return {};
  SmallVector<Term, 1> all;
  for (const Term &term : terms) {
    if (term.factor % by.factor ||
        !std::ranges::includes(term.symbols, by.symbols))
      return {};
    all.push_back({{}, term.factor / by.factor});
    std::ranges::set_difference(term.symbols, by.symbols,
                                std::back_inserter(all.back().symbols));
  }
  return sum(std::move(all));
}

Dim Dim::getCommonFactor(const Dim &other) const {
  if (terms.empty() || other.terms.empty())
    return 1;
  Term common{terms.front().symbols, 0};
  for (const Term &term : llvm::concat<const Term>(terms, other.terms)) {
    if (term.factor == INT64_MIN)
      return 1;
    SmallVector<unsigned, 2> shared;
    std::ranges::set_intersection(common.symbols, term.symbols,
                                  std::back_inserter(shared));
    common = {shared, std::gcd(common.factor, term.factor)};
  }
  return sum({common});
}

std::string Dim::getKey() const {
  std::string key = known ? ";" : "?";
  for (const Term &term : terms) {
    key += "+" + std::to_string(term.factor);
    for (unsigned id : term.symbols)
      key += "*" + std::to_string(id);
  }
  return key;
}

Dim amp::product(ArrayRef<Dim> dims) {
  Dim total(1);
  for (const Dim &dim : dims)
    total = total * dim;
  return total;
}
