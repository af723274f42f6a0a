// The values that each tensor of a function may hold, found without data.
#pragma once

#include "amp/Analysis/Interval.h"
#include "amp/Analysis/Shapes.h"
#include "amp/Dialect/Constants.h"

namespace amp {

class ConstantRanges;

/// What a value is computed from. Where two meet, the later prevails.
enum class Origin : uint8_t {
  Constant,
  /// An integer input, which has at most been moved or cast.
  IntegerInput,
  /// Sizes, indices and other integers.
  Count,
  FloatInput,
  /// The result of a matrix product, a convolution or the like.
  Layer,
};

struct Range {
  /// What an activation is taken to reach where nothing says otherwise.
  static constexpr double kOrdinary = 4;
  /// From here on a constant is a mask, or close to overflowing.
  static constexpr double kHuge = 8192;

  /// Holds every element but NaN, up to rounding, as long as no tensor is
  /// empty.
  Interval bounds;
  /// What the finite elements reach if inputs and activations are ordinary.
  /// Bounds through a few layers are too loose to act on, so this estimate
  /// follows only the scale that constants and sizes impose.
  Interval likely{-kOrdinary, kOrdinary};
  Origin origin = Origin::FloatInput;
  /// Every element is an integer.
  bool whole = false;
  /// The estimate's peak is a value that stands in for missing elements, as a
  /// mask's -1e9 does. It says nothing of the others' scale.
  bool hasSentinel = false;

  bool operator==(const Range &) const = default;
};

/// Whether constant factors within these bounds magnify some channels so much
/// more than others that those channels must have been tiny.
inline bool rescalesChannels(Interval factors) {
  return factors.gap() > 0 && factors.peak() >= Range::kHuge / 2 &&
         factors.peak() >= 1000 * factors.gap();
}

/// A forward dataflow analysis. Its results do not depend on where casts stand
/// or on which constants are already narrowed to `low`, so they are the same
/// for a function and for its conversion. An input with a default is taken at
/// that default.
class RangeAnalysis {
public:
  RangeAnalysis(mlir::func::FuncOp function, const ShapeAnalysis &shapes,
                mlir::Type low);
  ~RangeAnalysis();

  const Range &get(mlir::Value value) const;
  /// checkFit for the low type, computed once for each constant.
  Fit getFit(mlir::ElementsAttr elements) const;

private:
  std::unique_ptr<ConstantRanges> constants;
  llvm::DenseMap<const void *, Range> ranges;
};

} // namespace amp
