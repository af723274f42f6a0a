#include "amp/Analysis/Dim.h"

#include <cmath>

using namespace mlir;
using namespace amp;

/// Larger polynomials prove nothing in practice, and would grow without bound.
static constexpr size_t kMaxTerms = 16, kMaxDegree = 8, kMaxNameLength = 120;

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
  return known && llvm::all_of(terms, [](auto &t) { return t.factor > 0; });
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

Dim amp::product(ArrayRef<Dim> dims) {
  Dim total(1);
  for (const Dim &dim : dims)
    total = total * dim;
  return total;
}

Dim Symbols::get(StringRef name, double guess) {
  unsigned id = entries.size();
  if (!name.empty())
    id = ids.try_emplace(name, id).first->second;
  if (id == entries.size())
    entries.push_back(
        {name.empty() ? "?" + std::to_string(id) : name.str(), guess});
  return Dim::symbol(id);
}

Dim Symbols::floorDiv(const Dim &dividend, const Dim &divisor) {
  if (Dim exact = dividend.divideExactly(divisor); exact.isKnown())
    return exact;
  std::optional<int64_t> by = divisor.getConstant();
  if (!dividend.isKnown() || !by || *by <= 0)
    return {};
  // Whole multiples come out, so that (h + 1) / 2 and (h - 1) / 2 + 1 agree.
  Dim whole(0), rest(0);
  for (const Dim::Term &term : dividend.terms) {
    Dim unit = Dim::sum({{term.symbols, 1}});
    whole = whole + unit * llvm::divideFloorSigned(term.factor, *by);
    rest = rest + unit * llvm::mod(term.factor, *by);
  }
  if (rest.getConstant())
    return whole;
  std::string name = "(" + format(rest) + ")/" + std::to_string(*by);
  return whole + get(name.size() > kMaxNameLength ? "" : name,
                     std::floor(estimate(rest) / static_cast<double>(*by)));
}

double Symbols::estimate(const Dim &dim) const {
  double total = dim.known ? 0 : kGuess;
  for (const Dim::Term &term : dim.terms) {
    auto value = static_cast<double>(term.factor);
    for (unsigned id : term.symbols)
      value *= entries[id].guess;
    total += value;
  }
  return total;
}

std::string Symbols::format(const Dim &dim) const {
  if (dim.terms.empty())
    return dim.known ? "0" : "?";
  std::string text;
  for (const Dim::Term &term : llvm::reverse(dim.terms)) {
    SmallVector<std::string> parts;
    if (term.factor != 1 || term.symbols.empty())
      parts.push_back(std::to_string(term.factor));
    for (unsigned id : term.symbols)
      parts.push_back(entries[id].name);
    text +=
        (text.empty() || term.factor < 0 ? "" : "+") + llvm::join(parts, "*");
  }
  return text;
}

std::string Symbols::format(ArrayRef<Dim> dims) const {
  SmallVector<std::string> parts;
  for (const Dim &dim : dims)
    parts.push_back(dim.getConstant() ? format(dim) : "[" + format(dim) + "]");
  return dims.empty() ? "a scalar" : llvm::join(parts, "x");
}
