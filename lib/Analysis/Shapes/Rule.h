// What a shape rule sees of its op, and what it may conclude.
#pragma once

#include "amp/Analysis/Shapes.h"
#include "amp/Dialect/Ops.h"
#include "amp/Support/Limits.h"
#include "llvm/Support/FormatVariadic.h"

namespace amp {

/// Contents are followed for tensors of at most this many elements.
inline constexpr int64_t kMaxContents = 64;
/// A longer list of sizes describes no real tensor.
inline constexpr int64_t kMaxRank = limits::kRank;

using Index = llvm::SmallVector<int64_t>;

/// A rule that lacks a fact just returns, and the results stay unknown.
struct ShapeRule {
  ShapeRule(mlir::Operation *op, ShapeAnalysis &analysis);

  mlir::Operation *op;
  Symbols &symbols;
  llvm::SmallVector<ShapeFacts, 1> results;
  /// The first thing found wrong.
  ShapeError error;
  /// The results hold in spite of the error: what it puts in doubt is unknown.
  bool survivesError = false;
  ShapeAnalysis::Scrutiny scrutiny = ShapeAnalysis::Scrutiny::Rule;

  const ShapeFacts &get(mlir::Value value) const;
  /// Null if the value is left out or its rank is unknown.
  const Shape *shape(mlir::Value value) const;
  /// The same, but `rank` unknown sizes where the rank is unknown.
  Shape shapeOr(mlir::Value value, size_t rank);
  /// The elements of an integer operand. Nothing if their count is unknown.
  std::optional<Shape> dims(mlir::Value value) const;
  /// The same, if all are constant.
  std::optional<Index> ints(mlir::Value value) const;
  /// The op's stride on a spatial axis, which is `stated` unless amended.
  int64_t getStride(unsigned axis, int64_t stated) const;

  /// These normalise, and fail the rule for a bad or repeated axis.
  std::optional<int64_t> axis(int64_t axis, size_t rank);
  std::optional<Index> axes(llvm::ArrayRef<int64_t> axes, size_t rank);
  /// An axes operand, which defaults to the first `count` axes.
  std::optional<Index> axesOr(mlir::Value given, size_t count, size_t rank);
  /// NumPy's broadcasting; fails the rule where it is impossible.
  Shape broadcast(llvm::ArrayRef<Dim> a, llvm::ArrayRef<Dim> b);

  /// Whether the relation can hold. If it only may, that becomes a condition.
  /// If it cannot, the sizes go with the next `fail`.
  bool require(SizeCondition::Kind kind, const Dim &a, const Dim &b);
  bool agree(const Dim &a, const Dim &b) {
    return require(SizeCondition::Kind::Equal, a, b);
  }
  bool atLeast(const Dim &a, const Dim &b) {
    return require(SizeCondition::Kind::AtLeast, a, b);
  }
  void blame(const Dim &a, const Dim &b);

  bool keepsHistory() const { return analysis.options.keepsHistory; }
  /// Gives a size a step at this op, which follows from `from`.
  Dim record(Dim size, SizeStep step, llvm::ArrayRef<Dim> from = {});
  /// A size that the op works out. `how` shows that: "{0} + {1}".
  template <typename... Args>
  Dim derive(Dim size, llvm::ArrayRef<Dim> from, const char *how,
             const Args &...args) {
    if (!keepsHistory())
      return size;
    return record(size, {.how = llvm::formatv(how, show(args)...)}, from);
  }
  Dim multiply(llvm::ArrayRef<Dim> factors);
  /// "2 * 3 * 4", or "1".
  std::string join(llvm::ArrayRef<Dim> sizes, llvm::StringRef sign) const;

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
    return get(value).contents.has_value();
  }

  bool hasFailed() const { return !error.message.empty(); }
  template <typename... Args>
  void fail(const char *format, const Args &...args) {
    if (!hasFailed())
      error.message = llvm::formatv(format, show(args)...).str();
  }

private:
  template <typename T>
  auto show(const T &value) const {
    if constexpr (std::is_same_v<T, Dim> || std::is_same_v<T, Shape>)
      return symbols.format(value);
    else
      return value;
  }
  std::optional<double> findAmendment(SizeStep::Kind kind, unsigned operand,
                                      unsigned index) const;
  void adopt(mlir::OpOperand &use);
  bool isOwnWeight(const Dim &size) const;

  ShapeAnalysis &analysis;
  /// Operands as this op sees them: amended, and with steps of their own.
  llvm::SmallVector<std::pair<mlir::Value, ShapeFacts>, 0> adopted;
};

/// The sizes that a type states.
ShapeFacts getFactsOf(mlir::Type type);
/// `type`, with the sizes that are constant.
mlir::Type refineType(mlir::Type type, const ShapeFacts &facts);
/// Null unless all elements are constant.
mlir::DenseElementsAttr toElements(mlir::Type type, const ShapeFacts &facts);

/// Each applies the rule for the op, if it is one of its family.
void inferComputeShape(ShapeRule &rule);
void inferDataShape(ShapeRule &rule);
void inferReshape(ShapeRule &rule);
void inferSelection(ShapeRule &rule);
/// Adds what an op that is marked strict refuses.
void checkStrictly(ShapeRule &rule);
/// Follows arithmetic on small tensors, once the result's shape is known.
void inferArithmetic(ShapeRule &rule);

/// Asks the op's format, and falls back on the types as they are written.
void inferForeignShape(ShapeRule &rule);
/// What ONNX's inference leaves unchecked. True if it has given the results.
bool applyOnnxRule(ShapeRule &rule);
/// Gives the results that it can, and leaves the others to their annotations.
void applyTorchRule(ShapeRule &rule);
/// Checks a convolution's channels, groups and bias.
void checkChannels(ShapeRule &rule, const Dim &given, const Shape &filter,
                   int64_t groups);
void checkPerChannel(ShapeRule &rule, mlir::Value operand, Dim &count);

/// Gives the result of a convolution or pool.
void slide(ShapeRule &rule, const Shape &input, const Dim &channels,
           llvm::ArrayRef<int64_t> kernel);
/// What a resize makes of a size.
Dim scaleSize(Symbols &symbols, const Dim &size, const Element &scale);

/// The element as a whole number, if it is one.
Dim getWhole(const Element &element);
/// A float as the bits of a double, and how to show it.
std::pair<Dim, std::string> getBits(Symbols &symbols, const Element &element);

} // namespace amp
