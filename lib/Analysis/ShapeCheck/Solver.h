// Searches the inputs' dynamic sizes for those that meet a graph's conditions.
#pragma once

#include "amp/Analysis/Shapes.h"

namespace amp::shape_check {

/// A value for each of the analysis's input sizes.
using Point = llvm::SmallVector<int64_t>;

/// A condition on input sizes alone.
struct Clause {
  const SizeCondition *condition;
  llvm::SmallVector<unsigned, 2> sizes;
};
using Clauses = llvm::ArrayRef<const Clause *>;

/// Conditions hold floors, clamps and floats, so they are evaluated rather than
/// solved: for every small size, around each size where a bound is crossed, and
/// for some very large ones.
class Solver {
public:
  /// The sizes from here on stand for all that are very large.
  static constexpr int64_t kLarge = 1 << 22;

  /// The analysis must have kept its conditions.
  explicit Solver(const ShapeAnalysis &shapes);

  const ShapeAnalysis &shapes;
  /// Each distinct one once, in the graph's order.
  llvm::SmallVector<const Clause *> getClauses() const;
  /// Whether a condition depends on input sizes alone.
  bool canDecide(const SizeCondition &condition) const;

  std::optional<int64_t> evaluate(const Dim &size, const Clause &clause,
                                  const Point &point);
  bool holds(const Clause &clause, const Point &point);
  /// The values to try for a size, in order.
  llvm::ArrayRef<int64_t> getTrials(unsigned size);

  enum class Direction : int8_t { Down = -1, Any = 0, Up = 1 };
  /// A point near `start` that meets all the clauses, if one is found.
  std::optional<Point> satisfy(Clauses wanted, Point start,
                               Direction direction = Direction::Any);
  /// A batch of 1, and `others` for the rest: by default, what most models
  /// take.
  Point getUsualPoint(int64_t others = 256) const;

  /// It has done as much work as it may, and finds nothing more.
  bool isExhausted() const;

private:
  std::optional<int64_t> findCrossing(const Clause &clause, int64_t times);
  std::optional<Point> move(Clauses wanted, Point point,
                            llvm::ArrayRef<unsigned> sizes,
                            Direction direction);
  std::optional<Point> moveApart(Clauses wanted, const Point &point, unsigned a,
                                 unsigned b, Direction direction);
  bool holdsAll(Clauses wanted, const Point &point);

  Valuation valuation;
  std::vector<Clause> clauses;
  std::vector<std::vector<int64_t>> trials;
  int64_t evaluations = 0;
};

/// The type of each argument at a point. A size of 0 there stays dynamic.
llvm::SmallVector<mlir::Type> getTypesAt(const ShapeAnalysis &shapes,
                                         const Point &point);

} // namespace amp::shape_check
