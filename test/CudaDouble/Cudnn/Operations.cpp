// Tensors, convolutions and pointwise operations.
#include "Core/Arithmetic.h"
#include "Cudnn/Graph.h"

#include <algorithm>
#include <bit>

namespace amp::cudadouble {

constexpr cudnnStatus_t kMismatch = CUDNN_STATUS_BAD_PARAM_SHAPE_MISMATCH;

static Element toElement(cudnnDataType_t type) {
  switch (type) {
  case CUDNN_DATA_HALF:
    return Element::F16;
  case CUDNN_DATA_BFLOAT16:
    return Element::BF16;
  case CUDNN_DATA_FLOAT:
    return Element::F32;
  default:
    refuse(CUDNN_STATUS_NOT_SUPPORTED_DATA_TYPE,
           "the double does not model data type ", type);
  }
}

static bool allAtLeast(const Dims &dims, int64_t least) {
  return std::ranges::all_of(dims, [&](int64_t dim) { return dim >= least; });
}

Tensor::Tensor(const Descriptor &descriptor)
    : uid(descriptor.value<int64_t>(CUDNN_ATTR_TENSOR_UNIQUE_ID)),
      alignment(descriptor.value<int64_t>(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT)),
      type(toElement(
          descriptor.value<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE))),
      dims(descriptor.values<int64_t>(CUDNN_ATTR_TENSOR_DIMENSIONS)),
      strides(descriptor.values<int64_t>(CUDNN_ATTR_TENSOR_STRIDES)),
      isVirtual(descriptor.flag(CUDNN_ATTR_TENSOR_IS_VIRTUAL)),
      isByValue(descriptor.flag(CUDNN_ATTR_TENSOR_IS_BY_VALUE)) {
  require(dims.size() == strides.size() && allAtLeast(dims, 1) &&
              allAtLeast(strides, 1),
          kBad, "tensor ", uid, " has dims ", toString(dims), " and strides ",
          toString(strides), ", which must be positive and as many");
  require(dims.size() == 4 || dims.size() == 5,
          CUDNN_STATUS_NOT_SUPPORTED_SHAPE, "tensor ", uid,
          " needs two or three spatial dimensions");
  require(alignment >= static_cast<int64_t>(sizeOf(type)) &&
              std::has_single_bit(static_cast<uint64_t>(alignment)),
          kBad, "tensor ", uid, " cannot be aligned to ", alignment, " bytes");
}

void Tensor::requireImage() const {
  require(!isByValue, kBad, "tensor ", uid, " cannot go by value");
  require(!isVirtual || type == Element::F32,
          CUDNN_STATUS_NOT_SUPPORTED_DATA_TYPE, "virtual tensor ", uid,
          " must be f32");
  // cuDNN plans other layouts too, but transposes them through its workspace.
  Array view = channelsLast(0);
  int64_t packed = 1;
  for (size_t i = dims.size(); i-- > 0; packed *= view.dims[i])
    require(view.dims[i] == 1 || view.strides[i] == packed,
            CUDNN_STATUS_NOT_SUPPORTED_LAYOUT, "tensor ", uid, " of ",
            toString(dims), " is not packed channels-last: its strides are ",
            toString(strides));
}

Array Tensor::at(CUdeviceptr address) const {
  return {concat("tensor ", uid), address, type, dims, strides};
}

Array Tensor::channelsLast(CUdeviceptr address) const {
  Array array = at(address);
  for (Dims *sizes : {&array.dims, &array.strides})
    std::rotate(sizes->begin() + 1, sizes->begin() + 2, sizes->end());
  return array;
}

Convolution::Convolution(const Descriptor &operation)
    : x(operation.child(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X)),
      w(operation.child(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W)),
      y(operation.child(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y)),
      alpha(static_cast<float>(
          operation.real(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, 1))),
      beta(static_cast<float>(
          operation.real(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, 0))) {
  for (const Tensor *tensor : {&x, &w, &y})
    tensor->requireImage();
  const Descriptor &window =
      operation.child(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC);
  require(window.value<int>(CUDNN_ATTR_CONVOLUTION_CONV_MODE) ==
              CUDNN_CROSS_CORRELATION,
          kBad, "any mode but CUDNN_CROSS_CORRELATION flips the filter");
  require(window.value<int>(CUDNN_ATTR_CONVOLUTION_COMP_TYPE) ==
              CUDNN_DATA_FLOAT,
          CUDNN_STATUS_NOT_SUPPORTED_DATA_TYPE, "the compute type must be f32");
  require(x.type == w.type, CUDNN_STATUS_NOT_SUPPORTED_DATA_TYPE,
          "the input and the filter differ in type");
  require(beta == 0 || !y.isVirtual, kBad, "beta reads a virtual tensor");

  strides = window.values<int64_t>(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES);
  dilations = window.values<int64_t>(CUDNN_ATTR_CONVOLUTION_DILATIONS);
  before = window.values<int64_t>(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS);
  after = window.values<int64_t>(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS);
  auto rank = window.value<size_t>(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS);
  require(x.dims.size() == rank + 2 && w.dims.size() == rank + 2 &&
              strides.size() == rank && dilations.size() == rank &&
              before.size() == rank && after.size() == rank,
          kMismatch, "not everything has ", rank, " spatial dimensions");
  require(allAtLeast(strides, 1) && allAtLeast(dilations, 1) &&
              allAtLeast(before, 0) && allAtLeast(after, 0),
          kBad, "a stride, dilation or padding is too small");

  groups = x.dims[1] / w.dims[1];
  require(x.dims[1] % w.dims[1] == 0 && w.dims[0] % groups == 0, kMismatch,
          "a filter of ", toString(w.dims), " cannot split ", x.dims[1],
          " channels into groups");
  Dims expected = {x.dims[0], w.dims[0]};
  for (size_t i = 0; i < rank; ++i) {
    int64_t room = x.dims[i + 2] + before[i] + after[i] -
                   ((w.dims[i + 2] - 1) * dilations[i] + 1);
    expected.push_back(room < 0 ? 0 : room / strides[i] + 1);
  }
  require(y.dims == expected, kMismatch, "the output is ", toString(y.dims),
          " but the convolution gives ", toString(expected));
}

std::vector<float>
Convolution::compute(const std::vector<float> &input,
                     const std::vector<float> &filter) const {
  int64_t channels = x.dims[1], perGroup = w.dims[1], filters = w.dims[0];
  int64_t filtersPerGroup = filters / groups;
  int64_t depth = product(w.dims) / filters, taps = depth / perGroup;
  int64_t pixels = product(y.dims) / filters;

  // The input pixel under a tap of an output pixel, or -1 in the padding.
  auto source = [&](int64_t pixel, int64_t tap) -> int64_t {
    int64_t index = 0, stride = 1;
    for (size_t i = strides.size(); i-- > 0;) {
      int64_t at = pixel % y.dims[i + 2] * strides[i] +
                   tap % w.dims[i + 2] * dilations[i] - before[i];
      if (at < 0 || at >= x.dims[i + 2])
        return -1;
      index += at * stride;
      stride *= x.dims[i + 2];
      pixel /= y.dims[i + 2];
      tap /= w.dims[i + 2];
    }
    return index + pixel * stride;
  };

  // Each group is a product of unfolded patches with its transposed filters.
  constexpr int64_t kPixelsAtOnce = 256;
  std::vector<float> output(pixels * filters), weights(depth * filtersPerGroup),
      patches, sums(kPixelsAtOnce * filtersPerGroup);
  for (int64_t group = 0; group < groups; ++group) {
    int64_t firstFilter = group * filtersPerGroup;
    for (int64_t d = 0; d < depth; ++d)
      for (int64_t k = 0; k < filtersPerGroup; ++k)
        weights[d * filtersPerGroup + k] =
            alpha * filter[(firstFilter + k) * depth + d];
    for (int64_t first = 0; first < pixels; first += kPixelsAtOnce) {
      int64_t count = std::min(kPixelsAtOnce, pixels - first);
      patches.assign(count * depth, 0);
      for (int64_t p = 0; p < count; ++p)
        for (int64_t tap = 0; tap < taps; ++tap)
          if (int64_t from = source(first + p, tap); from >= 0)
            std::copy_n(&input[from * channels + group * perGroup], perGroup,
                        &patches[p * depth + tap * perGroup]);
      multiply(patches.data(), weights.data(), sums.data(), count,
               filtersPerGroup, depth);
      for (int64_t p = 0; p < count; ++p)
        std::copy_n(&sums[p * filtersPerGroup], filtersPerGroup,
                    &output[(first + p) * filters + firstFilter]);
    }
  }
  return output;
}

Pointwise::Pointwise(const Descriptor &operation)
    : x(operation.child(CUDNN_ATTR_OPERATION_POINTWISE_XDESC)),
      y(operation.child(CUDNN_ATTR_OPERATION_POINTWISE_YDESC)),
      alpha1(static_cast<float>(
          operation.real(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, 1))),
      alpha2(static_cast<float>(
          operation.real(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, 1))) {
  const Descriptor &function =
      operation.child(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR);
  mode = function.value<cudnnPointwiseMode_t>(CUDNN_ATTR_POINTWISE_MODE);
  bool binary = mode == CUDNN_POINTWISE_ADD || mode == CUDNN_POINTWISE_SUB ||
                mode == CUDNN_POINTWISE_MUL || mode == CUDNN_POINTWISE_DIV;
  require(function.value<int>(CUDNN_ATTR_POINTWISE_MATH_PREC) ==
              CUDNN_DATA_FLOAT,
          CUDNN_STATUS_NOT_SUPPORTED_DATA_TYPE, "the precision must be f32");
  require(binary == operation.has(CUDNN_ATTR_OPERATION_POINTWISE_BDESC), kBad,
          "the operand count does not suit the mode");
  require(x.dims == y.dims, kMismatch, "a pointwise operation turns ",
          toString(x.dims), " into ", toString(y.dims));
  if (!binary)
    return;
  const Dims &dims =
      b.emplace(operation.child(CUDNN_ATTR_OPERATION_POINTWISE_BDESC)).dims;
  require(std::ranges::equal(
              dims, y.dims,
              [](int64_t from, int64_t to) { return from == to || from == 1; }),
          kMismatch, toString(dims), " does not broadcast to ",
          toString(y.dims));
}

float Pointwise::compute(float first, float second) const {
  first *= alpha1;
  switch (mode) {
  case CUDNN_POINTWISE_ADD:
    return first + alpha2 * second;
  case CUDNN_POINTWISE_RELU_FWD:
    return relu(first);
  case CUDNN_POINTWISE_GELU_FWD:
    return geluErf(first);
  default:
    return geluTanh(first);
  }
}

} // namespace amp::cudadouble
