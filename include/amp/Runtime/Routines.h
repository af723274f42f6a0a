// The ops that have no form as a loop nest, on the host. Each follows the ONNX
// operator of its name. The caller has checked the shapes.
#pragma once

#include "amp/Runtime/Status.h"
#include "amp/Runtime/Tensor.h"

namespace amp::rt {

/// For each row along the last axis, the positions of its `count` largest or
/// smallest elements, best first. NaN is largest, and ties go by position.
Expected<Dims> findTop(const Tensor &rows, int64_t count, bool largest);

/// The coordinates of the elements that are not zero, an axis at a time.
Expected<Dims> findNonZero(const Tensor &tensor);

/// The distinct slices along the first axis.
struct Distinct {
  /// Where each first occurs, and how often.
  Dims firsts, counts;
  /// For each slice of the input, its number among them.
  Dims numbers;
};
Expected<Distinct> findDistinct(const Tensor &slices, bool sorted);

enum class Combine : uint8_t { Replace, Add, Multiply, Min, Max };
/// Combines the `i`th run of `updates` with the run that starts `offsets[i]`
/// elements into `data`, in order. All the runs have one length.
Status scatter(Tensor &data, std::span<const int64_t> offsets,
               const Tensor &updates, Combine combine);

struct Suppression {
  int64_t mostPerClass = 0;
  double overlap = 0;
  std::optional<double> leastScore;
  /// A box is its centre and size, and not two corners.
  bool centred = false;
};
/// `boxes` is [batch, box, 4] and `scores` [batch, class, box]. Gives the
/// batch, class and box of each that is kept.
Expected<Dims> suppressBoxes(const Tensor &boxes, const Tensor &scores,
                             const Suppression &options);

struct RoiAlignment {
  int64_t height = 1, width = 1;
  /// Along each axis of a bin. 0 takes about one for each element.
  int64_t samples = 0;
  double scale = 1;
  bool halfPixel = true, takesMax = false;
};
/// `images` is [N, C, H, W] and `regions` [R, 4], and `batches` are in range.
Expected<Tensor> alignRegions(const Tensor &images, const Tensor &regions,
                              std::span<const int64_t> batches,
                              const RoiAlignment &options);

struct GridSampling {
  enum class Mode : uint8_t { Nearest, Linear, Cubic } mode = Mode::Linear;
  enum class Outside : uint8_t {
    Zeros,
    Border,
    Reflection
  } outside = Outside::Zeros;
  bool alignCorners = false;
};
/// `images` is [N, C, spatial...] and `grid` [N, positions..., spatial axes].
Expected<Tensor> sampleGrid(const Tensor &images, const Tensor &grid,
                            const GridSampling &options);

/// Keys' cubic convolution kernel.
double weighCubic(double a, double distance);

/// Applies a function in f64, and rounds once.
Expected<Tensor> mapReals(const Tensor &tensor, double (*function)(double));
/// Applies a function to integers of one type and shape, as 64 bits each.
Expected<Tensor> mapBits(const Tensor &lhs, const Tensor &rhs,
                         uint64_t (*function)(uint64_t, uint64_t));

} // namespace amp::rt
