// Einsum, as transposes and batched matrix products from left to right.
#include "Expander.h"

#include <map>

using namespace mlir;

namespace amp::expansion {
namespace {

/// A letter's code. The axes of an ellipsis count up to -1.
using Labels = Sizes;

struct Factor {
  Value value;
  Labels labels;
};

/// Nothing if the term is malformed, or does not suit the rank.
std::optional<Labels> parseTerm(StringRef term, int64_t rank) {
  auto [before, after] = term.split("...");
  int64_t rest = rank - std::ssize(before) - std::ssize(after);
  if (rest < 0 || (rest > 0 && !term.contains("...")) ||
      !llvm::all_of(before, llvm::isAlpha) ||
      !llvm::all_of(after, llvm::isAlpha))
    return std::nullopt;
  Labels labels(before.begin(), before.end());
  llvm::append_range(labels, llvm::seq<int64_t>(-rest, 0));
  llvm::append_range(labels, after);
  return labels;
}

template <typename Predicate>
Labels keepLabels(Labels labels, Predicate keeps) {
  llvm::erase_if(labels, std::not_fn(keeps));
  return labels;
}

class Einsum {
public:
  explicit Einsum(Expander &e) : e(e) {}

  Values run() {
    if (!parse())
      return e.fail("its equation '{0}' does not suit its inputs",
                    e.getString("equation"));
    Factor product = simplify(takeNext(), {});
    while (!pending.empty())
      product = contract(product, simplify(takeNext(), product.labels));
    return {e.reshape(arrange(product, {keepLabels(output,
                                                   [&](int64_t label) {
                                                     return llvm::is_contained(
                                                         product.labels, label);
                                                   })}),
                      getSizes(output))};
  }

private:
  bool parse() {
    std::string equation = e.getString("equation").str();
    std::erase(equation, ' ');
    auto [left, right] = StringRef(equation).split("->");
    std::map<int64_t, int> uses;
    unsigned index = 0;
    for (StringRef term : llvm::split(left, ',')) {
      auto labels =
          e.has(index) ? parseTerm(term, e.rank(index)) : std::nullopt;
      if (!labels || !addFactor(index++, *labels))
        return false;
      for (int64_t label : *labels)
        ++uses[label];
    }
    int64_t ellipsis = 0;
    for (auto [label, count] : uses) {
      ellipsis += label < 0;
      if (label < 0 || count == 1)
        output.push_back(label);
    }
    if (StringRef(equation).contains("->")) {
      auto labels =
          parseTerm(right, std::ssize(right) +
                               (right.contains("...") ? ellipsis - 3 : 0));
      if (!labels || llvm::any_of(*labels, [&](int64_t label) {
            return !uses.contains(label) || llvm::count(*labels, label) > 1;
          }))
        return false;
      output = *labels;
    }
    return index == e.op.getNumOperands();
  }

  /// Axes of size 1 are dropped, which is all that broadcasting needs.
  bool addFactor(unsigned index, const Labels &labels) {
    Labels kept;
    for (auto [label, size] : llvm::zip(labels, e.shape(index))) {
      int64_t &known = sizes.try_emplace(label, size).first->second;
      if (size == 1)
        continue;
      if (known != 1 && known != size)
        return false;
      known = size;
      kept.push_back(label);
    }
    pending.push_back({e.reshape(e.wide(index), getSizes(kept)), kept});
    return true;
  }

  Factor takeNext() {
    Factor next = pending.front();
    pending.erase(pending.begin());
    return next;
  }

  Sizes getSizes(Labels labels) {
    for (int64_t &label : labels)
      label = sizes[label];
    return labels;
  }

  bool isNeeded(int64_t label) const {
    return llvm::is_contained(output, label) ||
           llvm::any_of(pending, [&](const Factor &factor) {
             return llvm::is_contained(factor.labels, label);
           });
  }

  /// Takes diagonals, and sums over the labels that nothing else has.
  Factor simplify(Factor factor, const Labels &partner) {
    Labels &labels = factor.labels;
    for (int64_t axis = std::ssize(labels); axis-- > 0;) {
      int64_t label = labels[axis], last = std::ssize(labels) - 1;
      int64_t first = llvm::find(labels, label) - labels.begin();
      if (first != axis)
        factor.value =
            e.where(e.compare("equal", e.iota(sizes[label], last - first),
                              e.iota(sizes[label], last - axis)),
                    factor.value, e.number(0, factor.value));
      else if (isNeeded(label) || llvm::is_contained(partner, label))
        continue;
      factor.value = e.make("reduce_sum", {factor.value, e.ints(axis)},
                            e.intAttr("keepdims", 0));
      labels.erase(labels.begin() + axis);
    }
    return factor;
  }

  /// The factor with one axis for each group of labels.
  Value arrange(const Factor &factor, ArrayRef<Labels> groups) {
    Sizes order, shape;
    for (const Labels &group : groups) {
      for (int64_t label : group)
        order.push_back(llvm::find(factor.labels, label) -
                        factor.labels.begin());
      shape.push_back(countElements(getSizes(group)));
    }
    return e.reshape(llvm::is_sorted(order) ? factor.value
                                            : e.transpose(factor.value, order),
                     shape);
  }

  Factor contract(const Factor &lhs, const Factor &rhs) {
    Labels batch, rows, summed;
    for (int64_t label : lhs.labels) {
      Labels &shared = isNeeded(label) ? batch : summed;
      (llvm::is_contained(rhs.labels, label) ? shared : rows).push_back(label);
    }
    Labels columns = keepLabels(rhs.labels, [&](int64_t label) {
      return !llvm::is_contained(lhs.labels, label);
    });
    Labels labels = join({batch, rows, columns});
    Value product = e.make("matmul", {arrange(lhs, {batch, rows, summed}),
                                      arrange(rhs, {batch, summed, columns})});
    return {e.reshape(product, getSizes(labels)), labels};
  }

  Expander &e;
  std::vector<Factor> pending;
  Labels output;
  std::map<int64_t, int64_t> sizes;
};

} // namespace

Values expandEinsum(Expander &e) { return Einsum(e).run(); }

} // namespace amp::expansion
