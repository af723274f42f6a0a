// What a shape rule sees of its op, and what it may conclude.
#pragma once

#include "amp/Analysis/Shapes.h"
#include "amp/Dialect/Ops.h"
#include "llvm/Support/FormatVariadic.h"

namespace amp {

/// Contents are followed for tensors of at most this many elements.
inline constexpr int64_t kMaxContents = 64;

using Index = llvm::SmallVector<int64_t>;

/// A rule that lacks a fact just returns, and the results stay unknown.
struct ShapeRule {
  mlir::Operation *op;
  const ShapeAnalysis &analysis;
  Symbols &symbols;
  llvm::SmallVector<ShapeFacts, 1> results;
  /// The first thing found wrong.
  std::string error;

  /// Null if the value is left out or its rank is unknown.
  const Shape *shape(mlir::Value value) const;
  /// The elements of an integer operand. Nothing if their count is unknown.
  std::optional<Shape> dims(mlir::Value value) const;
  /// The same, if all are constant.
  std::optional<Index> ints(mlir::Value value) const;
  std::optional<llvm::SmallVector<double>> reals(mlir::Value value) const;

  /// These normalise, and fail the rule for a bad or repeated axis.
  std::optional<int64_t> axis(int64_t axis, size_t rank);
  std::optional<Index> axes(llvm::ArrayRef<int64_t> axes, size_t rank);
  /// NumPy's broadcasting; fails the rule where it is impossible.
  Shape broadcast(llvm::ArrayRef<Dim> a, llvm::ArrayRef<Dim> b);

  void yield(Shape shape, unsigned result = 0) {
    results[result].shape = std::move(shape);
  }
  /// Fills in a result's contents, if it is static and small.
  void fill(llvm::function_ref<Element(Index)> elementAt, unsigned result = 0);
  /// Like `fill`, for a result that takes its elements from one operand. `map`
  /// turns a result's index into the operand's.
  void fillFrom(mlir::Value source, llvm::function_ref<void(Index &)> map,
                unsigned result = 0);
  /// An element of a value, which is broadcast to the index's rank.
  Element at(mlir::Value value, llvm::ArrayRef<int64_t> index) const;
  bool hasContents(mlir::Value value) const {
    return analysis.get(value).contents.has_value();
  }

  template <typename... Args>
  void fail(const char *format, const Args &...args) {
    if (error.empty())
      error = llvm::formatv(format, show(args)...).str();
  }

private:
  template <typename T>
  auto show(const T &value) const {
    if constexpr (std::is_same_v<T, Dim> || std::is_same_v<T, Shape>)
      return symbols.format(value);
    else
      return value;
  }
};

/// Each applies the rule for the op, if it is one of its family.
void inferComputeShape(ShapeRule &rule);
void inferDataShape(ShapeRule &rule);
/// Follows arithmetic on small tensors, once the result's shape is known.
void inferArithmetic(ShapeRule &rule);

} // namespace amp
