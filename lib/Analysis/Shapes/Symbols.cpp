#include "amp/Analysis/Dim.h"

#include <numeric>

using namespace mlir;
using namespace amp;

/// Past these a computed size becomes a free symbol, and a name a number.
static constexpr size_t kMaxDepth = 100, kMaxFreeSymbols = 16,
                        kMaxNameLength = 120;

Dim Symbols::get(StringRef name, double guess) {
  unsigned id = entries.size();
  if (!name.empty())
    id = ids.try_emplace(name, id).first->second;
  if (id == entries.size())
    entries.push_back({name.empty() ? "?" + std::to_string(id) : name.str(),
                       static_cast<int64_t>(guess),
                       {id}});
  return Dim::symbol(id);
}

std::optional<int64_t>
Symbols::evaluate(const Dim &dim,
                  function_ref<std::optional<int64_t>(unsigned)> getValue) {
  if (!dim.known)
    return std::nullopt;
  int64_t total = 0;
  for (const Dim::Term &term : dim.terms) {
    int64_t value = term.factor;
    for (unsigned id : term.symbols)
      if (std::optional<int64_t> factor = getValue(id & ~Dim::kSigned);
          !factor || llvm::MulOverflow(value, *factor, value))
        return std::nullopt;
    if (llvm::AddOverflow(total, value, total))
      return std::nullopt;
  }
  return total;
}

Dim Symbols::compute(StringRef name, ArrayRef<Dim> arguments, Formula formula,
                     Sign sign) {
  Entry entry;
  std::string key = name.str();
  SmallVector<int64_t> typical;
  for (const Dim &argument : arguments) {
    if (!argument.known)
      return {};
    key += argument.getKey();
    llvm::append_range(entry.freeSymbols, getFreeSymbols(argument));
    for (const Dim::Term &term : argument.terms)
      for (unsigned id : term.symbols)
        entry.depth = std::max(entry.depth, getEntry(id).depth + 1);
    if (auto value = evaluate(argument,
                              [&](unsigned id) { return entries[id].typical; }))
      typical.push_back(*value);
  }
  if (auto known = computedIds.find(key); known != computedIds.end())
    return Dim::symbol(known->second);
  if (typical.size() == arguments.size())
    entry.typical = formula(typical);
  if (!entry.depth)
    return entry.typical ? Dim(*entry.typical) : Dim();

  unsigned id = entries.size();
  llvm::sort(entry.freeSymbols);
  entry.freeSymbols.erase(llvm::unique(entry.freeSymbols),
                          entry.freeSymbols.end());
  if (entry.depth > kMaxDepth || entry.freeSymbols.size() > kMaxFreeSymbols) {
    entry = {{}, entry.typical, {id}};
  } else {
    entry.arguments.assign(arguments.begin(), arguments.end());
    entry.formula = std::move(formula);
  }
  entry.name =
      name.size() > kMaxNameLength ? "?" + std::to_string(id) : name.str();
  entries.push_back(std::move(entry));
  return Dim::symbol(computedIds[key] =
                         id | (sign == Sign::Any ? Dim::kSigned : 0));
}

Symbols::Entry *Symbols::findEntry(const Dim &dim) {
  if (dim.terms.size() != 1 || dim.terms[0].factor != 1 ||
      dim.terms[0].symbols.size() != 1)
    return nullptr;
  return &entries[dim.terms[0].symbols[0] & ~Dim::kSigned];
}

static Symbols::Sign getSign(const Dim &a, const Dim &b) {
  return a.isNonNegative() && b.isNonNegative() ? Symbols::Sign::NonNegative
                                                : Symbols::Sign::Any;
}

static std::optional<int64_t> divideDown(ArrayRef<int64_t> operands) {
  if (!operands[1] || (operands[0] == INT64_MIN && operands[1] == -1))
    return std::nullopt;
  return llvm::divideFloorSigned(operands[0], operands[1]);
}

/// Equal quotients get one form: (h + 1) / 2 is (h - 1) / 2 + 1, and halving h
/// three times gives h / 8.
Dim Symbols::floorDivByConstant(const Dim &dividend, int64_t divisor) {
  Dim whole(0), rest(0);
  int64_t offset = 0, common = divisor;
  for (const Dim::Term &term : dividend.terms) {
    Dim unit = Dim::sum({{term.symbols, 1}});
    int64_t remainder = llvm::mod(term.factor, divisor);
    whole = whole + unit * llvm::divideFloorSigned(term.factor, divisor);
    if (term.symbols.empty()) {
      offset = remainder;
    } else {
      rest = rest + unit * remainder;
      common = std::gcd(common, remainder);
    }
  }
  if (rest.is(0))
    return whole;
  rest = rest.divideExactly(common);
  offset /= common;
  divisor /= common;
  if (const Entry *inner = findEntry(rest);
      inner && inner->divisor && inner->divisor < INT32_MAX / divisor)
    return whole + floorDiv(inner->arguments[0] + offset * inner->divisor,
                            divisor * inner->divisor);
  rest = rest + offset;
  Dim quotient = compute(
      llvm::formatv("floor({0}/{1})", formatOperand(rest), divisor).str(),
      {rest, divisor}, divideDown, getSign(rest, divisor));
  if (Entry *entry = findEntry(quotient); entry && entry->formula)
    entry->divisor = divisor;
  return whole + quotient;
}

Dim Symbols::floorDiv(const Dim &dividend, const Dim &divisor) {
  if (Dim exact = dividend.divideExactly(divisor); exact.isKnown())
    return exact;
  if (int64_t by = divisor.getConstant().value_or(0); dividend.known && by > 0)
    return floorDivByConstant(dividend, by);
  return compute("floor(" + formatOperand(dividend) + "/" +
                     formatOperand(divisor) + ")",
                 {dividend, divisor}, divideDown, getSign(dividend, divisor));
}

Dim Symbols::broadcast(const Dim &a, const Dim &b) {
  // A flat, sorted list, so that broadcasting with a member changes nothing.
  std::map<std::string, Dim> members;
  for (const Dim &dim : {a, b}) {
    const Entry *entry = findEntry(dim);
    for (const Dim &member : entry && entry->isBroadcast
                                 ? ArrayRef<Dim>(entry->arguments)
                                 : ArrayRef(dim))
      members.emplace(member.getKey(), member);
  }
  if (members.size() > kMaxFreeSymbols)
    return {};
  auto arguments = llvm::to_vector(llvm::make_second_range(members));
  auto names = llvm::map_to_vector(
      arguments, [&](const Dim &member) { return format(member); });
  Dim size = compute("broadcast(" + llvm::join(names, ", ") + ")", arguments,
                     [](ArrayRef<int64_t> sizes) {
                       return llvm::is_contained(sizes, 0)
                                  ? 0
                                  : *llvm::max_element(sizes);
                     });
  if (Entry *entry = findEntry(size); entry && entry->formula)
    entry->isBroadcast = true;
  return size;
}

Dim Symbols::select(const Dim &condition, const Dim &a, const Dim &b) {
  if (condition.getConstant() || a.equals(b))
    return condition.is(0) ? b : a;
  return compute(
      llvm::formatv("({0} if {1} else {2})", format(a), format(condition),
                    format(b))
          .str(),
      {condition, a, b},
      [](ArrayRef<int64_t> values) { return values[values[0] ? 1 : 2]; },
      getSign(a, b));
}

SmallVector<unsigned, 2> Symbols::getFreeSymbols(const Dim &dim) const {
  SmallVector<unsigned, 2> all;
  for (const Dim::Term &term : dim.terms)
    for (unsigned id : term.symbols)
      llvm::append_range(all, getEntry(id).freeSymbols);
  llvm::sort(all);
  all.erase(llvm::unique(all), all.end());
  return all;
}

double Symbols::estimate(const Dim &dim) const {
  double total = dim.known ? 0 : kGuess;
  for (const Dim::Term &term : dim.terms) {
    auto value = static_cast<double>(term.factor);
    for (unsigned id : term.symbols)
      value *= static_cast<double>(getEntry(id).typical.value_or(kGuess));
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
    if ((term.factor != 1 && term.factor != -1) || term.symbols.empty())
      parts.push_back(std::to_string(term.factor));
    else if (term.factor == -1)
      text += "-";
    for (unsigned id : term.symbols)
      parts.push_back(getEntry(id).name);
    text +=
        (text.empty() || term.factor < 0 ? "" : "+") + llvm::join(parts, "*");
  }
  return text;
}

std::string Symbols::formatOperand(const Dim &dim) const {
  bool isSimple = !dim.known || dim.getConstant() ||
                  (dim.terms.size() == 1 && dim.terms[0].factor == 1 &&
                   dim.terms[0].symbols.size() == 1);
  return isSimple ? format(dim) : "(" + format(dim) + ")";
}

std::string Symbols::format(ArrayRef<Dim> dims) const {
  SmallVector<std::string> parts;
  for (const Dim &dim : dims)
    parts.push_back(dim.getConstant() ? format(dim) : "[" + format(dim) + "]");
  return dims.empty() ? "a scalar" : llvm::join(parts, "x");
}

void Valuation::assign(unsigned freeSymbol, int64_t value) {
  version += std::exchange(slots[freeSymbol].value, value) != value;
}

std::optional<int64_t> Valuation::evaluate(const Dim &dim) {
  return Symbols::evaluate(dim, [&](unsigned id) {
    const Symbols::Entry &entry = symbols.entries[id];
    Slot &slot = slots[id];
    if (!entry.formula || std::exchange(slot.version, version) == version)
      return slot.value;
    slot.value.reset();
    SmallVector<int64_t, 4> values;
    for (const Dim &argument : entry.arguments) {
      std::optional<int64_t> value = evaluate(argument);
      if (!value)
        return value;
      values.push_back(*value);
    }
    return slot.value = entry.formula(values);
  });
}
