// What the lowering of one ATen node can read.
#pragma once

#include "Program.h"

namespace amp::torch {

/// The node has no typed form for these arguments. A lowering may throw it at
/// any point, and what it has made is erased.
struct Unfit {};
inline void require(bool condition) {
  if (!condition)
    throw Unfit();
}

/// Arguments go by their names in ATen's schema. One that is left out or None
/// reads as `otherwise`, and without that it is Unfit, as is one of another
/// kind.
class Lowering final : public NodeBuilder {
public:
  Lowering(Node &node, mlir::ImplicitLocOpBuilder builder)
      : NodeBuilder(builder), node(node) {}

  Type getOutput(unsigned index = 0) const override;
  /// A literal is f32 at least, so that the passes see its true value.
  Value number(double value, Type element = {}) override;

  bool has(StringRef name) const { return node.findItem(name) != nullptr; }
  bool isRead(size_t output) const;
  StringRef getFirstName() const;

  /// A tensor as it is.
  Term in(StringRef name) { return in(getItem(name)); }
  Term in(Item &item);
  Term self() { return standIn ? standIn : in(getFirstName()); }
  /// A tensor or a number, promoted to `element`, which by default is the
  /// result's.
  Term promote(StringRef name, Type element = {}) {
    return promote(getItem(name), element);
  }
  Term promote(Item &item, Type element = {});
  Term promoteSelf() { return promote(getFirstName()); }
  /// A tensor that the op converts to its result's type itself.
  Term adapt(StringRef name);
  Term to(Term x, Type element);
  /// Marks a value that has to be f32 whatever the op's type is.
  Term wide(Term x);
  llvm::MutableArrayRef<Item> list(StringRef name) const;

  /// What the file states of a tensor.
  const Variable &stated(StringRef name) const;
  const Variable &stated() const { return stated(getFirstName()); }
  int64_t rank(StringRef name) const;
  int64_t rank() const { return rank(getFirstName()); }
  /// Nothing if it is dynamic.
  std::optional<int64_t> size(int64_t axis) const;

  int64_t getInt(StringRef name, std::optional<int64_t> otherwise = {}) const;
  bool getFlag(StringRef name, bool otherwise = false) const {
    return getInt(name, otherwise) != 0;
  }
  double getReal(StringRef name, std::optional<double> otherwise = {}) const;
  StringRef getString(StringRef name, StringRef otherwise = {}) const;
  /// Empty if it is left out.
  Ints getInts(StringRef name) const;
  /// One number for each of `count` axes, where a single one stands for all.
  Ints getEach(StringRef name, int64_t count,
               std::optional<int64_t> otherwise = {}) const;
  /// An axis of the first argument, or of `rank` axes, counted from the front.
  int64_t getAxis(StringRef name, std::optional<int64_t> otherwise = {},
                  std::optional<int64_t> rank = {}) const;
  static int64_t wrap(int64_t axis, int64_t rank);

  /// Numbers that may be symbolic, as a vector.
  Value sizes(StringRef name) { return sizes(list(name)); }
  Value sizes(StringRef name, int64_t otherwise) {
    return has(name) ? sizes(name) : ints(otherwise);
  }
  Value sizes(ArrayRef<Item> items);
  /// A weight is not read for its sizes, which would keep it from narrowing.
  Value measure(Term x, int64_t start = 0, int64_t end = INT64_MAX) override;
  Value sizeOf(Term x, int64_t axis) { return measure(x, axis, axis + 1); }
  /// 0, 1 and so on, for a count that is a scalar or a vector of one.
  Value countTo(Term count);
  Value scalar(Term vector) { return reshape(vector, ints({})); }
  Value gather(Term x, Term indices, int64_t axis) {
    return make("gather", {x, indices}, intAttr("axis", axis));
  }
  Value sliceAlong(Term x, int64_t axis, Term start, Term end, Term step = {});
  Value join(ArrayRef<Term> parts, int64_t axis) {
    return make("concat", parts, intAttr("axis", axis));
  }
  Value full(double value, Term shape, Type element = {}) {
    return make("expand", {number(value, element), shape});
  }
  /// Moves `count` axes that start at `from`, so that they start at `to`.
  Value moveAxes(Term x, int64_t rank, int64_t from, int64_t to,
                 int64_t count = 1);

  Node &node;
  /// What each Term's `input` counts.
  SmallVector<Item *> items;
  llvm::DenseSet<Value> wideValues;
  /// Positions in a storage, to be rearranged in place of the first argument.
  Value standIn;

private:
  Item &getItem(StringRef name) const;
};

/// Gives the node's first outputs. Any others must not be read.
using Lowerer = std::function<Values(Lowering &)>;

class Lowerers {
public:
  /// `names` are separated by spaces.
  void addMany(StringRef names, const Lowerer &lowerer);
  void add(StringRef names, const std::function<Term(Lowering &)> &lowerer);
  llvm::StringMap<Lowerer> byName;
};

void addFactoryLowerers(Lowerers &all);
void addIndexingLowerers(Lowerers &all);
void addLayerLowerers(Lowerers &all);
void addMathLowerers(Lowerers &all);
void addNormLowerers(Lowerers &all);
void addRecurrentLowerers(Lowerers &all);
void addReductionLowerers(Lowerers &all);
void addSizeLowerers(Lowerers &all);
void addViewLowerers(Lowerers &all);
/// Null if the op has none.
const Lowerer *findLowerer(StringRef base);

} // namespace amp::torch
