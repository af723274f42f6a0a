// The range of an op's result, from those of the values before it.
#pragma once

#include "Ranges/ConstantRanges.h"

namespace amp {

inline constexpr Interval kOrdinaryInterval{-Range::kOrdinary,
                                            Range::kOrdinary};
inline constexpr Interval kNonNegative{0, Interval::kInfinity};

/// Holds whatever either holds.
Range join(const Range &a, const Range &b);
/// A huge constant whose elements are all the same.
bool isSentinel(const Range &range);
/// The range of the elements that are no sentinels.
Range dropSentinel(Range range);
/// All that the type says of a value.
Range getRangeOfType(mlir::Type type, Origin origin);

/// Of an operand, or of the number that another dialect's op holds in its
/// place.
Range getRangeOfInput(mlir::Operation *op, unsigned index,
                      llvm::function_ref<Range(mlir::Value)> get);
/// The operands and such numbers.
unsigned countInputs(mlir::Operation *op);
/// False for an optional input that is left out.
bool hasInput(mlir::Operation *op, unsigned index);

/// How many elements of one tensor go into each element of another.
struct TermCount {
  Interval bounds;
  double likely;
};

struct Transfer {
  /// The range of one of the op's results.
  Range apply(mlir::OpResult result) const;

  // PointwiseRanges.cpp
  std::optional<Range> ofPointwise() const;
  // SumRanges.cpp
  std::optional<Range> ofReduction() const;
  Range ofContraction() const;
  Range ofNormalization() const;
  TermCount countTerms(mlir::Operation *reduction) const;
  // Relations.cpp
  /// Tighter bounds than intervals give, where one operand is computed from the
  /// other.
  std::optional<Interval> relateOperands() const;

  Range operand(unsigned index) const {
    return getRangeOfInput(op, index, get);
  }

  mlir::Operation *op;
  llvm::function_ref<Range(mlir::Value)> get;
  const ShapeAnalysis &shapes;
  ConstantRanges &constants;
};

} // namespace amp
