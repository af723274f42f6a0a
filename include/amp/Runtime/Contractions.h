// Products and convolutions of host arrays, for a caller whose shapes keep
// changing. Unlike a plan's steps, they generate no code for a shape and keep
// no copy of a weight.
#pragma once

#include "amp/Runtime/Status.h"
#include "amp/Runtime/Tensor.h"

namespace amp::rt {

/// The type that products are summed in: f32, f64, or i64 for integers.
DType getSumType(DType type);

/// Strides count elements. One of them is 1, and the other spans its axis.
struct Matrix {
  const std::byte *data;
  DType type;
  int64_t rows, columns, rowStride, columnStride;
};

/// Writes lhs * rhs to `out`, whose rows start `outStride` elements apart.
/// `lhs` and `out` have the sum type of `rhs`. No dimension is zero.
Status multiply(const Matrix &lhs, const Matrix &rhs, std::byte *out,
                int64_t outStride);

/// Packed arrays of one sum type: [N, C, ...], [K, C / groups, ...] and
/// [N, K, ...]. Only the input's spatial dimensions may be zero.
struct Convolution {
  DType type;
  const std::byte *input, *filter;
  std::byte *out;
  Dims inputDims, filterDims, outDims;
  Dims strides, dilations, padsBefore;
};
Status convolve(const Convolution &convolution);

} // namespace amp::rt
